from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from sim_training.envs.randomisation import Arm, Randomisation
from sim_training.exporting.bundling import _manifest
from sim_training.storage.run import Run


@pytest.mark.parametrize(
    ("world", "stored"),
    [
        (None, msgspec.UNSET),
        (Randomisation(), msgspec.UNSET),
        (Randomisation(arm=Arm(mount=0.0)), 0.0),
    ],
)
def test_a_bundle_states_its_scenes_mount_only_where_that_is_unusual(world, stored):
    run = Run.open(Path(__file__).parents[1] / "stored" / "1" / "run")
    changed = Run(run.folder, replace(run.record, randomisation=world))
    assert _manifest(changed).mount == stored
