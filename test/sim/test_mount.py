from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from msgspec.structs import replace

from sim_training.envs.worlds import Arm, World
from sim_training.exporting.bundling import _manifest
from sim_training.storage.run import Run


@pytest.mark.parametrize(
    ("world", "stored"),
    [(None, msgspec.UNSET), (World(), msgspec.UNSET), (World(arm=Arm(mount=0.0)), 0.0)],
)
def test_a_bundle_states_its_scenes_mount_only_where_that_is_unusual(world, stored):
    run = Run.open(Path(__file__).parents[1] / "stored" / "1" / "run")
    changed = SimpleNamespace(record=replace(run.record, world=world), brief=run.brief)
    assert _manifest(changed).mount == stored
