import dataclasses
from pathlib import Path

import cv2
import numpy as np
import pytest

from mvmwm_core.errors import ConfigError
from sim_training.commands import scene as preview
from sim_training.envs.mujoco.tasks.cups import HEIGHT
from sim_training.envs.parallel import vector_env
from sim_training.envs.randomisation import Randomisation, load_randomisation, usual_level
from sim_training.envs.registry import make_env
from sim_training.envs.seeds import Split
from sim_training.envs.spec import EnvSpec
from sim_training.loop.preflight import unused_sections
from sim_training.rollout.episodes import roll_out
from sim_training.rollout.policies import demonstrate
from sim_training.settings.resolve import preset_config

EXAMPLE = Path(__file__).parents[2] / "config" / "scene.example.yaml"
CLEAN_SENSOR = "sensor: {exposure: [1, 1], white_balance: 0, blur: 0, noise: 0, jpeg: 0}\n"


@pytest.fixture
def world(tmp_path):
    def world(text):
        path = tmp_path / "mon labo é.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_randomisation(str(path))

    return world


@pytest.fixture(scope="module")
def env():
    with make_env(randomisation=Randomisation(), views="mixed", cameras=1) as env:
        yield env


def test_the_seed_alone_decides_an_episode(env):
    def film(seed):
        return [env.reset(seed=seed)[0], env.step(np.full(4, 0.5, np.float32))[0]]

    first, other = film(3), film(4)
    assert np.array_equal(first, film(3))
    assert np.abs(np.subtract(first, other, dtype=int)).mean() > 10


def test_the_cups_the_mount_and_the_start_fill_their_ranges(env):
    found = []
    for seed in range(80):
        env.task.reset(np.random.default_rng(seed))
        scene = env.task.scene
        size = (env.task.grip_point[2] + 0.018 - 0.752) / HEIGHT
        found.append([size - 1, scene.base[2] - 0.752, *(scene.tool - scene.base - env.task.start)])
    limits = np.array([0.15, 0.03, 0.03, 0.03, 0.03])
    assert np.max(found, 0) == pytest.approx(limits, rel=0.15)
    assert np.min(found, 0) == pytest.approx(-limits, rel=0.15)


def test_steps_fall_short_by_up_to_a_fifth(world):
    made = []
    with make_env(randomisation=world("arm: {drift: 0}"), cameras=1, image_size=16) as env:
        for seed in range(20):
            env.reset(seed=seed)
            before = env.task.scene.tool
            env.step(np.array([0, 1, 0, 1], np.float32))
            made.append((env.task.scene.tool - before)[1] / 0.03)
    assert (min(made), max(made)) == pytest.approx((0.8, 1), abs=0.04)


def test_a_redrawn_arm_is_made_of_bones(world):
    shown = []
    for part in (0, 1):
        with make_env(randomisation=world(f"arm: {{redrawn: {part}}}"), image_size=16) as env:
            env.reset(seed=0)
            model = env.task.scene.model
            shown.append([model.geom(f"bone{link}").group.item() == 0 for link in (0, 2, 4, 7)])
    assert shown == [[False] * 4, [True] * 4]


def test_stills_change_the_cameras_and_looks_at_every_step_but_not_the_physics():
    options = {"randomisation": Randomisation(), "views": "wide", "image_size": 16}
    with make_env(stills=True, **options) as env:
        before, first = env.reset(seed=0)
        table, base = env.task.scene.model.tex_data.copy(), env.task.scene.base
        after, second = env.step(np.array([0, 0, 0, 1], np.float32))[::4]
        assert not np.array_equal(env.task.scene.model.tex_data, table)
        assert np.array_equal(env.task.scene.base, base)
    assert np.abs(np.subtract(before, after, dtype=int)).mean() > 10
    assert (first["angles"] != second["angles"]).all()
    assert second["state"] == pytest.approx(first["state"], abs=0.06)


@pytest.mark.parametrize("how", ["covered", "turned_away"])
def test_a_blinded_camera_misses_the_cup_for_the_last_three_steps(how):
    options = {"views": "fixed", "image_size": 16, "blind": how, "steps_after_success": 0}
    with vector_env(EnvSpec(**options), 1) as envs:
        episodes = [
            e for done in roll_out(envs, demonstrate, Split.TEST, 0, range(6)) for _, e in done
        ]
    for episode in episodes:
        sees = np.abs(episode["keypoints"][:, :, 1]).max(-1) < 1
        assert sees[:, 1].all()
        assert sees[:, 0].tolist() == [True] * (len(sees) - 4) + [False] * 4
    assert len({len(episode["reward"]) for episode in episodes}) > 2


def test_a_part_of_the_episodes_is_plain():
    options = {"randomisation": Randomisation(), "views": "fixed", "image_size": 16, "plain": 0.25}
    with vector_env(EnvSpec(**options), 1) as envs:
        corners = [envs.reset(seed=seed)[0][0, :, 0, :4] for seed in range(60)]
    assert 8 <= sum(not corner.any() for corner in corners) <= 22


