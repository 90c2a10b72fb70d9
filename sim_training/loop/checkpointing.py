"""Keeps a run's state on disk: restores it, saves it when it is time, and stops when asked."""

import time

from mvmwm_core.learning.learner import Learner
from sim_training.distributed import DistributedContext
from sim_training.loop.stopping import StopRequest
from sim_training.storage.checkpoints import Checkpoints, Progress
from sim_training.storage.metrics import MetricsLog
from sim_training.storage.resuming import is_finished, resume_from
from sim_training.storage.run import Run
from sim_training.storage.warm_start import WarmStart


class CheckpointManager:
    progress: Progress
    metrics: MetricsLog

    def __init__(
        self, run: Run, ranks: DistributedContext, every_seconds: float, stop: StopRequest
    ) -> None:
        self._run, self.ranks, self._every, self._stop = run, ranks, every_seconds, stop
        self._checkpoints = Checkpoints(run.folder / "checkpoints")

    @property
    def is_finished(self) -> bool:
        return is_finished(self._run, self._checkpoints)

    def restore(self, learner: Learner, start: WarmStart) -> None:
        """Give the learner its last checkpoint, or else any warm start, and open the metrics."""
        self._learner, self.progress, is_main = learner, Progress(), self.ranks.is_main
        if checkpoint := resume_from(self._run, self._checkpoints):
            tensors, self.progress = checkpoint
            learner.load_state_dict(tensors)
        elif name := self._run.config.init_from:
            start = start if start.name == name else WarmStart(name)
            learner.agent.load_weights(start.weights, start.name)
        if is_main:
            self._checkpoints.begin()
        self._saved_at = time.monotonic()
        keep_bytes = None if self.progress.exported else self.progress.metrics_bytes
        self.metrics = MetricsLog(self._run, keep_bytes, self.seconds, writes=is_main)

    def seconds(self) -> float:
        """Return how long the run has taken, without the time that it was stopped."""
        return self.progress.seconds + time.monotonic() - self._saved_at

    def maybe_checkpoint(self) -> None:
        """Call this between pieces of work, where the state is whole. All ranks stop together."""
        stopping = self.ranks.any(bool(self._stop.requested))
        if self.ranks.is_main and (stopping or time.monotonic() - self._saved_at >= self._every):
            self.save()
        if stopping:
            self.ranks.barrier()
            self._stop.leave()

    def save(self) -> None:
        self.progress.seconds, self._saved_at = self.seconds(), time.monotonic()
        self.progress.metrics_bytes = self.metrics.sync()
        self._checkpoints.save(self._learner.state_dict(), self.progress)
