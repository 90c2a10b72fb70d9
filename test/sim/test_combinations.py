"""Every combination that exists learns, and the others are refused.

`make test` makes a few updates of each, and takes a few of them through the whole command.
`make test-long` takes them all through it.
"""

import copy
import functools
import itertools
import json
import shlex
from contextlib import closing, suppress
from typing import get_args

import numpy as np
import pytest

from mvmwm_core import Policy
from mvmwm_core.config import LearnerName
from mvmwm_core.errors import BundleError, ConfigError
from mvmwm_core.learning.learner import Learner
from mvmwm_core.methods import METHODS
from mvmwm_core.models.agent import Agent
from mvmwm_core.policy.manifest import drivable
from sim_training.cli.train_flags import parse_train
from sim_training.commands import compare, evaluate, train
from sim_training.distributed import DistributedContext
from sim_training.envs.games.env import make_game
from sim_training.envs.parallel import spaces_of
from sim_training.envs.registry import make_env
from sim_training.envs.setups import Setup
from sim_training.envs.spec import EnvSpec
from sim_training.loop.batches import Batches
from sim_training.settings.checks import require_consistent
from sim_training.settings.config import Preset, Simulator
from sim_training.settings.resolve import default_config
from sim_training.storage.replay import Replay

TASKS = {"mujoco": "pick_cup", "dmc": "dmc/cartpole-balance", "atari": "atari/pong"}
ABLATIONS = [
    "--autoencoder.no-view-masking",
    "--autoencoder.clip-length 1",
    "--autoencoder.mask-ratio 0.5",
    "--schedule.steps-per-update 8",
    "--autoencoder.patch-size 8",
    "--env.proprioception",
    "--autoencoder.fine-tune 1",
    "--demos.no-clone",
    "--cameras front wrist left_shoulder",
    "--augment.copies",
    "--world-model.objective infonce",
    "--world-model.objective triplet",
]


def existing(presets):
    """The config of every combination that is not refused."""
    choices = get_args(Setup), get_args(Simulator), METHODS, get_args(LearnerName)
    for preset, setup, sim, method, learner in itertools.product(presets, *choices):
        with suppress(ConfigError):
            chosen = {"preset": preset, "setup": setup, "sim": sim, "method": method}
            chosen |= {"learner": learner, "task": TASKS.get(sim, "pick_cup")}
            yield default_config(chosen, "test", inherit=lambda _: {})


COMMANDS = ABLATIONS + [
    f"--task {TASKS[c.sim]} --setup {c.setup} --method {c.method} --learner {c.learner}"
    for c in existing(["debug"])
    if c.sim in TASKS
]


@pytest.fixture
def arguments(request, tmp_path):
    def arguments(flags):
        words = ["--preset", "debug", "--out", str(tmp_path / "run"), *shlex.split(flags)]
        for method in {"mae", "clip"} & set(words):
            words += ["--frozen.name", str(request.getfixturevalue("frozen_models")[method])]
        return words

    return arguments


@functools.cache
def an_episode(task, cameras):
    game = "/" in task
    options = {"cameras": cameras, "proprioception": True}
    with (
        make_game(EnvSpec(64, task=task, action_repeat=2))
        if game
        else make_env(task, **options) as env
    ):
        rows, action = [], np.eye(*env.action_space.shape, dtype="f")[0]
        env.reset(seed=0)
        for _ in range(8):
            pictures, reward, terminal, _, info = env.step(action)
            own = {"action": action, "reward": np.float32(reward), "terminal": terminal}
            rows.append(info | own | {"pictures": pictures})
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def test_every_combination_has_a_consistent_config():
    configs = list(existing(get_args(Preset)))
    for config in configs:
        require_consistent(config, None)
    on_the_arm = 2 * 3 * 5 * (9 + 5) + 3 * 3 * 5  # The three keypoint presets need an encoder.
    assert len(configs) == on_the_arm + 2 * 4 * 4


