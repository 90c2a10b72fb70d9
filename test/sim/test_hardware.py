"""Machines that lack a compiler, have several GPUs, or are told to render another way."""

import os
import subprocess
import sys

import pytest
import torch

from mvmwm_core.errors import ConfigError, RunError
from mvmwm_core.learning import compiled, learner
from sim_training.benchmarks import fast_paths, gpu
from sim_training.cli import train
from sim_training.envs import gpus
from sim_training.envs.randomisation import load_randomisation
from sim_training.envs.registry import make_env
from sim_training.loop import launch
from sim_training.settings.resolve import preset_config

CPU = torch.device("cpu")
RANK = """
import os
from sim_training.envs.parallel import in_processes
from sim_training.envs.registry import make_env

def make():
    env = make_env("pick_cup")
    env.unwrapped.visible = os.environ["CUDA_VISIBLE_DEVICES"]
    return env

if __name__ == "__main__":
    with in_processes([make]) as envs:
        envs.reset()
        print(*envs.get_attr("visible"), os.environ["CUDA_VISIBLE_DEVICES"])
"""


def run(arguments, **variables):
    environment = {k: v for k, v in os.environ.items() if "DISPLAY" not in k and "GL" not in k}
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=environment | variables
    )


@pytest.fixture
def no_compiler(monkeypatch):
    def fail(*_):
        raise RuntimeError("Failed to find C compiler.\nSet TORCHDYNAMO_VERBOSE=1")

    monkeypatch.setattr(torch, "compile", lambda *_, **__: fail)
    compiled.why_not_compile.cache_clear()
    yield
    compiled.why_not_compile.cache_clear()


def test_compile_on_is_refused_before_a_run_is_made(no_compiler, tmp_path):
    flags = ["--preset=debug", "--device=cpu", "--compile=on", f"--out={tmp_path / 'run'}"]
    with pytest.raises(ConfigError, match=r"\(Failed to find C compiler.\).*python3-dev"):
        train.main(flags)
    assert not (tmp_path / "run").exists()


@pytest.mark.long
def test_a_missing_compiler_is_found_by_trying_it(tmp_path):
    flags = ["--preset=debug", "--device=cpu", "--compile=on", f"--out={tmp_path / 'run'}"]
    missing = {"CXX": str(tmp_path / "g++"), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
    result = run(["-m", "sim_training.train", *flags], **missing)
    assert result.returncode == 1
    assert "No working C++ compiler" in result.stderr.splitlines()[-1]


def test_compile_auto_on_a_gpu_says_what_it_goes_without(no_compiler, monkeypatch, caplog):
    monkeypatch.setattr(launch, "choose_device", lambda _: torch.device("cuda"))
    assert launch.choose_hardware("auto", "auto", "auto") == (torch.device("cuda"), "auto", True)
    assert "Training goes on without it" in caplog.text


def test_the_fast_paths_learn_without_a_compiler(no_compiler):
    figures = dict(fast_paths.compare(preset_config("debug"), CPU))
    assert figures["compiled_loss_error"] == figures["graphs_loss_error"] < 0.1


def test_the_benchmark_finds_a_fast_path_that_learns_from_a_stale_batch(no_compiler, monkeypatch):
    first, update = {}, learner.Learner.update_encoder

    def stale(self, clips):
        return update(self, first.setdefault("clips", clips) if self.bfloat16 else clips)

    monkeypatch.setattr(learner, "has_bfloat16", lambda _: True)
    monkeypatch.setattr(learner.Learner, "update_encoder", stale)
    with pytest.raises(RunError, match="the bfloat16 path differs from the plain one"):
        list(fast_paths.compare(preset_config("debug"), CPU))


def test_the_gpu_benchmark_needs_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(ConfigError, match="finds 0 GPUs"):
        next(gpu.measure())


@pytest.mark.parametrize(
    ("given", "drawing", "chosen"),
    [
        ({}, 4, "0"),
        ({"LOCAL_RANK": "2"}, 4, "2"),
        ({"CUDA_VISIBLE_DEVICES": "3"}, 4, "3"),
        ({"LOCAL_RANK": "1", "CUDA_VISIBLE_DEVICES": "3, 1,2"}, 4, "1"),
        ({"LOCAL_RANK": "3", "CUDA_VISIBLE_DEVICES": "2,3"}, 4, "3"),
        ({"LOCAL_RANK": "1", "MUJOCO_EGL_DEVICE_ID": "3"}, 4, "3"),
        ({"LOCAL_RANK": "1"}, 0, None),
        ({"LOCAL_RANK": "1", "MUJOCO_GL": "osmesa"}, 4, None),
        ({"CUDA_VISIBLE_DEVICES": ""}, 4, None),
        ({"CUDA_VISIBLE_DEVICES": "-1"}, 4, None),
        ({"LOCAL_RANK": "1", "CUDA_VISIBLE_DEVICES": "GPU-5e1f,GPU-77ab"}, 4, None),
    ],
)
def test_each_rank_renders_on_its_own_gpu(monkeypatch, given, drawing, chosen):
    monkeypatch.setattr(os, "environ", environment := {"MUJOCO_GL": "egl"} | given)
    monkeypatch.setattr(gpus, "nvidia_renderers", lambda: drawing)
    gpus.render_on_ranks_gpu()
    assert environment.get("MUJOCO_EGL_DEVICE_ID") == chosen
    if chosen and "MUJOCO_EGL_DEVICE_ID" not in given:
        assert environment["CUDA_VISIBLE_DEVICES"] == chosen


def test_only_a_ranks_simulators_lose_sight_of_the_other_gpus(tmp_path):
    (script := tmp_path / "rank.py").write_text(RANK)
    result = run([script], LOCAL_RANK="1", CUDA_VISIBLE_DEVICES="6,7")
    assert result.stdout.split() == ["7", "6,7"], result.stderr


@pytest.mark.parametrize(
    "setting",
    [
        "MUJOCO_GL=glfw",
        "MUJOCO_GL={egl}",
        "MUJOCO_GL=off",
        "PYOPENGL_PLATFORM=glx",
        "MUJOCO_EGL_DEVICE_ID=70",
    ],
)
def test_a_variable_that_stops_rendering_is_named(setting):
    name, value = setting.split("=")
    mvmwm = "import sys; from mvmwm_core.cli import main; sys.exit(main())"
    result = run(["-c", mvmwm, "eval", "pick_cup", "--episodes=1"], **{name: value})
    error = result.stderr.splitlines()[-1]
    assert error.startswith("error: MuJoCo can't render")
    assert f"has {setting}. After `unset {name}`" in error
    assert "apt install" not in error


def test_round_things_stay_in_the_picture_with_nvidias_numbering_of_display_lists(monkeypatch):
    """Its driver gives the sphere the number that a mesh without a hull has left free."""
    import mujoco  # Only after our package has chosen how it renders.

    make = mujoco.MjrContext

    def as_on_nvidia(*arguments):
        context = make(*arguments)
        context.baseMesh = context.baseBuiltin + 1 - context.rangeMesh
        return context

    def second_episode():
        with make_env("pick_cup", randomisation=load_randomisation("held_out")) as env:
            return [env.reset(seed=seed)[0] for seed in (0, 1)][-1]

    expected = second_episode()
    monkeypatch.setattr(mujoco, "MjrContext", as_on_nvidia)
    assert (second_episode() == expected).all()
