"""RLBench environments, each in a process that is started again if it hangs or crashes."""

import functools
import logging
import multiprocessing
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from mvmwm_core.errors import MvmwmError, RunError
from sim_training.envs.env import Images, Info, gym_spaces
from sim_training.envs.rlbench.demos import Demo
from sim_training.envs.rlbench.install import HEADLESS, require_rlbench
from sim_training.envs.rlbench.worker import serve
from sim_training.envs.signals import deaf_children, first_interrupt_put_off
from sim_training.envs.spec import EnvSpec
from sim_training.envs.split_step import SplitStep

_SLOW = 5
"""The first answer of a process, and a demo, may take this many times as long."""
_MAX_FAILURES = 4
_log = logging.getLogger(__name__)


class Remote(gymnasium.Env[Images, Any]):
    """A step that loses its simulator cuts the episode short, on the last observation."""

    _asked: bool

    def __init__(self, spec: EnvSpec) -> None:
        assert spec.action, "RLBench's tasks have no action bounds of their own"
        self._spec, self._failures = spec, 0
        self.observation_space, self.action_space = gym_spaces(spec, spec.action)
        self._launch()

    def ask(self, request: str, argument: Any) -> None:
        """Let it begin on what the next call will wait for."""
        if not self._asked:
            self._asked = True
            try:
                self._pipe.send((request, argument))
            except OSError:
                _log.debug("the simulator has ended; its answer will tell why")

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Images, Info]:
        while (answer := self._answer("reset", seed)) is None:
            pass
        self._last: tuple[Images, Info] = answer
        return self._last

    def step(self, action: Any) -> tuple[Images, float, bool, bool, Info]:
        if (answer := self._answer("step", action)) is None:
            images, info = self._last
            return images, info["reward"], False, True, info | {"action": action}
        self._last, self._failures = (answer[0], answer[-1]), 0
        return answer

    def record(self, seed: int) -> Demo:
        while (demo := self._answer("record", seed)) is None:
            pass
        self._failures = 0
        return demo

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _launch(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(theirs, self._spec), daemon=True)
        with first_interrupt_put_off(), deaf_children():
            self._process.start()
        theirs.close()
        self._asked, self._fresh = False, True

    def _answer(self, request: str, argument: Any) -> Any:
        """Wait for the answer. It is None if the simulator was lost, and has been replaced."""
        self.ask(request, argument)
        seconds = self._spec.timeout * (_SLOW if self._fresh or request == "record" else 1)
        self._asked = self._fresh = False
        try:
            arrived = self._pipe.poll(seconds)
            answer = self._pipe.recv() if arrived else TimeoutError(f"no answer in {seconds:g} s")
        except (EOFError, OSError):
            self._process.join(1)
            answer = ChildProcessError(f"it ended with status {self._process.exitcode}")
        if isinstance(answer, MvmwmError):
            raise answer
        if not isinstance(answer, Exception):
            return answer
        self.close()
        self._failures += 1
        if self._failures == _MAX_FAILURES:
            raise RunError(
                f"CoppeliaSim failed {_MAX_FAILURES} times in a row: {answer}. {HEADLESS}"
            )
        _log.warning("restarting a simulator, lost in a %s: %s", request, answer)
        self._launch()
        return None


class Simulators(SplitStep):
    """Asks all before it waits for any, so they work at once."""

    envs: list[Remote]  # type: ignore[assignment]

    def __init__(self, spec: EnvSpec, count: int) -> None:
        require_rlbench()
        super().__init__([functools.partial(Remote, spec)] * count)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        """`seed` has one for each."""
        for number in np.flatnonzero((options or {}).get("reset_mask", [True] * self.num_envs)):
            self.envs[number].ask("reset", seed[number])
        return super().reset(seed=seed, options=options)

    def step_async(self, actions: Any) -> None:
        super().step_async(actions)
        for env, action in zip(self.envs, actions, strict=True):
            env.ask("step", action)

    def record(self, seeds: Sequence[int]) -> list[Demo]:
        """Record a demo for each seed, of which there are at most as many as simulators."""
        pairs = list(zip(self.envs, seeds, strict=False))
        for env, seed in pairs:
            env.ask("record", seed)
        return [env.record(seed) for env, seed in pairs]
