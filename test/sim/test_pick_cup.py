import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from mvmwm_core.errors import InputError, RunError
from sim_training.envs.mujoco import fr3
from sim_training.envs.parallel import vector_env
from sim_training.envs.registry import make_env
from sim_training.envs.seeds import Split
from sim_training.envs.spec import DemoNoise, EnvSpec
from sim_training.rollout.episodes import roll_out
from sim_training.rollout.policies import demonstrate


@pytest.fixture
def env():
    with make_env("pick_cup") as env:
        env.reset(seed=0)
        yield env


def lift(env):
    _, info = env.reset(seed=0)
    rewards = []
    for _ in range(20):
        _, reward, terminated, truncated, info = env.step(info["expert"])
        assert not terminated
        assert not truncated
        rewards.append(reward)
    return info, rewards


@pytest.mark.filterwarnings("ignore:.*check.*")
def test_it_is_a_gymnasium_environment():
    with gymnasium.make("sim_training.envs.registry:mvmwm/pick_cup-v0", views="weak") as env:
        check_env(env.unwrapped, skip_render_check=True)
        assert env.reset(seed=0)[0].shape == (2, 96, 96, 3)


def test_the_expert_succeeds_through_the_policys_interface():
    with vector_env(EnvSpec(cameras=("random",), image_size=16, steps_after_success=0), 2) as envs:
        steps = roll_out(envs, demonstrate, Split.TEST, 0, range(100))
        assert sum(episode["success"][-1] for finished in steps for _, episode in finished) >= 98


def test_the_simulators_step_while_the_learner_works():
    def meanwhile():
        answered.append(envs.parent_pipes[0].poll(10))

    answered = []
    with vector_env(EnvSpec(image_size=16, max_steps=3), 1) as envs:
        assert len(list(roll_out(envs, demonstrate, Split.TEST, 0, [0], meanwhile))) == 3
    assert answered == [True] * 3


def test_noisy_demos_miss_on_purpose_but_their_labels_are_clean():
    options = {"image_size": 16, "max_steps": 12, "demo_noise": DemoNoise(aim=0.07)}
    with vector_env(EnvSpec(**options), 2) as envs:
        steps = roll_out(envs, demonstrate, Split.DEMO, 0, range(16))
        episodes = [episode for finished in steps for _, episode in finished]

    def distances_at_closing(column, rows):
        return np.concatenate([e["distance"][:-1][e[column][rows, -1] < 0] for e in episodes])

    assert distances_at_closing("action", slice(1, None)).max() > 0.06
    assert distances_at_closing("expert", slice(0, -1)).max() < 0.04


def test_frankas_ready_pose_puts_the_tool_where_franka_says():
    kinematics = fr3.Kinematics()
    assert kinematics.forward(fr3.READY) == pytest.approx([0.3069, 0, 0.4869], abs=1e-4)
    assert kinematics.inverse(np.array([1.2, 0, 0.3]), fr3.READY) is None


def test_the_start_and_the_placement_have_the_designs_sizes(env):
    data, places = env.task.scene.data, []
    for seed in range(300):
        env.task.reset(np.random.default_rng(seed))
        places.append([data.body(name).xpos.copy() for name in ("cup", "distractor")])
    places = np.array(places)
    assert places.min((0, 1)) == pytest.approx([0.05, -0.25, 0.752], abs=0.005)
    assert places.max((0, 1)) == pytest.approx([0.38, 0.25, 0.752], abs=0.005)
    assert 0.17 <= np.linalg.norm(places[:, 0] - places[:, 1], axis=1).min() < 0.18
    assert env.task.scene.tool == pytest.approx([0.22, 0, 1.112], abs=1e-3)
    assert data.site(fr3.TOOL).xmat == pytest.approx(np.diag([1, -1, -1]).ravel(), abs=1e-3)
    assert env.task.scene.gap == pytest.approx(0.08)


def test_a_step_is_3_cm_at_most_and_stays_in_the_workspace(env):
    start = env.task.scene.tool
    env.step(np.array([9, -1, 0.5, 1]))
    assert env.task.scene.tool - start == pytest.approx([0.03, -0.03, 0.015], abs=1.5e-3)
    for corner in ([-1, 1, 1], [-1, -1, 1], [-1, -1, -1]):
        for _ in range(24):
            assert not env.step(np.array([*corner, 1]))[2]
        workspace = env.task.action_spec.workspace
        expected = np.where(np.array(corner) > 0, workspace.high, workspace.low)
        assert env.task.scene.tool - fr3.BASE == pytest.approx(expected, abs=2e-3)


