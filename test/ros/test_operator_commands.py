import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from live import MVMWM, Graph, mvmwm
from std_srvs.srv import Trigger

from mvmwm_core import Policy
from mvmwm_core.errors import MvmwmError
from mvmwm_core.policy.bundle import SHIPPED, Bundle
from mvmwm_ros import messages, names
from mvmwm_ros.cli.trial import _run
from mvmwm_ros.nodes.base import LATCHED
from mvmwm_ros.overlay import look
from mvmwm_ros.recording import default_folder, read_recording
from mvmwm_ros.safety.protocol import ArmStatus, PolicyStatus
from mvmwm_ros.series import Attempt, Series
from mvmwm_ros.vision.decoding import decode_image

FAULTY = Path(__file__).parents[1] / "sim" / "faulty.py"


@pytest.fixture(scope="module")
def graph(ros, tmp_path_factory):
    policy = shutil.copytree(SHIPPED / "pick_cup", tmp_path_factory.mktemp("x") / 'é: "1" #[a]')
    with Graph(policy=str(policy)) as graph:
        graph.spawn()
        assert graph.wait(
            lambda: graph.node.count_subscribers(graph.namespace + "/" + names.POLICY_INPUT), 60
        )
        graph.start(steps=1)
        graph.call(names.service("stop"))
        yield graph


@pytest.fixture(scope="module")
def recording(graph):
    assert graph.does_the_task()
    path = default_folder() / graph.arm.job
    assert graph.wait(path.exists, 20)
    return path, graph.arm.steps


def test_an_episode_is_recorded_whole(recording):
    path, steps = recording
    topics = read_recording(path)
    counts = [len(topics[name]) for name in (names.POLICY_INPUT, names.STEP, names.REPORT)]
    assert counts == [steps, steps, steps + 1]
    assert messages.to_status(topics[names.STATUS][-1], ArmStatus).reason == "lifted"
    asked, done = (
        messages.to_step(topics[names.STEP][0]),
        messages.to_report(topics[names.REPORT][1]),
    )
    assert done.executed.translation == pytest.approx(asked.action.translation, abs=3e-3)
    assert min(asked.timings["inference"], done.timings["moved"]) > 0
    first = decode_image(topics[names.POLICY_INPUT][0])
    (recorded,) = messages.to_keypoints(topics[names.STEP][0], 1)
    assert recorded["tool"] == pytest.approx(look(Policy.load("pick_cup"), first)[0]["tool"])


def test_replay_makes_a_video(recording, tmp_path):
    path, steps = recording
    result = mvmwm("replay", path.name, cwd=tmp_path)
    assert "done: lifted" in result.stdout
    video = cv2.VideoCapture(str(tmp_path / f"{path.name}.mp4"))
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) == steps + 4


def test_a_newer_or_damaged_recording_is_refused(recording, tmp_path):
    copy = shutil.copytree(recording[0], tmp_path / "copy")
    metadata = copy / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("format_version: '1'", "format_version: '2'"))
    with pytest.raises(MvmwmError, match="format 2, newer"):
        read_recording(copy)
    next(copy.glob("*.db3")).unlink()
    with pytest.raises(MvmwmError, match="cannot read the recording"):
        read_recording(copy)


def test_doctor_moves_only_when_asked(graph):
    graph.call(names.SIM_RESET)
    job = graph.arm.job
    result = mvmwm("doctor", "--namespace", graph.namespace)
    assert result.returncode == 0, result.stdout
    graph.pause(0.3)
    assert graph.arm.job == job
    result = mvmwm("doctor", "--namespace", graph.namespace, "--move")
    assert result.returncode == 0, result.stdout
    assert result.stdout.count("ok   motion") == 12 + 2


def test_doctor_says_when_there_is_no_graph_though_a_killed_process_left_a_port_half_made():
    domain = 84
    first_port = Path(f"/dev/shm/fastrtps_port{7411 + 250 * domain}")
    first_port.unlink(missing_ok=True)
    first_port.touch()
    environment = os.environ | {"ROS_DOMAIN_ID": str(domain)}
    result = mvmwm("doctor", "--namespace", "/sim_nothing", env=environment)
    assert result.returncode == 1
    assert "FAIL arm node: none runs in /sim_nothing" in result.stdout


