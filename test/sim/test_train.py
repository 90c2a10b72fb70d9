"""The real script, interrupted in every way, until its run is finished."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mvmwm_core.errors import BundleError, RunError
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.manifest import NETWORKS
from sim_training.cli.train_flags import parse_train
from sim_training.commands import export, train
from sim_training.rollout.statistics import EpisodeStatistics
from sim_training.storage.checkpoints import Checkpoints
from sim_training.storage.warm_start import WarmStart

SCRIPT = Path(__file__).parents[2] / "sim_training" / "train.py"
FLAGS = ["--task", "pick_cup", "--preset", "debug", "--schedule.steps", "240"]
OFFLINE = ["--preset", "debug", "--schedule.steps", "0", "--checkpoint-seconds", "0"]


def launch(out, *flags, **options):
    command = [sys.executable, SCRIPT, *FLAGS, "--out", out, *flags]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0, **options)


def finish(process):
    """Standard error closes only when the simulators' processes have ended too."""
    return SimpleNamespace(text=process.communicate(timeout=120)[1], status=process.returncode)


def episodes(out):
    return {path.name: path.read_bytes() for path in out.glob("episodes/*.safetensors")}


def wait_for_episodes(process, out, count):
    while len(list(out.glob("episodes/*.safetensors"))) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


def rows(out, group):
    found = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    return [row for row in found if row["group"] == group]


def updates(out):
    tensors, _ = Checkpoints(out / "checkpoints").load()
    return [int(tensors[f"{part}:updates"]) for part in ("autoencoder", "world_model", "actor")]


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    out = tmp_path_factory.mktemp("train") / "my rün"
    story = SimpleNamespace(out=out, kept={})

    def too_small():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    story.full = finish(launch(out, preexec_fn=too_small))
    for name, send in {
        "interrupted": lambda pid: os.killpg(pid, signal.SIGINT),
        "killed": lambda pid: os.kill(pid, signal.SIGKILL),
        "terminated": lambda pid: os.killpg(pid, signal.SIGTERM),
    }.items():
        process = launch(out)
        wait_for_episodes(process, out, max(len(story.kept), 3) + 3)
        if name == "interrupted":
            os.kill(process.pid, signal.SIGSTOP)
            story.second = finish(launch(out))
            os.kill(process.pid, signal.SIGCONT)
        story.kept |= episodes(out)
        send(process.pid)
        setattr(story, name, finish(process))
    story.changed = finish(launch(out, "--behaviour.horizon", "5"))
    story.finished = finish(launch(out))
    return story


def test_a_failed_write_is_one_clear_line(story):
    assert story.full.status == 1
    assert "File too large" in story.full.text.splitlines()[-1]
    assert "Traceback" not in story.full.text


def test_signals_stop_cleanly(story):
    for end, status in ((story.interrupted, 130), (story.terminated, 143)):
        assert end.status == status
        assert "the same command resumes" in end.text
        assert "Traceback" not in end.text


def test_a_second_process_or_a_changed_config_is_refused(story):
    assert story.second.status == story.changed.status == 1
    assert "another process is training" in story.second.text
    assert "behaviour.horizon was 4, now 5" in story.changed.text


