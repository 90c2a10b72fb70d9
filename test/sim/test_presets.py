"""The presets' files, `--print-config`, and resuming once the defaults have changed."""

import itertools
import json
import logging
import shutil
from pathlib import Path

import pytest

from mvmwm_core.errors import ConfigError, RunError
from mvmwm_core.methods import METHODS
from mvmwm_core.settings import as_tree, flatten, read_yaml
from sim_training.cli.train_flags import parse_train
from sim_training.commands import train
from sim_training.envs import randomisation
from sim_training.settings import resolve
from sim_training.settings.config import config_class
from sim_training.storage.record import Record
from sim_training.storage.run import claim

FILES = sorted(resolve.PRESETS.rglob("*.yaml"))
STORED = Path(__file__).parents[1] / "stored" / "1"
RUNS = [
    config_class(method)(method, learner, task=task, sim=sim, setup=setup, preset=preset)
    for method, learner, setup, preset, (sim, task) in itertools.product(
        METHODS,
        ["rl", "bc"],
        ["viewpoint_robust", "multi_view"],
        ["paper", "gpu"],
        [
            *(("mujoco", "pick_cup"), ("rlbench", "pick_cup"), ("atari", "atari/pong")),
            *(("dmc", "dmc/cartpole-balance"), ("dmc", "dmc/cartpole-balance_sparse")),
        ],
    )
]


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_preset_has_only_real_traits_and_keys_and_never_takes_a_setting_back(file):
    known = {key for run in RUNS[::40] for key in flatten(as_tree(run))}
    for name, section in read_yaml(file).items():
        assert any(resolve.traits_of(run).issuperset(name.split()) for run in RUNS), name
        assert flatten(section).keys() <= known
    for run in RUNS if file.stem != "defaults" else ():
        keys = [key for s in resolve.sections(file, resolve.traits_of(run)) for key in flatten(s)]
        assert len(keys) == len(set(keys)), resolve.traits_of(run)


@pytest.mark.parametrize(
    ("flags", "present", "absent"),
    [
        ("--preset robust --seed 4", "env.plain", "tcn.gap"),
        ("--method tcn --tcn.gap 7", "autoencoder.depth", "autoencoder.mask_ratio"),
        ("--learner bc --cameras front wrist", "batch.sequences", "behaviour.horizon"),
        ("--task atari/pong", "world_model.channels", "demos.episodes"),
    ],
)
def test_the_printed_config_has_what_the_run_uses_and_gives_the_same_run(
    flags, present, absent, tmp_path, capsys
):
    assert train([*flags.split(), "--print-config", "--out", str(tmp_path / "run")]) == 0
    (file := tmp_path / "printed.yaml").write_text(capsys.readouterr().out)
    assert flatten(read_yaml(file)).keys() & {present, absent} == {present}
    assert parse_train(["--config", str(file)]).config == parse_train(flags.split()).config
    assert not (tmp_path / "run").exists()


def test_training_needs_a_folder():
    with pytest.raises(ConfigError, match="with --out"):
        train(["--preset", "debug"])


def start(folder, flags):
    arguments = ["--preset", "debug", *flags.split(), "--out", str(folder)]
    request = parse_train(arguments)
    with claim(folder, Record.new(request.config, " ".join(arguments), request.typed)) as run:
        return run


@pytest.fixture
def change_defaults(monkeypatch):
    def change():
        changes = {"all all": {"behaviour": {"horizon": 9}, "env": {"count": 5}}}
        monkeypatch.setattr(resolve, "_read", lambda file: read_yaml(file) | changes)
        light = randomisation.Randomisation(light=randomisation.Light(shadows=1))
        monkeypatch.setattr("sim_training.storage.record.load_randomisation", lambda _: light)

    return change


def test_a_run_keeps_its_settings_when_the_defaults_change(change_defaults, tmp_path, caplog):
    first = start(tmp_path, "--scene random --env.count 2")
    change_defaults()
    with caplog.at_level(logging.INFO, "sim_training"):
        assert start(tmp_path, "--scene random --env.count 2") == first
    assert "behaviour.horizon was 4, now 9; scene.light.shadows was 0.4, now 1" in caplog.text
    with pytest.raises(RunError, match=r"another config: behaviour\.horizon was 4, now 9\. "):
        start(tmp_path, "--scene random --env.count 2 --behaviour.horizon 9")


@pytest.mark.parametrize(
    ("began", "now", "cause"),
    [
        ("--method tcn", "", "method was tcn, now mvmwm"),
        ("--demos one", "--demos other", "demos.folder was one, now other"),
        ("--demos.no-clone", "", "demos.clone was False, now True"),
        ("--scene held_out", "--scene random", "scene.table.patterns was"),
        ("", "--scene random", "scene was plain, now random"),
    ],
)
def test_a_setting_that_is_added_or_left_out_is_a_change(tmp_path, began, now, cause):
    start(tmp_path, f"--task pick_cup {began}")
    with pytest.raises(RunError, match=cause):
        start(tmp_path, now)
    start(tmp_path, began)


def test_a_released_run_keeps_its_settings_and_its_idle_flag(
    change_defaults, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "sample"))
    record = json.loads(Path("run/run.json").read_text())
    record["config"]["env"]["plain"] = 0.5
    Path("run/run.json").write_text(json.dumps(record))
    change_defaults()
    flags = ["--config", "tiny.yaml", "--env.plain", "0.5", "--out", "run"]
    assert train(flags) == train([*flags, "--print-config"]) == 0
    printed = capsys.readouterr().out
    assert "horizon: 4" in printed
    assert "previous_action: commanded" in printed
