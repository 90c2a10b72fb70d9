from pathlib import Path
from typing import get_args

import pytest

from mvmwm_core.errors import BundleError, ConfigError
from sim_training.benchmarks.runs import EIGHTH, arguments
from sim_training.benchmarks.training import PAPER
from sim_training.cli.train_flags import parse_train
from sim_training.commands import train
from sim_training.settings.config import Preset
from sim_training.settings.resolve import preset_config

CLEAN = "seed: 3\nworld_model:\n  kl_weight: 2.0\n  optimiser:\n    lr: 0.0003\n"


@pytest.fixture
def parse(tmp_path):
    def parse(text, *flags):
        path = tmp_path / "mes réglages.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return parse_train(["--out", "run", "--config", str(path), *flags]).config

    return parse


@pytest.mark.parametrize("preset", [name for name in get_args(Preset) if name != "adapt"])
def test_a_preset_is_what_its_flag_gives(preset):
    sim = "rlbench" if preset == "paper" else "mujoco"
    config = parse_train(["--preset", preset, "--out", "run"]).config
    assert config == preset_config(preset, sim=sim)


def test_flags_beat_the_file_which_beats_the_preset(parse):
    config = parse("preset: debug\n" + CLEAN, "--seed", "9")
    assert (config.seed, config.world_model.kl_weight, config.world_model.deter) == (9, 2, 32)
    config = parse("preset: debug\n", "--preset", "paper")
    assert config == preset_config("paper", sim="rlbench")


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(" ", "\N{NBSP}"),
        CLEAN + "demos:\n  # episodes: 5\n",
        CLEAN.replace("0.0003", "3e-4").replace("2.0", "2"),
        CLEAN.replace("0.0003", '"0.0003"').replace("seed: 3", "seed: 3e0"),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(parse, typed):
    assert parse(typed) == parse(CLEAN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "world_model:\n  kl_wieght: 1",
            "unknown key world_model.kl_wieght; did you mean kl_weight",
        ),
        ("seed: 1\nseed: 2", 'duplicate key "seed"'),
        ("world_model:\n  kl_weight: 0,5", "world_model.kl_weight: .*'0,5', and decimals take"),
        ("world_model:\n  kl_weight: .nan", "world_model.kl_weight"),
        ("autoencoder:\n  mask_ratio: 95", "autoencoder.mask_ratio: Expected `float` < 1"),
        ("autoencoder:\n  width: 50", "multiple of 4"),
        ("env:\n  image_size: 100", "must divide"),
        ("demos:\n  episodes: 0", "nothing to learn from"),
        ("demos:\n  stills: 5", "clip_length must be 1"),
        ("views: wobbly", "views: Invalid enum value 'wobbly'; choose from fixed, handheld"),
        ("seed:", "seed: .*it has no value"),
        ("seed: 2027-13-01", "month"),
        ("a: &a 1\nb: [" + "*a," * 25 + "]", "at most 24 aliases"),
        ("- 1", "key: value"),
        ("#" * 70_000, "at most"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(parse, text, cause):
    with pytest.raises(ConfigError, match=f"(?s)réglages.yaml: .*{cause}"):
        parse(text)


def test_a_start_brings_its_networks_and_by_default_the_short_schedule(parse):
    shipped = preset_config("robust")
    assert parse("", "--init-from", "pick_cup") == parse("preset: adapt")
    assert parse("", "--init-from", "pick_cup").schedule == preset_config("adapt").schedule
    wine = parse("", "--init-from", "stack_wine")
    assert (wine.task, wine.setup, wine.views) == ("stack_wine", "multi_view", "fixed")
    config = parse("init_from: pick_cup\npreset: debug")
    assert config.autoencoder.stem == shipped.autoencoder.stem
    assert config.schedule == preset_config("debug").schedule
    with pytest.raises(BundleError, match="neither a folder nor a shipped policy"):
        parse("", "--init-from", "pick_cop")


def test_a_flag_out_of_range_is_named(parse):
    with pytest.raises(ConfigError, match=r"--batch\.length: Expected `int` >= 1"):
        parse("", "--batch.length", "0")


def test_the_shipped_imagination_config_uses_no_expert(parse):
    config = parse(Path(__file__).parents[2].joinpath("config/imagination_only.yaml").read_text())
    assert (config.demos.episodes, config.demos.relabel) == (0, False)
    assert config.behaviour.bc_weight == config.world_model.bc_weight == 0


@pytest.mark.parametrize(
    ("flags", "cameras", "seen", "views"),
    [
        ("", "random random", 1, "medium"),
        ("--setup single_view", "front wrist", 1, "fixed"),
        ("--setup multi_view --preset robust", "front wrist", 2, "fixed"),
        ("--cameras front wrist overhead", "front wrist overhead", 3, "fixed"),
        ("--cameras random random random", "random random random", 1, "medium"),
        ("--demos folder", "front wrist", 2, "fixed"),
    ],
)
def test_set_ups(parse, flags, cameras, seen, views):
    config = parse("", *flags.split())
    assert (config.all_cameras, config.views) == (tuple(cameras.split()), views)
    assert config.control_cameras == config.all_cameras[:seen]
    assert config.autoencoder.shared_views == ("random" in cameras)


def test_the_papers_numbers_for_fixed_cameras(parse):
    config = parse("preset: paper\nsetup: multi_view")
    assert (config.sim, config.demos.episodes, config.schedule.steps) == ("rlbench", 50, 302_000)
    assert config.augment.contrast == config.augment.brightness == 0


def test_presets_fit_the_task_and_the_simulator(parse):
    assert parse("task: stack_wine").demos.max_steps == 2 * parse("").demos.max_steps
    assert parse("preset: gpu", "--sim", "rlbench").batch.expert_sequences


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("task: juggle", "no task 'juggle'; choose from pick_cup"),
        ("setup: viewpoint_robust\ncameras: [wrist]", "random cameras only"),
        ("cameras: [wrist, wrist]", "only random can be there twice"),
        ("sim: rlbench\npreset: robust", "needs --sim mujoco"),
        (
            "sim: rlbench\ndemos: {relabel: true}",
            "demos.relabel would have no effect: only --sim mujoco",
        ),
        ("sim: mujoco\ndemos: {folder: a}", "needs --sim rlbench"),
        ("setup: viewpoint_robust\ndemos: {folder: a}", "RLBench's fixed cameras"),
    ],
)
def test_a_combination_that_does_not_exist_is_refused(parse, text, cause):
    with pytest.raises(ConfigError, match=cause):
        parse(text)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--batch.sequences 16000 --batch.length 16000", "GiB of pictures.*batch.length"),
        ("--autoencoder.batch 16000 --env.image-size 512", "GiB of pictures.*autoencoder.batch"),
        ("--autoencoder.width 16384 --autoencoder.depth 64", "billion weights"),
    ],
)
def test_a_size_past_the_limits_is_refused_before_a_run_is_made(tmp_path, flags, cause):
    with pytest.raises(ConfigError, match=cause):
        train(["--out", str(tmp_path / "run"), *flags.split()])
    assert not (tmp_path / "run").exists()


def test_the_benchmarks_paper_run_needs_no_rlbench(tmp_path):
    config = parse_train(arguments(tmp_path, PAPER, EIGHTH)).config
    assert (config.preset, config.sim) == ("paper", "mujoco")
