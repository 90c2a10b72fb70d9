import numpy as np
import pytest

from mvmwm_core.errors import ConfigError
from sim_training.envs.games.env import make_game
from sim_training.envs.spec import EnvSpec


def game_of(task, size, repeat, max_steps=None):
    return make_game(EnvSpec(size, task=task, action_repeat=repeat, max_steps=max_steps))


def run(game, seed, actions):
    frames, rewards = [game.reset(seed=seed)[0]], []
    for action in actions:
        frame, reward, terminal, truncated, _ = game.step(action)
        frames.append(frame)
        rewards.append(reward)
    return np.array(frames), rewards, (terminal, truncated)


def test_a_control_step_is_two_of_dm_controls_and_time_running_out_is_not_terminal():
    with game_of("dmc/cartpole-balance", 16, 250) as game:
        assert run(game, 0, np.zeros((4, 1)))[2] == (False, True)
    actions = np.linspace(-1, 1, 6)[:, None]
    with game_of("dmc/cartpole-balance", 64, 2) as twice:
        frames, rewards, _ = run(twice, 2**70, actions)
    with game_of("dmc/cartpole-balance", 64, 1) as once:
        all_frames, all_rewards, _ = run(once, 2**70, actions.repeat(2, axis=0))
    assert frames.shape == (7, 1, 64, 64, 3)
    assert np.array_equal(frames, all_frames[::2])
    assert rewards == pytest.approx(np.reshape(all_rewards, (6, 2)).sum(1))


def test_atari_takes_one_hot_actions_and_repeats_with_its_seed():
    with game_of("atari/pong", 64, 4, max_steps=30) as game:
        up, down = (np.eye(game.action_size)[[action] * 30] for action in (2, 3))
        first, again, other = (run(game, 5, actions) for actions in (up, up, down))
    assert first[2] == (False, True)
    assert np.array_equal(first[0], again[0])
    assert not np.array_equal(first[0], other[0])


def test_a_game_with_no_no_op_starts():
    with game_of("atari/backgammon", 64, 4) as game:
        assert game.reset(seed=0)[0].any()


@pytest.mark.parametrize(
    ("task", "cause"), [("atari/joust", "one player"), ("dmc/lqr-lqr_2_1", "no action bounds")]
)
def test_what_a_suite_lists_but_can_not_be_played_is_refused(task, cause):
    with pytest.raises(ConfigError, match=cause):
        game_of(task, 64, 2)


@pytest.mark.parametrize(
    ("typed", "meant"), [("dmc/cartpole_balance", "cartpole-balance"), ("atari/Pong", "pong")]
)
def test_an_unknown_game_gets_the_nearest_names(typed, meant):
    with pytest.raises(ConfigError, match=f"the nearest are {meant}"):
        game_of(typed, 64, 2)
