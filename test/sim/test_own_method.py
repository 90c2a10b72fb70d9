"""The manual's example of a new method, exactly as it stands there."""

import ast
import json
import re
from pathlib import Path

import numpy as np

import mvmwm_core
from mvmwm_core import Policy
from mvmwm_core.methods import METHODS
from sim_training.commands import train

MANUAL = (Path(__file__).parents[2] / "docs" / "methods.md").read_text()
SECTION = MANUAL.partition("## Your own method")[2]


def test_one_file_and_one_line_train_a_new_method_with_keypoints(tmp_path, monkeypatch):
    source, registration = re.findall(r"```python\n(.*?)```", SECTION, re.DOTALL)
    (tmp_path / Path(source.split()[1]).name).write_text(source)
    monkeypatch.setattr(mvmwm_core, "__path__", [*mvmwm_core.__path__, str(tmp_path)])
    for name, target in ast.literal_eval(f"{{{registration}}}").items():
        monkeypatch.setitem(METHODS, name, target)
    monkeypatch.chdir(tmp_path)

    (command,) = re.findall(r"```bash\nmvmwm train (.*?)\n```", SECTION, re.DOTALL)
    brief = "--schedule.steps 0 --evaluation.final-episodes 1"
    heads = "--autoencoder.summary --autoencoder.state-weight 1 --autoencoder.keypoint-weight 1"
    assert train(f"{command} {brief} {heads}".split()) == 0

    (run,) = tmp_path.glob("runs/*")
    assert {"denoising", "keypoint"} <= json.loads((run / "metrics.jsonl").open().readline()).keys()
    policy = Policy.load(run / "policy")
    assert policy.step(np.zeros((96, 96, 3), np.uint8)).finite
    assert list(policy.keypoints()) == ["tool", "grip"]
