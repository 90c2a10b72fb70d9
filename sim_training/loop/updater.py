"""One update of the encoder or of control, with its batch, its retries and its reports."""

import logging
from collections.abc import Callable

import torch
from safetensors.torch import save

from mvmwm_core.errors import RunError
from mvmwm_core.files import write_whole
from mvmwm_core.learning.learner import Learner, NonFiniteError
from mvmwm_core.models.batch import Batch, Metrics
from mvmwm_core.video import tile
from sim_training.loop.batches import Batches
from sim_training.loop.checkpointing import CheckpointManager
from sim_training.storage.run import Run

_LOG_UPDATES = 50
_PICTURE_UPDATES = 1000
_MAX_SKIPPED = 10
_log = logging.getLogger(__name__)


class Updater:
    def __init__(
        self, run: Run, learner: Learner, batches: Batches, checkpoints: CheckpointManager
    ) -> None:
        self._run, self._learner, self._batches = run, learner, batches
        self._checkpoints, self._metrics = checkpoints, checkpoints.metrics
        self._losses: dict[str, list[Metrics]] = {"autoencoder": [], "world_model": []}
        self.encoder_updates = self._count("autoencoder")
        self.control_updates = self._count("world_model")

    def update_encoder(self) -> None:
        clips, losses = self._retry(self._batches.clips, self._learner.update_encoder)
        self.encoder_updates = count = self._count("autoencoder")
        ends_phase = self._ends_phase(count, self._run.config.encoder_updates)
        self._report("autoencoder", count, losses, ends_phase)
        if ends_phase or count % _PICTURE_UPDATES == 0:
            panels = self._learner.agent.encoder.backbone.illustrate(clips["pictures"][:2])
            if panels is not None:
                self._metrics.write_picture("reconstruction", count, tile(panels.cpu().numpy()))
        self._checkpoints.maybe_checkpoint()

    def update_control(self) -> None:
        due = self._run.config.control_updates
        pretraining = self.control_updates < due(0)
        _, losses = self._retry(
            lambda: self._batches.sequences(pretraining), self._learner.update_control
        )
        self.control_updates = count = self._count("world_model")
        self._report("world_model", count, losses, self._ends_phase(count, due))
        self._checkpoints.maybe_checkpoint()

    def _retry(
        self, draw: Callable[[], Batch], update: Callable[[Batch], Metrics]
    ) -> tuple[Batch, Metrics]:
        """Draw batches until one gives an update that is finite."""
        for _ in range(_MAX_SKIPPED):
            try:
                return (batch := draw()), update(batch)
            except NonFiniteError as error:
                _log.warning("skipped an update: %s", error)
                self._batches.forget()
        path = self._run.folder / f"non_finite_batch-{self._checkpoints.ranks.rank}.safetensors"
        write_whole(path, save({key: value.contiguous() for key, value in batch.items()}))
        raise RunError(
            f"{_MAX_SKIPPED} updates in a row were not finite; the last batch is in {path}, "
            "and the last checkpoint stays as it is"
        )

    def _count(self, name: str) -> int:
        optimiser = self._learner.optimisers.get(name)  # Not every method's encoder learns.
        return int(optimiser.updates) if optimiser else 0

    def _ends_phase(self, count: int, due: Callable[[int], int]) -> bool:
        return count in (due(0), due(self._run.config.schedule.steps))

    def _report(self, group: str, count: int, losses: Metrics, ends_phase: bool) -> None:
        (rows := self._losses[group]).append(losses)
        if ends_phase or count % _LOG_UPDATES == 0:
            means = {key: torch.stack([row[key] for row in rows]).mean().item() for key in losses}
            self._metrics.write(group, count, means)
            rows.clear()