def test_no_episode_is_lost_and_every_update_is_made_once(story):
    assert story.finished.status == 0, story.finished.text
    assert story.kept.items() <= episodes(story.out).items()
    assert updates(story.out) == [20 + 15, 10 + 15, 10 + 15]
    steps = [row["step"] for row in rows(story.out, "evaluation")]
    assert [step // 80 for step in steps] == [0, 1, 2, 3]


def test_there_are_metrics_pictures_videos_and_a_bundle(story):
    board = EventAccumulator(str(story.out / "tensorboard")).Reload()
    logged = [row["kl"] for row in rows(story.out, "world_model")]
    assert [event.value for event in board.Scalars("world_model/kl")] == pytest.approx(logged)
    assert board.Images("reconstruction")
    assert cv2.imread(str(max(story.out.glob("pictures/*.png")))).shape[0] == 3 * 96
    assert cv2.VideoCapture(str(max(story.out.glob("videos/*.mp4")))).read()[0]
    assert Bundle.load(story.out / "policy").manifest.success.episodes == 2
    assert "<00:" in story.finished.text  # The time left.


def test_a_finished_run_is_left_alone_and_exports_the_same_policy(story, tmp_path):
    before = (story.out / "metrics.jsonl").read_bytes()
    assert train([*FLAGS, "--out", str(story.out)]) == 0
    assert (story.out / "metrics.jsonl").read_bytes() == before
    assert export([str(story.out), "--out", str(tmp_path / "again")]) == 0
    assert Bundle.load(tmp_path / "again") == Bundle.load(story.out / "policy")


def test_int8_is_written_only_if_it_succeeds_as_often(story, tmp_path, monkeypatch):
    arguments = [str(story.out), "--weights", "int8", "--out"]
    assert export([*arguments, str(tmp_path / "small")]) == 0
    small, full = (Bundle.load(path) for path in (tmp_path / "small", story.out / "policy"))
    assert (small.manifest.weights, full.manifest.weights) == ("int8", "float16")
    assert b"MatMulInteger" in small.files["encoder.onnx"]

    plays = (EpisodeStatistics(outcomes=[{"success_rate": 1}, {"success_rate": n}]) for n in (1, 0))
    monkeypatch.setattr("sim_training.exporting.bundling._play", lambda *_: next(plays))
    monkeypatch.setattr("sim_training.exporting.bundling.check_parity", lambda *_: 0)
    monkeypatch.setattr(
        "sim_training.exporting.bundling.export_networks",
        lambda *_: {n: full.files[n] for n in NETWORKS},
    )
    with pytest.raises(BundleError, match=r"int8, 1 of 2 succeeded.*float16, 2 of 2"):
        export([*arguments, str(tmp_path / "worse")])
    assert not (tmp_path / "worse").exists()


@pytest.mark.parametrize(("successes", "weights"), [(49, "float16"), (50, "int8")])
def test_large_networks_become_int8_only_where_the_episodes_can_tell(
    story, tmp_path, monkeypatch, successes, weights
):
    networks = {name: Bundle.load(story.out / "policy").files[name] for name in NETWORKS}
    tally = EpisodeStatistics(
        outcomes=[{"success_rate": n < successes} for n in range(200)], surprises=[1.0]
    )
    monkeypatch.setattr("sim_training.exporting.bundling._LARGE_BYTES", 0)
    monkeypatch.setattr("sim_training.exporting.bundling._play", lambda *_: tally)
    monkeypatch.setattr("sim_training.exporting.bundling.check_parity", lambda *_: 0)
    monkeypatch.setattr("sim_training.exporting.bundling.export_networks", lambda *_: networks)
    monkeypatch.setattr("sim_training.exporting.bundling.quantise", lambda network: network)
    assert export([str(story.out), "--out", str(tmp_path)]) == 0
    assert Bundle.load(tmp_path).manifest.weights == weights


def test_a_folder_of_something_else_is_refused(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(RunError, match="neither empty nor a training run"):
        train([*FLAGS, "--out", str(tmp_path)])
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_newer_run_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(RunError, match="format 99, newer"):
        train([*FLAGS, "--out", str(tmp_path)])


def test_a_setting_that_a_run_predates_counts_as_its_default(story, tmp_path):
    record = json.loads((story.out / "run.json").read_text())
    del record["config"]["demos"]["aim_noise"]
    (tmp_path / "run.json").write_text(json.dumps(record))
    with pytest.raises(RunError, match=r"demos\.aim_noise was 0\.0, now 0\.1"):
        train([*FLAGS, "--out", str(tmp_path), "--demos.aim-noise", "0.1"])


def test_the_seed_decides_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("sim_training.loop.trainer.Trainer._export", lambda self: None)

    def weights(name, seed):
        train([*OFFLINE, "--seed", seed, "--out", str(tmp_path / name)])
        return Checkpoints(tmp_path / name / "checkpoints").load()[0]["agent:actor.loc.weight"]

    first = weights("first", "1")
    assert first.equal(weights("same", "1"))
    assert not first.equal(weights("other", "2"))


def test_a_run_starts_from_anothers_weights_in_a_scene_that_then_must_not_change(
    story, tmp_path, monkeypatch
):
    monkeypatch.setattr("sim_training.loop.trainer.Trainer._export", lambda self: None)
    lab, out = tmp_path / "lab.yaml", tmp_path / "adapted"
    lab.write_text("camera: {azimuth: [20, 30]}")
    flags = [*OFFLINE, "--init-from", str(story.out), "--scene", str(lab), "--out", str(out)]
    with pytest.raises(RunError, match=r"other sizes: .* \(96, 64\) there and \(48, 48\) here"):
        train([*flags, "--world-model.deter", "16"])
    assert not out.exists()

    flags += ["--schedule.control-updates", "0"]
    assert train(flags) == 0
    old, new = (Checkpoints(run / "checkpoints").load()[0] for run in (story.out, out))
    assert new["agent:actor.loc.weight"].equal(old["agent:actor.loc.weight"])
    assert updates(out) == [20, 0, 0]
    assert load_file(next(out.glob("episodes/*")))["angles"][..., 0].min() > 13

    lab.write_text("camera: {azimuth: [20, 40]}")
    with pytest.raises(RunError, match=r"scene\.camera\.azimuth was"):
        train(flags)


def test_a_start_that_learned_from_video_adapts_without_stills(story):
    config = parse_train(["--init-from", str(story.out), "--out", "new"]).config
    assert (config.preset, config.autoencoder.clip_length, config.demos.stills) == ("adapt", 4, 0)


def test_a_bundle_is_a_start_as_good_as_its_run(story):
    bundle, run = (WarmStart(str(path)).weights for path in (story.out / "policy", story.out))
    assert bundle.keys() == run.keys()
    for name, value in run.items():
        assert np.abs(bundle[name] - value).max() <= np.abs(value).max() / 250


def test_the_shipped_policy_adapts_on_stills_and_keeps_its_skill(tmp_path):
    out, brief = tmp_path / "lab", tmp_path / "brief.yaml"
    brief.write_text(
        """
        env: {count: 2}
        demos: {stills: 2, episodes: 2}
        autoencoder: {batch: 4}
        batch: {sequences: 2}
        schedule: {autoencoder_updates: 2, control_updates: 2, steps: 0}
        evaluation: {final_episodes: 4}
        """
    )
    flags = ["--init-from", "pick_cup", "--scene", "plain", "--views", "medium"]
    assert train([*flags, "--config", str(brief), "--out", str(out)]) == 0
    assert sorted(name[:5] for name in episodes(out)) == ["demo-", "demo-", "still", "still"]
    assert Bundle.load(out / "policy").manifest.success.rate >= 0.75


def test_a_non_finite_loss_never_reaches_a_checkpoint(story, tmp_path):
    results = shutil.ignore_patterns("checkpoints", "metrics.jsonl", "policy")
    out = shutil.copytree(story.out, tmp_path / "run", ignore=results)
    for path in out.glob("episodes/*"):
        episode = load_file(path)
        save_file(episode | {"action": np.full_like(episode["action"], np.nan)}, path)
    with pytest.raises(RunError, match="10 updates in a row were not finite"):
        train([*FLAGS, "--out", str(out), "--checkpoint-seconds", "0"])
    assert updates(out) == [20, 0, 0]
    assert np.isnan(load_file(out / "non_finite_batch-0.safetensors")["action"]).all()
