from pathlib import Path

import pytest
from bench import MANIFEST

from mvmwm_core.errors import ConfigError
from mvmwm_ros.safety.site import read_site

EXAMPLE = Path(__file__).parents[2] / "config" / "site.example.yaml"


@pytest.fixture
def edited(tmp_path):
    def read(old, new, **options):
        text = EXAMPLE.read_text()
        assert old in text
        (tmp_path / "mon labo é.yaml").write_text(text.replace(old, new), **options)
        return read_site(tmp_path / "mon labo é.yaml")

    return read


def test_the_example_leaves_the_policy_its_bounds_however_it_is_saved(edited):
    assert read_site(EXAMPLE).restrict(MANIFEST) == MANIFEST.action
    typed = edited("max_step: 0.03", "max_step: 3e-2", encoding="utf-8-sig", newline="\r\n")
    assert typed == read_site(EXAMPLE)


def test_the_stricter_limit_wins(edited):
    spec = edited("low: [0.30, -0.34, 0.03]", "low: [0.0, -0.1, -0.2]").restrict(MANIFEST)
    assert spec.workspace.low == (0.30, -0.1, 0.03)
    assert edited("height: 0.0", "height: 0.05").restrict(MANIFEST).workspace.low[2] == 0.07
    assert edited("step: 0.03", "step: 0.01").restrict(MANIFEST).step.high == (0.01,) * 3


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[0.74, 0.34, 0.42]", "[740, 340, 420]", "safe_box.*metres"),
        ("[0.74, 0.34, 0.42]", "[0.2, 0.34, 0.42]", "safe_box.*low < high"),
        ("[0.74, 0.34, 0.42]", "[0,74, 0,34, 0,42]", "safe_box.high.*length"),
        ("[0.74, 0.34, 0.42]", "[.nan, 0.34, 0.42]", "safe_box"),
        ("max_step: 0.03", "max_step: 30", "max_step.*it is 30; lengths are in metres"),
        ("speed: 0.2", "speed: 0,2", "speed.*got `str`"),
        ("speed: 0.2", "sped: 0.2", "unknown field `sped`"),
        ("speed: 0.2", "", "missing required field `speed`"),
        ("speed: 0.2", "speed: 0.2\nspeed: 1", "duplicate key"),
    ],
)
def test_a_bad_site_is_refused_with_the_file_the_key_and_the_cause(edited, old, new, cause):
    with pytest.raises(ConfigError, match=f"(?s)mon labo é.yaml: .*{cause}"):
        edited(old, new)


def test_a_box_without_the_start_is_refused(edited):
    with pytest.raises(ConfigError, match="outside the site's safe_box"):
        edited("0.34, 0.42]", "0.34, 0.3]").restrict(MANIFEST)
