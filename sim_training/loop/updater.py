"""One update of the autoencoder or of the rest: its batch, its retries and its reports."""

import logging
from collections import defaultdict
from typing import Literal

import torch
from safetensors.torch import save

from mvmwm_core.errors import RunError
from mvmwm_core.files import write_whole
from mvmwm_core.learning.batch import Batch, Metrics
from mvmwm_core.learning.learner import Learner, NonFiniteError
from mvmwm_core.learning.representation import reconstruct
from mvmwm_core.models.autoencoder import Autoencoder
from mvmwm_core.video import tile
from sim_training.loop.batches import Batches
from sim_training.loop.team import Team
from sim_training.storage.metrics import MetricsLog
from sim_training.storage.run import Run

Part = Literal["autoencoder", "world_model"]

_LOG_UPDATES = 50
_PICTURE_UPDATES = 1000
_MAX_SKIPPED = 10
_log = logging.getLogger(__name__)


class Updater:
    def __init__(
        self, run: Run, team: Team, learner: Learner, batches: Batches, metrics: MetricsLog
    ) -> None:
        self._run, self._team, self._learner = run, team, learner
        self._batches, self._metrics = batches, metrics
        self._losses: dict[Part, list[Metrics]] = defaultdict(list)

    def count(self, part: Part) -> int:
        optimiser = self._learner.optimisers.get(part)  # Not every method has an autoencoder.
        return int(optimiser.updates) if optimiser else 0

    def update(self, part: Part, pretraining: bool) -> None:
        for _ in range(_MAX_SKIPPED):
            try:
                if part == "autoencoder":
                    batch = self._batches.clips()
                    self._losses[part].append(self._learner.update_representation(batch))
                else:
                    batch = self._batches.sequences(pretraining)
                    self._losses[part].append(self._learner.update_control(batch))
                self._report(part, batch)
                return
            except NonFiniteError as error:
                _log.warning("skipped an update: %s", error)
                self._batches.forget()
        path = self._run.folder / f"non_finite_batch-{self._team.rank}.safetensors"
        write_whole(path, save({key: value.contiguous() for key, value in batch.items()}))
        raise RunError(
            f"{_MAX_SKIPPED} updates in a row were not finite; the last batch is in {path}, "
            "and the last checkpoint stays as it is"
        )

    def _report(self, part: Part, batch: Batch) -> None:
        config, updates, losses = self._run.record.config, self.count(part), self._losses[part]
        schedule = config.schedule
        phase_ends = {
            "autoencoder": (schedule.autoencoder_updates, schedule.all_autoencoder_updates),
            "world_model": (schedule.control_updates, schedule.all_control_updates),
        }
        last = updates in phase_ends[part]
        if last or updates % _LOG_UPDATES == 0:
            means = {
                key: torch.stack([row[key] for row in losses]).mean().item() for key in losses[0]
            }
            self._metrics.write(part, updates, means)
            losses.clear()
        model, due = self._learner.agent.autoencoder, last or updates % _PICTURE_UPDATES == 0
        if part == "autoencoder" and due and isinstance(model, Autoencoder):
            # A row each of the frames, what is shown of them, and their reconstruction.
            panels = reconstruct(model, config.autoencoder, batch["pictures"][:2])
            picture = tile(panels.flatten(1, 3).cpu().numpy())
            self._metrics.write_picture("reconstruction", updates, picture)
