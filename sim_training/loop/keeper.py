"""Keeps a run's state on disk: restores it, saves it when it is time, and stops when asked."""

import time

from mvmwm_core.learning.learner import Learner
from sim_training.loop.stopping import StopRequest
from sim_training.loop.team import Team
from sim_training.storage.checkpoints import Checkpoints, Progress, give_weights
from sim_training.storage.metrics import MetricsLog
from sim_training.storage.resuming import is_finished, resume_from
from sim_training.storage.run import Run
from sim_training.storage.starts import start_weights


class Keeper:
    def __init__(
        self, run: Run, team: Team, learner: Learner, every_seconds: float, stop: StopRequest
    ) -> None:
        self.team, self._learner, self._every, self._stop = team, learner, every_seconds, stop
        self._checkpoints = Checkpoints(run.folder / "checkpoints")
        self.progress = Progress()
        self.finished = is_finished(run, self._checkpoints)
        """Then nothing is restored, and nothing may be saved."""
        if not self.finished:
            self._restore(run)
        self._saved_at = time.monotonic()
        keep_bytes = None if self.progress.exported else self.progress.metrics_bytes
        self.metrics = MetricsLog(run, keep_bytes, self.seconds, team.leads and not self.finished)

    def _restore(self, run: Run) -> None:
        if checkpoint := resume_from(run, self._checkpoints):
            tensors, self.progress = checkpoint
            self._learner.load_state_dict(tensors)
        elif start := run.record.config.init_from:
            give_weights(self._learner.agent, start_weights(start), start)
        if self.team.leads:
            self._checkpoints.begin()

    def seconds(self) -> float:
        """Of the whole run, without the time it was stopped."""
        return self.progress.seconds + time.monotonic() - self._saved_at

    def pause(self) -> None:
        """Between pieces of work, where the state is whole. All ranks stop at the same one."""
        stopping = self.team.any(bool(self._stop.requested))
        if self.team.leads and (stopping or time.monotonic() - self._saved_at >= self._every):
            self.save()
        if stopping:
            self.team.wait()
            self._stop.leave()

    def save(self) -> None:
        self.progress.seconds, self._saved_at = self.seconds(), time.monotonic()
        self.progress.metrics_bytes = self.metrics.sync()
        self._checkpoints.save(self._learner.state_dict(), self.progress)
