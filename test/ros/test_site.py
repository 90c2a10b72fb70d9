from pathlib import Path

import pytest
from bench import MANIFEST
from msgspec.structs import replace

from mvmwm_core.errors import ConfigError
from mvmwm_core.policy.bundle import Bundle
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


@pytest.mark.parametrize(
    ("policy", "good", "bad", "trained"),
    [
        ("pick_cup", (-0.03, 0.03), (-0.05, 0.031, 0.05, 0.1), "from -0.03 to 0.03 m"),
        ("phone_on_base", (-0.01, 0.01), (-0.03, 0.03), "of 0 m, and works from -0.01 to 0.01"),
        (Path(__file__).parents[1] / "stored/1/run/policy", (0,), (0.1,), ""),
    ],
)
def test_a_table_that_the_policy_never_met_is_refused_with_its_range(policy, good, bad, trained):
    site, bundle = read_site(EXAMPLE), Bundle.load(policy)
    for height in good:
        assert replace(site, table_height=height).admit(bundle) == bundle.manifest
    for height in bad:
        with pytest.raises(ConfigError, match=f"is {height} m.*a table_height {trained}"):
            replace(site, table_height=height).admit(bundle)


def test_a_scenes_own_range_is_stored_and_the_usual_one_changes_no_manifest(edited, tmp_path):
    shipped, site = Bundle.load("pick_cup"), edited("height: 0.0", "height: 0.05")
    shipped.save(tmp_path / "usual")
    assert "mount" not in (tmp_path / "usual" / "policy.json").read_text()
    Bundle(replace(MANIFEST, mount=0.05), shipped.files).save(tmp_path / "own")
    assert site.admit(Bundle.load(tmp_path / "own")).mount == 0.05


def test_shorter_steps_take_an_episode_as_far(edited):
    assert edited("step: 0.03", "step: 0.01").admit(Bundle.load("pick_cup")).max_steps == 450
    assert edited("step: 0.03", "step: 0.1").admit(Bundle.load("pick_cup")).max_steps == 150


def test_what_a_box_cuts_off_is_named(edited):
    assert not read_site(EXAMPLE).cuts(MANIFEST)
    site = edited("low: [0.30, -0.34, 0.03]", "low: [0.2, -0.34, 0.06]")
    assert site.cuts(Bundle.load("take_umbrella_out").manifest) == [
        "z above 0.42 m (trained to 0.5)"
    ]
    assert site.cuts(MANIFEST) == ["z below 0.06 m (trained to 0.03)"]


def test_a_box_without_the_start_is_refused(edited):
    with pytest.raises(ConfigError, match="outside the site's safe_box"):
        edited("0.34, 0.42]", "0.34, 0.3]").restrict(MANIFEST)
