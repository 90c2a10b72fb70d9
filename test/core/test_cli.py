import json
import subprocess
import sys
from pathlib import Path

import pytest
from scipy.stats import binomtest

from mvmwm_core.cli import run
from mvmwm_core.scores import wilson_interval


def mvmwm(*arguments):
    command = [Path(sys.executable).with_name("mvmwm"), *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_help_lists_the_commands_of_every_package():
    listed = [line.split()[0] for line in mvmwm("--help").stdout.splitlines()[2:]]
    assert {"train", "export", "eval", "demo", "doctor", "align", "trial", "replay"} <= set(listed)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["tran"], "no command 'tran'"),
        (["eval", "nope"], "neither a folder nor a shipped policy"),
        (["eval", "pick_cup", "--episodes", "0"], "--episodes: Expected `int` >= 1"),
        (["demo", "--seed", "-1"], "--seed"),
        (["export", "nope", "--out", "nope"], "not a training run"),
    ],
)
def test_bad_input_gets_one_line(arguments, cause):
    result = mvmwm(*arguments)
    assert result.returncode != 0
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_a_missing_package_names_its_extra(capsys):
    def command(arguments):
        raise ModuleNotFoundError(name="torch")

    assert run(command, []) == 1
    assert '".[train]"' in capsys.readouterr().err


def test_eval_prints_one_object_and_the_shipped_policy_picks_up_the_cup():
    result = json.loads(
        mvmwm("eval", "pick_cup", "--episodes", "40", "--seed", "7", "--json").stdout
    )
    assert result["episodes"] == 40
    assert result["success_rate"] >= 0.9


@pytest.mark.parametrize(("successes", "episodes"), [(0, 5), (45, 60), (200, 200)])
def test_intervals_are_scipys(successes, episodes):
    expected = binomtest(successes, episodes).proportion_ci(method="wilson")
    assert wilson_interval(successes, episodes) == pytest.approx(tuple(expected), abs=1e-6)


def test_bench_prints_one_object_of_the_parts_asked_for():
    figures = json.loads(mvmwm("bench", "policy", "decoding", "--json").stdout)
    assert {"policy_ms", "decode_jpeg_1920x1080_ms"} <= figures.keys()
    assert all(value > 0 for value in figures.values())
    assert "no benchmark 'polcy'" in mvmwm("bench", "polcy").stderr
