"""`--demos`, on folders laid out and pickled as RLBench does it."""

import pickle
import sys
from types import ModuleType

import cv2
import numpy as np
import pytest

from mvmwm_core import Policy
from mvmwm_core.errors import ConfigError, InputError
from sim_training.commands import train
from sim_training.envs.rlbench import unpickling
from sim_training.envs.rlbench.catalogue import ENTRIES
from sim_training.envs.rlbench.stored import find_episodes, read_demo

CUP = ENTRIES["pick_cup"]
HEIGHTS = [*np.linspace(1.47, 0.87, 21), 0.87, *np.linspace(0.89, 1.07, 10)]


def write(folder, protocol=4, dtype="<f8", **changes):
    folder.mkdir(parents=True)
    with pytest.MonkeyPatch.context() as patch:
        classes = {}
        for module, name in (
            ("rlbench.demo", "Demo"),
            ("rlbench.backend.observation", "Observation"),
        ):
            classes[name] = type(name, (), {"__module__": module})
            for parent in ("rlbench", module):
                patch.setitem(sys.modules, parent, ModuleType(parent))
            setattr(sys.modules[module], name, classes[name])
        demo = classes["Demo"]()
        demo.random_seed, demo._observations = np.random.get_state(), []
        for row, z in enumerate(HEIGHTS):
            demo._observations.append(observation := classes["Observation"]())
            pose = np.array([0.28, 0.001 * row, z, 0, 1, 0, 0], dtype)
            vars(observation).update(gripper_pose=pose, gripper_open=np.float64(row < 21))
            vars(observation).update(changes)
        (folder / "low_dim_obs.pkl").write_bytes(pickle.dumps(demo, protocol))
    for camera, red in (("front", 200), ("wrist", 100)):
        (folder / f"{camera}_rgb").mkdir()
        for row in range(len(HEIGHTS)):
            picture = np.full((128, 128, 3), (row, 0, red), np.uint8)
            cv2.imwrite(str(folder / f"{camera}_rgb" / f"{row}.png"), picture)
    return folder


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("démos [1]")
    for variation, episode in ((0, 10), (0, 2), (1, 0)):
        write(root / "pick_up_cup" / f"variation{variation}" / "episodes" / f"episode{episode}")
    return root


@pytest.mark.parametrize(("protocol", "dtype"), [(3, "<f8"), (4, "<f4"), (5, ">f8")])
def test_poses_pictures_and_rewards(tmp_path, protocol, dtype):
    demo = read_demo(write(tmp_path / "e", protocol, dtype), CUP, ("wrist", "front"), 96)
    assert "rlbench" not in sys.modules
    assert demo["pose"][:, 2] == pytest.approx(HEIGHTS)
    assert demo["gripper_open"].tolist() == [True] * 21 + [False] * 11
    assert demo["pictures"][11, :, 5, 5].tolist() == [[100, 0, 11], [200, 0, 11]]
    assert demo["reward"][[0, 21, -1]] == pytest.approx(
        [np.exp(-0.6), 1 + np.exp(-0.2), 2], abs=1e-3
    )


def test_any_folder_down_to_an_episode_will_do(root):
    for below in ("", "pick_up_cup", "pick_up_cup/variation0", "pick_up_cup/variation0/episodes/"):
        found = find_episodes(f"{root}/{below}", CUP)
        assert [path.name for path in found] == ["episode2", "episode10"]
    assert find_episodes(str(found[0]), CUP) == found[:1]
    assert len(find_episodes(str(root / "pick_up_cup" / "variation1"), CUP)) == 1
    with pytest.raises(ConfigError, match="it has pick_up_cup"):
        find_episodes(str(root), ENTRIES["stack_wine"])
    with pytest.raises(ConfigError, match="demos of pick_up_cup, not stack_wine"):
        find_episodes(str(root / "pick_up_cup"), ENTRIES["stack_wine"])


def test_the_datasets_in_one_folder_are_not_mixed(tmp_path):
    for split in ("train", "test"):
        (episode := tmp_path / split / "pick_up_cup/variation0/episodes/episode0").mkdir(
            parents=True
        )
        (episode / "low_dim_obs.pkl").touch()
    with pytest.raises(ConfigError, match="has no pick_up_cup/variation0"):
        find_episodes(str(tmp_path), CUP)


def test_a_pickle_that_would_run_code_is_refused_unrun(tmp_path):
    class Writes:
        def __reduce__(self):
            return open, (str(tmp_path / "written"), "w")

    with pytest.raises(InputError, match=r"asks for _?io\.open"):
        read_demo(write(tmp_path / "e", misc=Writes()), CUP, ("front",), 96)
    assert not (tmp_path / "written").exists()


def test_what_is_wrong_with_a_demo_is_named(tmp_path, monkeypatch):
    def refused(folder, cause, camera="front"):
        with pytest.raises(InputError, match=cause):
            read_demo(folder, CUP, (camera,), 96)

    refused(write(tmp_path / "a", gripper_pose=None), "recorded without gripper_pose")
    refused(write(tmp_path / "b", gripper_pose=np.full(7, np.nan)), "unit quaternion")
    refused(whole := write(tmp_path / "c"), r"overhead_rgb/0\.png is missing", "overhead")
    path = whole / "low_dim_obs.pkl"
    path.write_bytes(path.read_bytes()[:-500])
    refused(whole, "is not a demo that can be read")
    monkeypatch.setattr(unpickling, "MAX_BYTES", 100)
    refused(whole, "larger than 100 bytes")


def test_a_run_from_stored_demos_alone_needs_no_rlbench(root, tmp_path, monkeypatch):
    monkeypatch.delenv("COPPELIASIM_ROOT", raising=False)
    flags = ["--demos", str(root), "--preset", "debug", "--out", str(tmp_path / "run")]
    flags += ["--schedule.autoencoder-updates", "2", "--schedule.control-updates", "2"]
    with pytest.raises(ConfigError, match=r"COPPELIASIM_ROOT.*--schedule\.steps 0"):
        train(flags)
    assert train([*flags, "--schedule.steps", "0"]) == 0
    policy = Policy.load(tmp_path / "run" / "policy")
    manifest = policy.manifest
    assert (manifest.cameras, manifest.success) == (("front", "wrist"), None)
    assert (manifest.ending, manifest.lift) == ("lifted", pytest.approx(0.14))
    assert manifest.action.step.low == pytest.approx([-0.001, -0.001, -0.036])
    assert manifest.action.step.high == pytest.approx([0.001, 0.0012, 0.024])
    frames = dict.fromkeys(manifest.cameras, np.zeros((480, 640, 3), np.uint8))
    assert manifest.action.step.contains(policy.step(frames, fov={"wrist": 69}).translation)
