"""What users stored with any release opens whole in this one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from mvmwm_core import Policy
from mvmwm_core.policy.bundle import FORMAT_VERSION
from mvmwm_ros import names
from mvmwm_ros.cli.replay import annotated_frames
from mvmwm_ros.recording import read_recording
from mvmwm_ros.series import Series
from sim_training.commands import compare, train
from sim_training.storage.checkpoints import Checkpoints

FRAMES = np.random.default_rng(0).integers(256, size=(3, 16, 16, 3), dtype=np.uint8)


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def sample(request, tmp_path, monkeypatch):
    folder = shutil.copytree(Path(__file__).with_name(str(request.param)), tmp_path / "sample")
    monkeypatch.chdir(folder)


def assert_acts_as_it_did(bundle):
    policy, expected = Policy.load(bundle), json.loads(Path("translations.json").read_text())
    found = [policy.step(frame).translation for frame in FRAMES]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_bundle_acts_as_it_did(sample):
    assert_acts_as_it_did("run/policy")


def test_a_run_resumes_and_exports_the_same_policy(sample, capsys):
    flags = ["--config", "tiny.yaml", "--out", "run"]
    shutil.rmtree("run/policy")
    assert train(flags) == 0
    assert_acts_as_it_did("run/policy")
    assert compare(["run", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["method=mvmwm"]["runs"] == 1


def test_a_runs_episodes_and_a_bundles_weights_can_be_learned_from(sample, monkeypatch):
    monkeypatch.setattr(
        "sim_training.loop.trainer.Trainer._export", lambda self: self._checkpoints.save()
    )
    shutil.rmtree("run/checkpoints")
    Path("run/metrics.jsonl").unlink()
    Path("run/policy").rename("policy")
    start = ["--init-from", "policy", "--schedule.steps", "0"]
    for out, flags, updates in (("run", [], 3), ("next", start, 2)):
        assert train(["--config", "tiny.yaml", "--out", out, *flags]) == 0
        assert Checkpoints(Path(out, "checkpoints")).load()[0]["actor:updates"] == updates


def test_a_recording_replays(sample):
    topics = read_recording(Path("recording"))
    assert sum(map(len, topics.values())) == 473
    assert len(list(annotated_frames(topics, ""))) > len(topics[names.STEP]) > 0


def test_a_trial_goes_on(sample):
    planned = Series(viewpoints=1, positions=2, policy="0123456789ab")
    assert planned.resume(Path("trial.json")).remaining() == [(1, 2)]
