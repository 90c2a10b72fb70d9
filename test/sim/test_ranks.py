"""Training over several ranks, on gloo."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from safetensors.torch import load_file

from sim_training.commands import train
from sim_training.storage.checkpoints import Checkpoints

FLAGS = ["--preset", "debug", "--schedule.steps", "192", "--demos.episodes", "5"]
FLAGS += ["--evaluation.episodes", "3", "--evaluation.every", "1000"]
RANK = Path(__file__).with_name("spied_rank.py")


def torchrun(ranks, out):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    command += ["--master-addr=127.0.0.1", f"--master-port={port}", RANK, *FLAGS, "--out", out]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment)


def episodes(out):
    return {path.name: path.read_bytes() for path in out.glob("episodes/*.safetensors")}


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """Two ranks with 3 and 2 demos, a NaN on the second, and a signal to only that one."""
    out = tmp_path_factory.mktemp("ranks") / "run"
    process = torchrun(2, out)
    while len(list(out.glob("episodes/policy*.safetensors"))) < 4:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    os.kill(int((out.parent / "pid-1").read_text()), signal.SIGTERM)
    log = process.communicate(timeout=60)[1]
    return out, log, [load_file(out.parent / f"rank-{rank}") for rank in range(2)]


def test_the_ranks_skip_together_and_their_weights_stay_identical(stopped):
    _, log, (first, second) = stopped
    assert log.count("skipped an update") == 2
    assert "the same command resumes" in log
    assert first["world_model:updates"] > 10
    assert first["agent:reward_scale"] != 1
    assert {name for name in first if not first[name].equal(second[name])} == {"random:cpu"}


def test_each_rank_learns_from_its_own_episodes(stopped):
    shards = [json.loads((stopped[0].parent / f"shard-{rank}").read_text()) for rank in range(2)]
    assert [sum(name.startswith("demo") for name in shard) for shard in shards] == [3, 2]
    assert sorted(shards[0] + shards[1]) == sorted(episodes(stopped[0]))


def test_another_number_of_ranks_keeps_every_episode_and_finishes(stopped):
    out, before = stopped[0], episodes(stopped[0])
    process = torchrun(3, out)
    log = process.communicate(timeout=120)[1]
    assert process.returncode == 0, log
    shards = [json.loads((out.parent / f"shard-{rank}").read_text()) for rank in range(3)]
    assert before.keys() <= {name for shard in shards for name in shard}
    assert before.items() <= episodes(out).items()
    tensors, _ = Checkpoints(out / "checkpoints").load()
    assert [int(tensors[f"{part}:updates"]) for part in ("autoencoder", "actor")] == [32, 22]
    assert (out / "policy" / "policy.json").exists()
    assert train([*FLAGS, "--out", str(out)]) == 0