@pytest.mark.parametrize("flags", COMMANDS)
def test_each_learns(arguments, flags, tmp_path):
    config = parse_train(arguments(flags)).config
    episode = dict(an_episode(config.task, len(config.all_cameras)))
    if not config.env.proprioception:
        episode.pop("proprioception", None)
    replay, agent = (
        Replay(tmp_path, DistributedContext()),
        Agent(config, spaces_of(config.env_spec())),
    )
    replay.add("demo", 0, episode)
    learner, before = Learner(agent, 1, 1, "float32"), copy.deepcopy(agent.state_dict())
    with closing(Batches(config, replay, learner, np.random.default_rng(0))) as batches:
        if config.encoder_learns:
            learner.update_encoder(batches.clips())
        learner.update_control(batch := batches.sequences(False))
    clones = config.demos.clone and config.batch.expert_sequences > 0
    assert batch["has_expert"].any() == (clones or config.learner == "bc")
    learned = [name for name, value in agent.state_dict().items() if not value.equal(before[name])]
    parts = ["world_model.encoder", "actor"] + ["encoder"] * config.encoder_learns
    assert [part for part in parts if any(name.startswith(part) for name in learned)] == parts


@pytest.mark.long
@pytest.mark.parametrize("flags", COMMANDS)
def test_each_trains_and_exports(arguments, flags, tmp_path):
    assert train(arguments(flags)) == 0
    assert Policy.load(tmp_path / "run" / "policy").state is None


@pytest.mark.long
@pytest.mark.parametrize("flags", ["--learner bc", "--method vcd --env.proprioception"])
def test_rlbench_takes_key_poses_and_proprioception(arguments, flags, fake_coppeliasim):
    assert train(arguments(f"--sim rlbench --env.count 1 {flags}")) == 0


@pytest.mark.parametrize(
    ("flags", "figure", "refusal"),
    [
        ("--learner bc --method clip --env.proprioception", "success_rate", "key poses"),
        pytest.param(
            "--task atari/pong --method vcd --schedule.steps 0",
            "mean_return",
            "plays atari/pong",
            marks=pytest.mark.long,
        ),
    ],
)
def test_a_policy_that_no_arm_may_run_is_still_trained_evaluated_and_compared(
    arguments, flags, figure, refusal, tmp_path, capsys
):
    run = tmp_path / "run"
    assert train(arguments(flags)) == 0
    assert evaluate([str(run / "policy"), "--episodes", "1", "--json"]) == 0
    assert figure in json.loads(capsys.readouterr().out)
    assert compare([str(run), "--out", str(tmp_path / "curves.png"), "--json"]) == 0
    assert figure in json.loads(capsys.readouterr().out).popitem()[1]
    policy = Policy.load(run / "policy")
    for use in (lambda: drivable(policy.manifest), lambda: policy.step(np.zeros((9, 9, 3), "u1"))):
        with pytest.raises(BundleError, match=refusal):
            use()


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--task atari/pong --learner bc", "clones demos, and atari has none"),
        ("--task dmc/walker-walk --method mvmwm", "choose from dreamer, vcd"),
        ("--task dmc/walker-walk --setup multi_view", "dmc has one"),
        ("--task dmc/walker-walk --sim rlbench", "does not run in --sim rlbench"),
        ("--task dmc/walker-walk --views wide", "views would have no effect"),
        ("--task dmc/walker-walk --scene random", "scene would have no effect: only --sim mujoco"),
        ("--sim atari", "pick_cup does not run in --sim atari"),
        ("--learner bc --method vcd", "trains none"),
        ("--learner bc --schedule.steps 9", "only clones"),
        ("--method tcn --cameras random", "two cameras or more"),
        (
            "--method tcn --autoencoder.mask-ratio 0.5",
            "tcn has no setting .*; it is for mvmwm, mwm$",
        ),
        ("--method vcd --preset robust", "keypoints, and vcd has none"),
        ("--method dreamer --autoencoder.depth 2", "dreamer has no setting autoencoder.depth"),
        ("--method dreamer --schedule.autoencoder-updates 2", "dreamer trains no encoder"),
        ("--method mae --autoencoder.batch 3", "mae trains no encoder"),
        ("--method mvmvm", "no method 'mvmvm'; choose from mvmwm, mwm"),
        ("--env.plain 0.5", "every episode is in the plain scene"),
        ("--env.timeout 5", "it is for --sim rlbench"),
        ("--method dreamer --env.image-size 32", "48, 56, 64"),
        ("--method vcd --batch.sequences 1", "negatives"),
        ("--setup multi_view --augment.copies", "this run has none"),
        ("--autoencoder.fine-tune 2", "at most its depth"),
        ("--behaviour.distribution tanh_normal", "no density"),
        ("--frozen.name some/model", "it is for mae, clip"),
    ],
)
def test_what_makes_no_sense_is_refused_before_a_run_is_made(arguments, flags, reason, tmp_path):
    with pytest.raises(ConfigError, match=reason):
        train(arguments(flags))
    assert not (tmp_path / "run").exists()
