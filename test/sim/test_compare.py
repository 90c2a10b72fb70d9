import json
import shlex
import shutil

import cv2
import pytest

from mvmwm_core.errors import RunError
from mvmwm_core.policy.bundle import SHIPPED
from mvmwm_core.settings import overlay
from sim_training.cli.train import parse_train
from sim_training.commands import compare, reproduce
from sim_training.settings.presets import preset_config
from sim_training.settings.studies import STUDIES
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
        with claim(folder, overlay(preset_config(preset), changes, "test"), ""):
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
    assert {name: (group["runs"], group["interval"]) for name, group in found.items()} == {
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
    assert group["interval"] == pytest.approx([0.5, 0.6])


def test_a_run_without_an_evaluation_is_named(run, results):
    with pytest.raises(RunError, match="run 1 has not been evaluated"):
        results(run([1]), run([]))


def test_exported_policies_are_tested_once_from_other_views(run, results, monkeypatch):
    folder = run([0.25])
    shutil.copytree(SHIPPED / "pick_cup", f"{folder}/policy")
    flags = [folder, "--views", "weak", "--episodes", "2"]
    (group,) = (first := results(*flags)).values()
    assert (group["success_rate"], group["weak"]["success_rate"]) == (0.25, 1)
    monkeypatch.delattr("sim_training.reports.tested.evaluate_policy")
    assert results(*flags) == first


@pytest.mark.parametrize("study", STUDIES)
def test_each_studys_commands_are_valid_and_differ(study, capsys):
    task = STUDIES[study].tasks[0]
    assert reproduce([study, "--out", "a b", "--tasks", task, "--seeds", "1", "--dry-run"]) == 0
    *runs, last = map(shlex.split, capsys.readouterr().out.splitlines())
    configs = {parse_train(run[2:]).run_config() for run in runs}
    assert len(configs) == len(STUDIES[study].arms)
    assert {config.preset for config in configs} == {"paper"}
    assert last[: 2 + len(runs)] == ["mvmwm", "compare", *(run[-1] for run in runs)]
