import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest


@pytest.fixture
def fake_coppeliasim(monkeypatch, tmp_path):
    """Its folder. An RLBench or PyRep that is on the path already is used instead of the fake."""
    if os.environ.get("COPPELIASIM_ROOT"):
        pytest.skip("the real CoppeliaSim is installed; see test_coppeliasim.py")
    for name in ("pyrep", "rlbench"):
        if not find_spec(name):
            monkeypatch.syspath_prepend(Path(__file__).with_name(f"fake_{name}"))
    (root := tmp_path / "CoppeliaSim").mkdir()
    monkeypatch.setenv("COPPELIASIM_ROOT", str(root))
    yield root
    for name in list(sys.modules):
        ours = name in ("sim_training.envs.rlbench.task", "sim_training.envs.rlbench.variants")
        if ours or name.split(".")[0] in ("pyrep", "rlbench"):
            del sys.modules[name]
