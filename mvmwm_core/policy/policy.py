"""A trained policy: frames in, gripper deltas out."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mvmwm_core.errors import BundleError, InputError
from mvmwm_core.policy.action import Action
from mvmwm_core.policy.bundle import NETWORKS, Bundle
from mvmwm_core.policy.frames import Frame, preprocess
from mvmwm_core.policy.session import Provider, open_session

_Fov = float | Mapping[str, float | None] | None


class RecurrentState(NamedTuple):
    """All that a policy remembers within an episode, each with a batch axis of 1."""

    stoch: NDArray[np.float32]
    deter: NDArray[np.float32]
    action: NDArray[np.float32]
    """The last action, in [-1, 1]."""


class Policy:
    state: RecurrentState | None
    """None at the start of an episode."""

    def __init__(self, bundle: Bundle, threads: int = 1, provider: Provider = "auto") -> None:
        self.manifest = manifest = bundle.manifest
        self._encoder, self._rssm, self._actor, self._surprise = (
            open_session(name, bundle.files[name], threads, provider) for name in NETWORKS
        )
        self.provider: str = self._encoder.get_providers()[0]
        """The execution provider really in use."""
        shape = [1, len(manifest.cameras), manifest.image_size, manifest.image_size, 3]
        if (expected := self._encoder.get_inputs()[0].shape) != shape:
            raise BundleError(
                f"the bundle describes pictures {shape}; its encoder takes {expected}"
            )
        shapes = {node.name: node.shape for node in self._rssm.get_inputs()}
        self._zeros = RecurrentState(
            *(np.zeros(shapes[name], np.float32) for name in RecurrentState._fields)
        )
        # The first run allocates, so it is slow.
        self.reset()
        self.step(dict.fromkeys(manifest.cameras, np.zeros(shape[2:], np.uint8)))
        self.surprise()
        self.reset()

    @classmethod
    def load(cls, name: str | Path, threads: int = 1, provider: Provider = "auto") -> "Policy":
        """A shipped policy by name, or a bundle's folder."""
        return cls(Bundle.load(name), threads, provider)

    def reset(self) -> None:
        """Forget the last episode. The arm should be at `manifest.start` with its gripper open."""
        self.state = None

    def surprise(self) -> float:
        """At the last frame. Above 1 the policy can't see, and its action must not be made."""
        if self.state is None:
            return 0.0
        inputs = {"stoch": self.state.stoch, "deter": self.state.deter, "tokens": self._tokens}
        return float(self._surprise.run(None, inputs)[0].item() / self.manifest.surprise_limit)

    def step(
        self,
        frame: Frame | Mapping[str, Frame],
        executed: Action | None = None,
        fov: _Fov = None,
    ) -> Action:
        """The next action, from a frame taken after the last one finished.

        `frame` is uint8 RGB, H x W x 3, of any size, or a dict of such by camera name. `executed`
        is what the robot did, if that was not the last action. `fov` is the camera's field of view
        across its shorter side, in degrees, or a dict of such. An error leaves the policy's memory
        as it was.
        """
        spec = self.manifest.action
        state = self.state or self._zeros
        if executed is not None:
            state = state._replace(action=spec.encode(executed)[None])
        embedding, tokens = self._encoder.run(None, {"pictures": self._pictures(frame, fov)})
        stoch, deter = self._rssm.run(
            None,
            {**state._asdict(), "embedding": embedding, "is_first": np.array([self.state is None])},
        )
        (values,) = self._actor.run(None, {"stoch": stoch, "deter": deter})
        action = spec.decode(values[0])
        self.state, self._tokens = RecurrentState(stoch, deter, values), tokens
        return action

    def _pictures(self, frame: Frame | Mapping[str, Frame], fov: _Fov) -> Frame:
        manifest = self.manifest
        frames = frame if isinstance(frame, Mapping) else {manifest.cameras[0]: frame}
        if set(frames) != set(manifest.cameras):
            raise InputError(
                f"this policy takes cameras {list(manifest.cameras)}, not {list(frames)}"
            )
        fovs = fov if isinstance(fov, Mapping) else dict.fromkeys(frames, fov)
        if unknown := set(fovs) - set(frames):
            raise InputError(f"fov names {sorted(unknown)}; the cameras are {list(frames)}")
        pictures = [
            preprocess(
                frames[name], manifest.image_size, manifest.trained_fov(name), fovs.get(name)
            )
            for name in manifest.cameras
        ]
        return np.array([pictures])
