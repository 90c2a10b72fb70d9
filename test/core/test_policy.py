import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

from mvmwm_core import Action, Policy
from mvmwm_core.errors import ConfigError, InputError
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.frames import preprocess


@pytest.fixture
def policy():
    return Policy.load("pick_cup")


@pytest.fixture(scope="module")
def frame():
    return Bundle.load("pick_cup").references()[0]


def test_a_policy_imports_no_torch_ros_or_simulator():
    code = """
import sys
from mvmwm_core import Policy
Policy.load("pick_cup")
print(*sorted({"torch", "rclpy", "mujoco", "gymnasium"} & sys.modules.keys()))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"


def test_the_first_action_heads_down_with_the_gripper_open(policy, frame):
    action = policy.step(frame)
    assert -0.03 <= action.translation[2] < -0.02
    assert action.gripper_open is True
    assert action.rotation.tolist() == [0, 0, 0]


def test_a_larger_wider_frame_or_a_dict_gives_the_same_action(policy, frame):
    expected = policy.step(frame).translation
    wide = np.pad(frame.repeat(5, 0).repeat(5, 1), ((0, 0), (80, 80), (0, 0)), constant_values=255)
    for same in (wide, {"camera": frame}, frame[:, ::-1].copy()[:, ::-1]):
        policy.reset()
        assert policy.step(same).translation == pytest.approx(expected)


def test_what_was_executed_replaces_the_last_action(policy, frame):
    def memory(executed):
        policy.reset()
        policy.step(frame)
        policy.step(frame, executed=executed)
        return policy.state.deter

    assert np.array_equal(memory(None), memory(None))
    assert not np.allclose(memory(Action([0, 0, 0.03], True)), memory(None), atol=0.01)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (np.zeros((96, 96, 3)), "uint8 RGB.*float64"),
        (np.zeros((96, 96), np.uint8), "H x W x 3"),
        (np.zeros((3, 96, 96), np.uint8), "H x W x 3"),
        (np.zeros((0, 96, 3), np.uint8), "pixels a side"),
        (np.zeros((9000, 2, 3), np.uint8), "8192 pixels a side"),
        (None, "NumPy array"),
        ({"wrist": None}, r"\['camera'\], not \['wrist'\]"),
    ],
)
def test_a_bad_frame_is_named_and_leaves_the_memory_alone(policy, frame, bad, cause):
    policy.step(frame)
    before = policy.state
    with pytest.raises(InputError, match=cause):
        policy.step(bad)
    assert policy.state is before


@pytest.mark.parametrize("shape", [(480, 640), (640, 480), (1080, 1920)])
def test_frames_are_cropped_to_the_trained_field_of_view(shape):
    focal = min(shape) / 2 / np.tan(np.radians(30))
    rows, columns = (np.abs(np.arange(n) + 0.5 - n / 2) / focal for n in shape)
    within_10_degrees = np.maximum(rows[:, None], columns) < np.tan(np.radians(10))
    frame = (255 * within_10_degrees).astype(np.uint8)[..., None].repeat(3, -1)
    side = preprocess(frame, 96, 40, fov=60)[48, :, 0].sum() / 255
    assert side == pytest.approx(96 * np.tan(np.radians(10)) / np.tan(np.radians(20)), abs=0.6)


def test_shrinking_is_antialiased():
    stripes = np.zeros((1000, 1000, 3), np.uint8)
    stripes[::2] = 255
    assert np.abs(preprocess(stripes, 96, 40) - 127.5).max() < 15


def test_inference_uses_one_thread_that_does_not_spin(policy):
    options = policy._encoder.get_session_options()
    assert options.intra_op_num_threads == 1
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"


@pytest.mark.filterwarnings("ignore:.*CUDAExecutionProvider")
def test_cuda_that_is_listed_but_does_not_load_fails_or_is_reported(monkeypatch):
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("this ONNX Runtime has CUDA")
    with pytest.raises(ConfigError, match="not onnxruntime-gpu"):
        Policy.load("pick_cup", provider="cuda")
    listed = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: listed)
    with pytest.raises(ConfigError, match="did not load"):
        Policy.load("pick_cup", provider="cuda")
    assert Policy.load("pick_cup").provider == "CPUExecutionProvider"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([np.zeros((1, 96, 96, 3))], "uint8"),
        ([np.zeros((96, 96, 3), np.uint8)], r"takes .*\[1, 1, 96, 96, 3\]"),
        ([np.zeros((1, 96, 96, 3), np.uint8), np.zeros(3)], "4 finite values"),
        ([np.zeros((1, 96, 96, 3), np.uint8), None, np.zeros(7)], "not .*proprioception"),
    ],
)
def test_act_refuses_what_the_networks_do_not_take(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Policy.load("pick_cup").act(*arguments)


def test_an_action_that_is_not_finite_leaves_the_memory_and_the_surprise(monkeypatch):
    policy = Policy.load("pick_cup")
    policy.step(Bundle.load("pick_cup").references()[0])
    state, surprise = policy.state, policy.surprise()
    monkeypatch.setattr(policy._actor, "run", lambda *_: [np.full((1, 4), np.nan, np.float32)])
    with pytest.raises(InputError, match="4 finite values"):
        policy.step(np.zeros((96, 96, 3), np.uint8))
    assert policy.state is state
    assert policy.surprise() == surprise
