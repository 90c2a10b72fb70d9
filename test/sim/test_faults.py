"""kill -9 and a full disk, at each kind of write. The same command then carries on."""

import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mvmwm_core.errors import MvmwmError
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.video import VideoWriter
from sim_training.storage.checkpoints import Checkpoints

TINY = Path(__file__).parents[1] / "stored" / "1" / "tiny.yaml"
WRITES = [
    r"run\.json",
    "demo-0",
    r"metrics\.jsonl",
    r"checkpoints/\d",
    r"manifest\.json",
    "pictures/",
    "videos/",
    "policy-0",
    r"rssm\.onnx",
    "partial/new$",
]


def mvmwm(how, pattern, *arguments):
    command = [sys.executable, Path(__file__).with_name("faulty.py"), how, pattern, *arguments]
    # Standard error closes only when the simulators' processes have ended too.
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=120)


@pytest.mark.long
@pytest.mark.parametrize("how", ["kill", "full"])
def test_training_and_export_carry_on(how, tmp_path):
    out, kept = tmp_path / "run", {}
    train = "train", "--config", TINY, "--checkpoint-seconds", "0", "--out", out

    def fail_at(pattern, *arguments):
        result = mvmwm(how, pattern, *arguments)
        assert result.returncode == (-signal.SIGKILL if how == "kill" else 1), pattern
        assert how == "kill" or "free some space" in result.stderr.splitlines()[-1], pattern

    for pattern in WRITES:
        fail_at(pattern, *train)
        kept |= {path: path.read_bytes() for path in out.glob("episodes/*.safetensors")}
    assert mvmwm(how, "^$", *train).returncode == 0
    assert all(path.read_bytes() == data for path, data in kept.items())
    assert Checkpoints(out / "checkpoints").load()[0]["actor:updates"] == 3

    first, export = Bundle.load(out / "policy"), ("export", out, "--out", out / "policy")
    fail_at(r"policy\.json", *export)
    assert Bundle.load(out / "policy") == first
    fail_at("partial/new$", *export)
    assert how == "kill" or Bundle.load(out / "policy") == first
    assert mvmwm(how, "^$", *export).returncode == 0
    assert Bundle.load(out / "policy") == first
    assert not list(out.rglob("*partial*"))


def test_a_video_that_did_not_fit_is_an_error_and_replaces_nothing(tmp_path):
    (path := tmp_path / "demo.mp4").write_bytes(b"yesterday's")
    video, limits = VideoWriter(path, 5), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        for frame in np.random.default_rng(0).integers(256, size=(60, 128, 128, 3), dtype=np.uint8):
            video.add(frame)
        with pytest.raises(MvmwmError, match="is its disk full"):
            video.close()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(p, p.read_bytes()) for p in tmp_path.iterdir()] == [(path, b"yesterday's")]
