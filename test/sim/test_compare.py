import json
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from mvmwm_core.errors import RunError
from mvmwm_core.policy.bundle import SHIPPED
from mvmwm_core.settings import overlay
from sim_training.cli.train_flags import parse_train
from sim_training.commands import compare, reproduce
from sim_training.reports.comparison import Curve, summary
from sim_training.reports.studies import STUDIES
from sim_training.settings.resolve import preset_config
from sim_training.storage.record import Record
from sim_training.storage.run import claim


@pytest.fixture
def run(tmp_path):
    def run(rates, preset="debug", **changes):
        folder = tmp_path / f"run {len(list(tmp_path.iterdir()))}"
        rows = [
            {"group": group, "step": 100 * step, "success_rate": rate if counts else 0.123}
            for step, rate in enumerate(rates)
            for group, counts in (("evaluation", True), ("train", False))
        ]
        with claim(folder, Record.new(overlay(preset_config(preset), changes, "test"))):
            text = "".join(json.dumps(row) + "\n" for row in rows)
            (folder / "metrics.jsonl").write_text(text + '{"group": "evalu')
        return str(folder)

    return run


@pytest.fixture
def results(tmp_path, capsys):
    def results(*runs):
        assert compare([*runs, "--out", str(tmp_path / "curves.png"), "--json"]) == 0
        assert cv2.imread(str(tmp_path / "curves.png")).std() > 0
        return json.loads(capsys.readouterr().out)

    return results


def test_groups_are_named_by_the_fewest_settings_and_scored_by_their_last_five(run, results):
    unmasked = {"autoencoder": {"view_masking": False}}
    first = run([0, 0, 0.2, 0.4, 0.6, 0.8, 1.0])
    found = results(first, first, run([0.8], seed=1), run([0.1, 0.3], **unmasked), run([1], "cpu"))
    assert {
        name: (group["runs"], group["bootstrap_interval"]) for name, group in found.items()
    } == {
        "preset=debug, autoencoder.view_masking=True": (2, pytest.approx([0.6, 0.8])),
        "preset=debug, autoencoder.view_masking=False": (1, None),
        "preset=cpu, autoencoder.view_masking=True": (1, None),
    }
    assert [group["success_rate"] for group in found.values()] == pytest.approx([0.7, 0.2, 1])


def test_tasks_count_alike_and_are_resampled_apart(run, results):
    cups = [run([1.0], seed=seed) for seed in range(3)]
    wine = [run([rate], task="stack_wine", env={"max_steps": 24}) for rate in (0.0, 0.2)]
    (group,) = results(*cups, *wine).values()
    assert group["success_rate"] == pytest.approx(0.55)
    assert group["bootstrap_interval"] == pytest.approx([0.5, 0.6])


@pytest.mark.parametrize(("tasks", "runs"), [(1, 2), (1, 3), (3, 2)])
def test_the_interval_holds_the_true_mean_19_times_in_20(monkeypatch, tasks, runs):
    unused = SimpleNamespace(confidence_interval=(0, 0))
    monkeypatch.setattr("sim_training.reports.comparison.bootstrap", lambda *_, **__: unused)
    held = 0
    for scores in np.random.default_rng(0).normal(0.5, 0.1, (1000, tasks * runs, 1)):
        curves = [Curve(None, n % tasks, {}, [0], s, "success_rate") for n, s in enumerate(scores)]
        low, high = summary(curves)["interval"]
        held += low < 0.5 < high
    assert 930 < held < 990


def test_methods_that_ran_on_different_tasks_are_scored_task_by_task(run, results):
    cups = run([0.9]), run([0.8], method="mwm")
    found = results(*cups, run([0.1], task="stack_wine"))
    assert {name: group["success_rate"] for name, group in found.items()} == {
        "method=mvmwm, task=pick_cup": 0.9,
        "method=mvmwm, task=stack_wine": 0.1,
        "method=mwm, task=pick_cup": 0.8,
    }


def test_two_versions_of_a_task_are_two_tasks(run, results):
    folders = run([0.9]), run([0.1], method="mwm")
    for folder in folders:
        path = Path(folder, "run.json")
        path.write_text(json.dumps(json.loads(path.read_text()) | {"task_files": {"a": folder}}))
    first, second = results(*folders).values()
    assert first["tasks"] != second["tasks"]


@pytest.mark.parametrize(
    ("name", "start"), [("a.pdf", b"%PDF"), ("a.SVG", b"<?xml"), ("a.jpg", b"\xff\xd8")]
)
def test_the_curves_have_the_format_that_their_name_says(run, tmp_path, name, start):
    assert compare([run([1]), "--out", str(tmp_path / name)]) == 0
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_run_without_an_evaluation_is_named(run, results):
    with pytest.raises(RunError, match="run 1 has not been evaluated"):
        results(run([1]), run([]))


def test_exported_policies_are_tested_once_from_other_views(run, results, monkeypatch):
    folder = run([0.25])
    shutil.copytree(SHIPPED / "pick_cup", f"{folder}/policy")
    flags = [folder, "--views", "weak", "--episodes", "2"]
    (group,) = (first := results(*flags)).values()
    assert (group["success_rate"], group["weak"]["success_rate"]) == (0.25, 1)
    monkeypatch.delattr("sim_training.reports.tested.evaluate")
    assert results(*flags) == first


@pytest.mark.parametrize("study", STUDIES)
def test_each_studys_commands_are_valid_and_differ(study, capsys):
    task = STUDIES[study].tasks[0]
    assert reproduce([study, "--out", "a b", "--tasks", task, "--seeds", "1", "--dry-run"]) == 0
    *runs, last = map(shlex.split, capsys.readouterr().out.splitlines())
    configs = {parse_train(run[2:]).config for run in runs}
    assert len(configs) == len(STUDIES[study].arms)
    assert {config.preset for config in configs} == {"paper"}
    assert last[: 2 + len(runs)] == ["mvmwm", "compare", *(run[-1] for run in runs)]