def test_a_step_out_of_reach_ends_the_episode(env):
    steps = (env.step(np.ones(4))[1:3] for _ in range(20))
    assert (-0.05, True) in steps


def test_the_reward_rises_and_success_does_not_end_the_episode(env):
    info, rewards = lift(env)
    assert info["success"]
    assert np.diff(rewards).min() > -0.02
    assert rewards[0] < 0.5 < 1.9 < rewards[-1]
    for _ in range(4):
        *_, info = env.step(np.array([0, 0, 0, 1]))
    assert env.task.lifted < 0.05
    assert info["success"]


def test_the_cup_is_held_by_friction_alone(env):
    env.task.scene.model.geom_friction[:] = 1e-3
    _, info = env.reset(seed=0)
    for _ in range(20):
        *_, info = env.step(info["expert"])
        assert not info["success"]


def test_shut_fingers_pressing_on_the_rim_do_not_hold_the_cup(env):
    for _ in range(16):
        offset = env.task.grip_point + np.array([0, 0, 0.026]) - env.task.scene.tool
        _, reward, *_ = env.step(np.array([*offset / 0.03, -1]))
        assert reward < 1
    touching = env.task.scene.model.geom_bodyid[env.task.scene.data.contact.geom]
    assert all(finger in touching for finger in env.task.scene._fingers)


def test_episodes_are_cut_at_150_steps(env):
    ends = [env.step(np.array([0, 0, 0, 1]))[2:4] for _ in range(150)]
    assert ends == [(False, False)] * 149 + [(False, True)]


def test_diverged_physics_ends_the_episode_on_the_last_picture(env):
    pictures, _ = env.reset(seed=1)
    env.task.scene.data.qvel[-1] = 1e15
    after, reward, terminated, _, _ = env.step(np.array([0, 0, 0, 1]))
    assert (reward, terminated) == (-0.05, True)
    assert np.array_equal(after, pictures)
    assert lift(env)[0]["success"]


def test_both_cameras_show_the_orange_cup_where_its_projection_says(env):
    for seed in range(5):
        pictures, _ = env.reset(seed=seed)
        assert not np.array_equal(*pictures)
        centre = env.task.scene.data.body("cup").xpos + np.array([[0, 0, 0.053]])
        for picture, camera in zip(pictures.astype(int), env.cameras, strict=True):
            rows, columns = np.nonzero(picture[..., 0] > 1.8 * picture[..., 1] + 10)
            expected = (camera.view.project(centre)[0] + 1) * 48 - 0.5
            assert [columns.mean(), rows.mean()] == pytest.approx(expected, abs=2.5)


def test_rows_hold_the_action_that_led_to_them_whatever_the_number_of_simulators():
    def episodes(count):
        with vector_env(EnvSpec(image_size=16, steps_after_success=0), count) as envs:
            steps = roll_out(envs, demonstrate, Split.DEMO, 3, range(4))
            return {number: episode for finished in steps for number, episode in finished}

    one, three = episodes(1), episodes(3)
    assert sorted(one) == sorted(three) == [0, 1, 2, 3]
    for number, episode in one.items():
        np.testing.assert_equal(episode, three[number])
        assert not episode["action"][0].any()
        assert np.array_equal(episode["action"][1:], episode["expert"][:-1])
        assert episode["success"].tolist() == [False] * (len(episode["success"]) - 1) + [True]


def test_an_error_in_a_simulator_keeps_its_kind_and_says_where_it_arose(recwarn):
    def play_on():
        with vector_env(EnvSpec(image_size=16), 1) as envs:
            envs.reset(seed=0)
            envs.step(np.full((1, 4), np.nan))

    with pytest.raises(InputError, match="4 finite values") as caught:
        play_on()
    assert "in require_values" in caught.value.__notes__[0]
    assert not [warning for warning in recwarn if "Worker" in str(warning.message)]


def test_a_simulator_that_is_killed_is_an_error_that_says_so():
    def play_on():
        with vector_env(EnvSpec(image_size=16), 1) as envs:
            envs.processes[0].kill()
            envs.reset(seed=0)

    with pytest.raises(RunError, match="ended with status -9"):
        play_on()
