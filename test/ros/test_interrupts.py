"""Ctrl-C, at start-up and at work, ends every command and all of its processes."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from live import MVMWM, Graph

STORED = Path(__file__).parents[1] / "stored" / "1"
COMMANDS = [
    "demo --episodes 999",
    "train --preset debug --schedule.steps 100000 --out run",
    "reproduce cup --preset debug --out runs",
    f"export {STORED}/run --out policy",
    "eval pick_cup --episodes 9999",
    "expert pick_cup --episodes 9999",
    "scene random",
    f"compare {STORED}/run --out curves.png",
    f"replay {STORED}/recording",
    "bench simulator",
    "bench ros",
    "bench training",
    "bench soak",
    "doctor --move --namespace NAMESPACE",
    "align --port 0 --namespace NAMESPACE",
    "trial --namespace NAMESPACE",
]


@pytest.fixture(scope="module")
def namespace(ros):
    with Graph() as graph:
        assert graph.spawn().wait(lambda: graph.arm and graph.policy, 60)
        yield graph.namespace


def living(session):
    listed = subprocess.run(["ps", "-s", str(session), "-o", "stat=,args="], capture_output=True)
    return [line for line in listed.stdout.decode().splitlines() if not line.startswith("Z")]


@pytest.mark.long
@pytest.mark.parametrize("seconds", [0.7, 1.5, 8])
@pytest.mark.parametrize("command", COMMANDS)
def test_no_process_is_left(command, seconds, request, tmp_path, capfd):
    if "NAMESPACE" in command:
        command = command.replace("NAMESPACE", request.getfixturevalue("namespace"))
    options = {"stdin": subprocess.PIPE, "cwd": tmp_path, "start_new_session": True}
    with subprocess.Popen([MVMWM, *command.split()], **options) as process:
        try:
            assert process.wait(seconds) == 0
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGINT)
        deadline = time.monotonic() + 20
        while (left := living(process.pid)) and time.monotonic() < deadline:
            time.sleep(0.1)
        if left:
            os.killpg(process.pid, signal.SIGKILL)
    assert not left
    assert "Traceback" not in capfd.readouterr().err
