"""No command costs the user a file or a finished result, and a bad name costs no work."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from mvmwm_core.errors import MvmwmError, RunError
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.video import save_video
from sim_training import commands
from sim_training.rollout.statistics import EpisodeStatistics
from sim_training.storage.checkpoints import Checkpoints

STORED = Path(__file__).parents[1] / "stored" / "1"
LAST, BEFORE = "checkpoints/000001.safetensors", "checkpoints/000000.safetensors"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A finished one."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "sample"))
    return Path("run")


def train():
    return commands.train(["--config", "tiny.yaml", "--out", "run"])


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "lock")
    return {path: path.read_bytes() for path in files}


def remove(run, *names):
    for path in map(run.joinpath, names):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def spoil(run, *names):
    for name in names:
        (run / name).write_text("damaged")


def rewind(run):
    """To just before its export."""
    manifest, metrics = run / "checkpoints/manifest.json", run / "metrics.jsonl"
    manifest.write_text("[" + manifest.read_text().partition("}},")[2])
    metrics.write_text("".join(metrics.read_text().splitlines(keepends=True)[:-1]))


@pytest.mark.parametrize(
    ("harm", "names"),
    [
        (remove, ["checkpoints"]),
        (remove, ["checkpoints", "episodes"]),
        (remove, [LAST]),
        (remove, [LAST, "metrics.jsonl"]),
        (spoil, [LAST, BEFORE]),
        (spoil, ["checkpoints/manifest.json"]),
    ],
)
def test_a_finished_run_stays_as_it_is_whatever_it_has_lost(run, caplog, harm, names):
    harm(run, *names)
    before = contents(run)
    assert train() == 0
    assert contents(run) == before
    assert "this run is finished" in caplog.text
    assert "resuming" not in caplog.text


@pytest.mark.parametrize(
    ("finished", "lost", "cause"),
    [
        (True, "checkpoints", "was finished, but .* Put them back"),
        (True, LAST, "was finished, but .*mvmwm export"),
        (False, "checkpoints", "would start from zero"),
        (False, "checkpoints/manifest.json", "would start from zero"),
        (False, BEFORE, "every checkpoint .* is damaged"),
    ],
)
def test_a_run_that_cant_go_on_is_refused_and_keeps_its_metrics(run, finished, lost, cause):
    if not finished:
        rewind(run)
    remove(run, "policy", lost)
    before = contents(run)
    with pytest.raises(RunError, match=cause):
        train()
    assert contents(run) == before


def test_a_run_with_only_its_policy_left_is_not_trained_again(run):
    remove(run, "checkpoints", "episodes", "metrics.jsonl")
    before = contents(run)
    with pytest.raises(RunError, match="would start from zero"):
        train()
    assert contents(run) == before


def test_a_policy_that_was_put_into_an_unfinished_run_is_kept(run, monkeypatch):
    def export(run, folder, on_step):
        Bundle.load("pick_cup").save(folder)
        return EpisodeStatistics()

    monkeypatch.setattr("sim_training.exporting.bundling.export_run", export)
    rewind(run)
    earlier = Bundle.load(run / "policy")
    assert train() == 0
    assert Bundle.load(run / "policy-earlier-1") == earlier
    assert Bundle.load(run / "policy") == Bundle.load("pick_cup")
    assert Checkpoints(run / "checkpoints").exported


def test_only_its_own_half_written_files_are_cleared(run):
    ours = ["episodes/demo-0000007-5.safetensors.partial", "videos/0000016.partial.mp4"]
    mine = ["notes/results.partial.txt", "videos/grasp.partial.mp4", "episodes/all.zip.partial"]
    for path in map(run.joinpath, ours + mine):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert train() == 0
    assert set(run.rglob("*partial*")) == set(map(run.joinpath, mine))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("expert pick_cup --video a.gif", "must end in .mp4"),
        ("expert pick_cup --video none/a.mp4", "no folder none"),
        ("scene plain --out a.pdf", "must end in .png"),
        ("scene plain --out folder.png", "is a folder"),
        ("compare run --out tiny.yaml", "must end in .png .* .pdf"),
        ("evaluate pick_cup --map a.csv", "must end in .png"),
        ("export run --out policy.onnx", "a bundle is a folder"),
        ("export run --out tiny.yaml/policy", "cannot write in .*tiny.yaml"),
        ("export run --out run", "no part of a bundle"),
    ],
)
def test_a_bad_name_is_refused_before_the_work(run, monkeypatch, line, cause):
    for work in (
        "rollout.evaluation.evaluate",
        "envs.registry.make_env",
        "reports.comparison.grouped",
        "exporting.bundling.export_run",
    ):
        monkeypatch.setattr(f"sim_training.{work}", None)
    Path("folder.png").mkdir()
    before, (name, *arguments) = contents(Path()), line.split()
    with pytest.raises(MvmwmError, match=cause):
        getattr(commands, name)(arguments)
    assert contents(Path()) == before


def test_a_picture_has_the_format_that_its_name_says_and_no_name_means_no_video(run):
    assert commands.scene(["plain", "--out", "a.JPG"]) == 0
    assert Path("a.JPG").read_bytes().startswith(b"\xff\xd8")
    assert commands.expert(["pick_cup", "--episodes", "1", "--video", ""]) == 0
    assert not list(Path().glob("*.mp4"))


def test_an_interrupted_video_replaces_nothing(tmp_path):
    def frames():
        yield np.zeros((16, 16, 3), np.uint8)
        raise KeyboardInterrupt

    (path := tmp_path / "a.mp4").write_bytes(b"yesterday's")
    with pytest.raises(KeyboardInterrupt):
        save_video(path, frames(), 5)
    assert contents(tmp_path) == {path: b"yesterday's"}
