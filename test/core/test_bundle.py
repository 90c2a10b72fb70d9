import json
import shutil

import pytest

from mvmwm_core import Policy
from mvmwm_core.errors import BundleError
from mvmwm_core.policy.bundle import SHIPPED, Bundle


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED / "pick_cup", tmp_path / "my pólicy")


def edit(folder, **changes):
    path = folder / "policy.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def cut(path):
    path.write_bytes(path.read_bytes()[:-9])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda f: (f / "rssm.onnx").unlink(), "incomplete: rssm.onnx is missing"),
        (lambda f: (f / "policy.json").unlink(), "policy.json is missing"),
        (lambda f: cut(f / "actor.onnx"), "damaged: actor.onnx does not match its checksum"),
        (lambda f: cut(f / "policy.json"), "damaged: policy.json"),
        (lambda f: edit(f, format_version=2, novelty=1), "format 2, newer .* upgrade"),
        (lambda f: edit(f, checksums={}), "encoder.onnx does not match"),
        (lambda f: edit(f, checksums={"../x": "0"}), "damaged: policy.json"),
        (lambda f: edit(f, image_size=64), "its encoder takes"),
        (lambda f: edit(f, start=[0, 0, 0]), "outside the workspace"),
        (lambda f: edit(f, action_kind="joint_torque"), "joint_torque"),
        (shutil.rmtree, r"neither a folder nor a shipped policy \(.*pick_cup"),
    ],
)
def test_a_bad_bundle_is_refused_with_its_cause(folder, damage, cause):
    damage(folder)
    with pytest.raises(BundleError, match=cause):
        Policy.load(folder)


def test_a_manifest_saved_on_windows_reads_the_same(folder):
    path = folder / "policy.json"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert Bundle.load(folder) == Bundle.load("pick_cup")


def test_saving_replaces_a_bundle_and_nothing_else(folder):
    bundle = Bundle.load("pick_cup")
    cut(folder / "actor.onnx")
    bundle.save(folder)
    assert Bundle.load(folder) == bundle
    assert list(folder.parent.iterdir()) == [folder]
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(BundleError, match=r"notes\.txt"):
        bundle.save(folder)
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["reference_lab.png", "encoder.onnx", "policy.json"])
def test_a_file_is_not_a_bundles_by_its_name_alone(tmp_path, folder, name):
    mine = folder if name.endswith(".png") else tmp_path / "mine"
    mine.mkdir(exist_ok=True)
    (mine / name).write_text('{"mine": true}')
    with pytest.raises(BundleError, match=f"holds {name}"):
        Bundle.load("pick_cup").save(mine)
    assert (mine / name).read_text() == '{"mine": true}'


@pytest.mark.parametrize("after_a_kill", [False, True])
def test_a_failed_save_leaves_the_old_bundle(folder, monkeypatch, after_a_kill):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    bundle = Bundle.load(folder)
    if after_a_kill:  # Between a save's two renames.
        (scratch := folder.with_name(f".{folder.name}.partial")).mkdir()
        folder.rename(scratch / "old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        bundle.save(folder)
    assert Bundle.load(folder) == bundle


def test_shipped_bundles_stay_under_8_megabytes():
    sizes = [sum(file.stat().st_size for file in each.iterdir()) for each in SHIPPED.iterdir()]
    assert 0 < max(sizes) < 8e6