def test_the_expert_succeeds_in_random_worlds():
    options = {
        "randomisation": Randomisation(),
        "cameras": ("random",),
        "image_size": 16,
        "steps_after_success": 0,
    }
    with vector_env(EnvSpec(**options), 2) as envs:
        steps = roll_out(envs, demonstrate, Split.TEST, 0, range(50))
        assert sum(episode["success"][-1] for finished in steps for _, episode in finished) >= 49


def test_a_cup_is_drawn_in_its_colour_and_size_where_any_camera_projects_it(world):
    grey = "{colour: [128, 128, 128], spread: 0, patterns: [plain]}"
    text = f"table: {grey}\nfloor: {grey}\nbackdrop: {grey}\nclutter: {{count: [0, 0]}}\n"
    text += "arm: {painted: 0}\n"
    areas = []
    for size in (0.8, 1.3):
        cups = f"cups: {{target: [0, 0, 255], spread: 0, size: [{size}, {size}]}}\n"
        with make_env(randomisation=world(text + cups + CLEAN_SENSOR), views="wide") as env:
            pictures, _ = env.reset(seed=3)  # Where nothing hides it.
            centre = env.task.scene.data.body("cup").xpos + np.array([[0, 0, size * HEIGHT / 2]])
            for picture, camera in zip(pictures.astype(int), env.cameras, strict=True):
                rows, columns = np.nonzero(picture[..., 2] > 2 * picture[..., 0] + 20)
                expected = (camera.view.project(centre)[0] + 1) * 48 - 0.5
                assert [columns.mean(), rows.mean()] == pytest.approx(expected, abs=2)
            areas.append(len(rows))
    assert areas[1] / areas[0] == pytest.approx((1.3 / 0.8) ** 2, rel=0.25)


def test_held_out_looks_share_no_texture_or_shape_with_random_ones():
    seen, unseen = (dataclasses.asdict(load_randomisation(name)) for name in ("random", "held_out"))
    for part in ("table", "floor", "backdrop", "clutter", "arm"):
        kind = "shapes" if part in ("clutter", "arm") else "patterns"
        assert not set(seen[part][kind]) & set(unseen[part][kind])


def test_a_scenes_camera_ranges_are_used_unless_a_level_is_asked_for():
    lab = load_randomisation(str(EXAMPLE))
    assert [usual_level(w) for w in (None, Randomisation(), lab)] == ["medium", "medium", "wide"]
    with make_env(randomisation=lab, views="wide", image_size=16) as env:
        azimuths = [env.reset(seed=seed)[1]["angles"][:, 0] for seed in range(10)]
    assert 13 < np.min(azimuths) < np.max(azimuths) < 52


def test_a_scene_as_people_save_it_reads_the_same(world):
    text = EXAMPLE.read_text()
    typed = text.replace("[0.9, 1.0]", "[9e-1, 1]").replace("\n", "\r\n").encode("utf-8-sig")
    assert world(typed) == world(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("table: {color: [1, 2, 3]}", "unknown key table.color; did you mean colour"),
        ("table: {width: [800, 1200]}", r"table.width\[0\]: Expected `float` <= 3"),
        ("table: {width: [0.2, 1]}", r"table.width\[0\]: Expected `float` >= 0.6"),
        ("camera: {distance: [1,2, 1,5]}", "camera.distance: .*length 2.*decimals take a point"),
        ("camera: {azimuth: [30, -30]}", "camera: azimuth goes from 30.0 down to -30.0"),
        ("floor: {patterns: [marble]}", "Invalid enum value 'marble'"),
    ],
)
def test_a_bad_scene_is_refused_with_its_name_and_the_cause(world, text, cause):
    with pytest.raises(ConfigError, match=f"labo é.yaml: .*{cause}"):
        world(text)


def test_training_tells_of_the_sections_that_it_leaves_unused():
    lab, wine = (
        load_randomisation(str(EXAMPLE)),
        preset_config("debug", "multi_view", task="stack_wine"),
    )
    assert [remark.split()[1] for remark in unused_sections(wine, lab)] == ["camera", "cups"]
    assert not list(unused_sections(preset_config("adapt"), lab))


def test_an_unknown_scene_is_refused():
    with pytest.raises(ConfigError, match="neither a file nor one of plain, random, held_out"):
        load_randomisation("randm")


def test_the_preview_is_a_sheet_of_different_pictures(tmp_path):
    assert preview([str(EXAMPLE), "--out", str(tmp_path / "sheet.png")]) == 0
    sheet = cv2.imread(str(tmp_path / "sheet.png"))
    assert sheet.shape == (4 * 192, 8 * 192, 3)
    assert not np.array_equal(sheet[:192, :192], sheet[:192, 192:384])