def test_align_serves_the_live_input_under_the_references(graph):
    command = [MVMWM, "align", "--namespace", graph.namespace, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as align:
        try:
            address = align.stdout.readline().split()[1]
            data = urllib.request.urlopen(address + "sheet.png").read()
        finally:
            align.send_signal(signal.SIGINT)
    sheet = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    assert np.array_equal(
        sheet[:288:3, 288:576:3], cv2.imread(str(SHIPPED / "pick_cup/reference_0.png"))
    )
    assert sheet[288:576, :288].mean() > 50


def test_a_trial_resumes_where_it_stopped(graph, tmp_path):
    def trial(typed, positions=1):
        graph.call(names.SIM_RESET)
        plan = ["--viewpoints", 2, "--positions", positions]
        return mvmwm("trial", "--namespace", graph.namespace, *plan, input=typed, cwd=tmp_path)

    assert "1 to go" in trial("\n\n\n\n").stdout
    assert "started with positions 1, not 5" in trial("", positions=5).stderr
    result = trial("\n\nwhat\nn\n\n")
    assert "viewpoint 1, then" not in result.stdout
    assert "all: 1 of 2 succeeded: 50.0% (95% interval 9.5% to 90.5%)" in result.stdout
    attempts = json.loads((tmp_path / "trial.json").read_text())["attempts"]
    assert [(each["viewpoint"], each["success"]) for each in attempts] == [(1, True), (2, False)]


def test_a_trial_killed_while_it_saves_keeps_its_earlier_verdicts(graph, tmp_path):
    trial = ["trial", "--namespace", graph.namespace, "--viewpoints", "1", "--positions", "2"]
    fingerprint = Bundle.load("pick_cup").fingerprint
    first = Attempt(1, 1, True, "a", "lifted", 9)
    series = Series(viewpoints=1, positions=2, policy=fingerprint, attempts=[first])
    series.save(tmp_path / "trial.json")
    faulty = [sys.executable, FAULTY, "kill", r"trial\.json"]
    assert subprocess.run([*faulty, *trial], cwd=tmp_path).returncode == -signal.SIGKILL
    assert "all: 1 of 1 succeeded" in mvmwm(*trial, input="", cwd=tmp_path).stdout
    assert os.listdir(tmp_path) == ["trial.json"]


def stand_in(run):
    """For a `Remote`."""
    return SimpleNamespace(run=run, wait=lambda *_: None, policy=PolicyStatus("me"))


@pytest.mark.parametrize("during", ["the question", "the episode"])
def test_an_episode_of_another_policy_is_not_scored(tmp_path, capsys, during):
    series, jobs = Series(viewpoints=1, positions=1, policy=""), []

    def relaunch(now):
        if now == during:
            remote.policy = PolicyStatus("new", fingerprint="other")

    def run(job, patience):
        jobs.append(job)
        relaunch("the episode")
        return ArmStatus("done")

    def operator(question):
        if "release" in jobs:
            raise EOFError
        relaunch("the question")
        return ""

    remote = stand_in(run)
    with pytest.raises(EOFError):
        _run(remote, series, tmp_path / "trial.json", operator)
    assert "the graph now runs other" in capsys.readouterr().out
    assert (series.attempts, "start" in jobs) == ([], during == "the episode")


def test_a_verdict_outlasts_a_full_disk(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    series, fsync = Series(viewpoints=1, positions=1, policy=""), os.fsync
    done = SimpleNamespace(state="done", job="a", reason="lifted", detail="", steps=9)

    def operator(prompt):
        monkeypatch.setattr("os.fsync", fsync if "No space left" in prompt else full)
        return ""

    _run(stand_in(lambda *_: done), series, tmp_path / "trial.json", operator)
    assert json.loads((tmp_path / "trial.json").read_text())["attempts"][0]["success"]


@pytest.mark.parametrize("job", ["home", "release", "test_motion", "start", "recover"])
def test_a_stop_beats_requests_that_waited_with_it_for_a_stalled_arm_node(graph, job):
    graph.call(names.SIM_RESET)
    clients = [graph.node.create_client(Trigger, names.service(name)) for name in (job, "stop")]
    graph._ask(graph.node.create_client(Trigger, names.service("since_stop")), Trigger.Request())
    before = graph.run("release", patience=30).job
    graph.processes["arm"].send_signal(signal.SIGSTOP)
    try:
        calls = [clients[index].call_async(Trigger.Request()) for index in (0, 0, 1)]
        graph.pause(0.3)
    finally:
        graph.processes["arm"].send_signal(signal.SIGCONT)
    assert graph.wait(lambda: all(call.done() for call in calls), 30)
    assert [call.result().success for call in calls] == [False, False, True]
    assert graph.arm.job == before
    assert graph.call(names.service("release")).success


def test_a_job_whose_caller_dds_cannot_answer_is_cancelled(graph):
    """With this durability a client's requests are matched, but their answers never are."""
    client = graph.node.create_client(Trigger, names.service("test_motion"), qos_profile=LATCHED)
    before = graph.run("release", patience=30).job
    client.call_async(Trigger.Request())
    assert graph.wait(lambda: graph.arm.job != before, 30)
    assert graph.outcome(graph.arm.job).detail == "the caller could not be answered"
    graph.node.destroy_client(client)


@pytest.mark.parametrize(
    ("command", "ending", "detail"),
    [
        ("trial", signal.SIGHUP, "called stop"),
        ("trial", signal.SIGKILL, "is silent"),
        ("doctor --move", signal.SIGSTOP, "is silent"),
    ],
)
def test_whatever_ends_a_command_ends_its_motion(graph, tmp_path, command, ending, detail):
    graph.call(names.SIM_RESET)
    words, before = [MVMWM, *command.split(), "--namespace", graph.namespace], graph.arm.job
    with subprocess.Popen(words, cwd=tmp_path, stdin=subprocess.PIPE) as process:
        try:
            process.stdin.write(b"\n\n")
            process.stdin.flush()
            start = graph.position()
            assert graph.wait(lambda: graph.arm.job != before, 60)
            assert graph.wait(lambda: np.abs(graph.position() - start).max() > 0.01, 30)
            process.send_signal(ending)
            status = graph.outcome(graph.arm.job)
        finally:
            process.kill()
    assert status.reason == "stopped"
    assert detail in status.detail
    graph.assert_stands_still()


def test_a_bundle_that_is_exported_anew_is_not_taken_for_the_one_that_runs(graph, tmp_path):
    folder = Path(graph.policy.policy)
    Bundle.load("take_umbrella_out").save(folder)
    try:
        mvmwm("trial", "--namespace", graph.namespace, input="", cwd=tmp_path)
        graph.kill("policy", signal.SIGTERM)
        check = names.service("check_start")
        graph.spawn("policy")
        assert graph.wait(lambda: "one policy" in graph.call(check).message, 30)
    finally:
        Bundle.load("pick_cup").save(folder)
        graph.kill("policy", signal.SIGTERM)
        graph.spawn("policy")
    saved = json.loads((tmp_path / "trial.json").read_text())
    assert saved["policy"] == Bundle.load("pick_cup").fingerprint


def test_a_hung_recorder_does_not_hold_up_control(graph):
    recorder = graph.processes["recorder"]
    recorder.send_signal(signal.SIGSTOP)
    try:
        assert graph.does_the_task()
    finally:
        recorder.send_signal(signal.SIGCONT)


def test_an_episode_whose_arm_node_died_is_recorded_too(graph):
    graph.pause(1)
    path = default_folder() / graph.start(steps=2)
    graph.kill("arm")
    assert graph.wait(path.exists, 20)
    assert read_recording(path)[names.STATUS][-1].message == "the arm node went silent"


def test_an_episode_whose_recorder_was_killed_is_recorded_by_the_next(graph):
    assert graph.spawn("arm").wait(lambda: graph.arm.state == "idle", 30)
    path = default_folder() / graph.start(steps=3)
    graph.kill("recorder")
    graph.call(names.service("stop"))
    assert graph.spawn("recorder").wait(path.exists, 30)
    topics = read_recording(path)
    assert len(topics[names.STEP]) >= 2
    assert topics[names.STATUS][-1].message == "the recorder was killed"


def test_without_room_recording_stops_says_so_and_deletes_nothing(ros, tmp_path):
    (tmp_path / "older").write_bytes(bytes(2000))
    with Graph() as graph:
        health = []
        graph.node.create_subscription(DiagnosticArray, names.DIAGNOSTICS, health.append, 20)
        graph.add_arguments("recorder", "-p", f"folder:={tmp_path}", "-p", "max_gigabytes:=1.0e-6")
        graph.spawn()

        def recorder_says(text):
            return any(
                m.status[0].name == "mvmwm/recorder" and text in m.status[0].message for m in health
            )

        assert graph.wait(lambda: recorder_says(""), 60)
        graph.start(steps=2)
        graph.call(names.service("stop"))
        assert graph.wait(lambda: recorder_says("max_gigabytes"), 20)
    assert [path.name for path in tmp_path.iterdir()] == ["older"]
