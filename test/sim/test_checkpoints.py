import pytest
import torch

from mvmwm_core.errors import RunError
from sim_training.storage.checkpoints import Checkpoints, Progress


def save(checkpoints, value):
    checkpoints.save({"w": torch.tensor([value])}, Progress(seconds=1.0))


def stored(folder):
    return Checkpoints(folder).load()[0]["w"].item()


@pytest.fixture
def checkpoints(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    assert checkpoints.load() is None
    for value in (1.0, 2.0, 3.0):
        save(checkpoints, value)
    return checkpoints


def test_the_previous_checkpoint_stands_in_for_a_damaged_one(checkpoints, tmp_path):
    previous, newest = sorted(tmp_path.glob("*.safetensors"))
    assert stored(tmp_path) == 3
    newest.write_bytes(newest.read_bytes()[:-1] + b"x")
    assert stored(tmp_path) == 2
    previous.unlink()
    with pytest.raises(RunError, match="every checkpoint"):
        stored(tmp_path)


def test_only_its_own_checkpoints_are_deleted_or_replaced(checkpoints, tmp_path):
    names = "best", "000000", "000003", "000002 copy"
    copies = [tmp_path / f"{name}.safetensors" for name in names]
    for path in copies:
        path.write_text("mine")
    for value in (4.0, 5.0, 6.0):
        save(checkpoints, value)
    assert stored(tmp_path) == 6
    assert all(path.read_text() == "mine" for path in copies)
    assert len(list(tmp_path.glob("*.safetensors"))) == len(copies) + 2


def test_nothing_that_is_not_finite_is_saved(checkpoints, tmp_path):
    with pytest.raises(RunError, match="w is not finite"):
        save(checkpoints, float("inf"))
    assert stored(tmp_path) == 3


@pytest.mark.parametrize("writes", [0, 1])
def test_a_disk_that_fills_at_either_write_loses_nothing(
    checkpoints, tmp_path, monkeypatch, writes
):
    allowed = list(range(writes))

    def fsync(descriptor):
        if not allowed:
            raise OSError(28, "No space left on device")
        allowed.pop()

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", fsync)
        with pytest.raises(OSError, match="No space"):
            save(checkpoints, 4.0)
    assert stored(tmp_path) == 3
    save(checkpoints, 5.0)
    assert stored(tmp_path) == 5
