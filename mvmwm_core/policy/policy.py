"""A trained policy: frames in, gripper deltas out."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mvmwm_core.errors import BundleError, InputError
from mvmwm_core.policy.action import Action, require_values
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.frames import Crop, Frame, crop_of
from mvmwm_core.policy.keypoints import Keypoints, keypoint_names, read_keypoints
from mvmwm_core.policy.manifest import NETWORKS, Manifest, giving_deltas, networks_of
from mvmwm_core.policy.poses import Pose
from mvmwm_core.policy.session import Provider, open_session

_Fov = float | Mapping[str, float | None] | None
_Values = NDArray[np.float32]


class RecurrentState(NamedTuple):
    """This is all that a policy remembers within an episode, each part with a batch axis of 1."""

    stoch: NDArray[np.float32]
    deter: NDArray[np.float32]
    action: NDArray[np.float32]
    """This is the last action, in [-1, 1]."""


class Policy:
    state: RecurrentState | None
    """This is None at the start of an episode."""

    def __init__(self, bundle: Bundle, threads: int = 1, provider: Provider = "auto") -> None:
        self.manifest = manifest = bundle.manifest
        sessions = {
            name: open_session(name, bundle.files[name], threads, provider)
            for name in networks_of(manifest)
        }
        self._encoder, self._rssm, self._actor = (sessions[name] for name in NETWORKS[:-1])
        self._surprise = sessions.get(NETWORKS[-1])
        self.provider: str = self._encoder.get_providers()[0]
        """This execution provider is the one really in use."""
        shape = [1, len(manifest.cameras), manifest.image_size, manifest.image_size, 3]
        self._inputs = {node.name: node.shape for node in self._encoder.get_inputs()}
        if (expected := self._inputs["pictures"]) != shape:
            raise BundleError(
                f"the bundle describes pictures {shape}; its encoder takes {expected}"
            )
        shapes = {node.name: node.shape for node in self._rssm.get_inputs()}
        self._zeros = RecurrentState(
            *(np.zeros(shapes[name], np.float32) for name in RecurrentState._fields)
        )
        # Without a decoder, `tokens` is the embedding, and the summary stays inside the encoder.
        summarises = len(self._encoder.get_outputs()[1].shape) == 3
        self._keypoints = keypoint_names(bundle) if summarises else ()
        self.keypoint_names = tuple(dict.fromkeys(self._keypoints))
        """These are the keys of `keypoints`. A policy that does not act on any has none."""
        self._whole = [Crop(0, 0, manifest.image_size)] * len(manifest.cameras)
        # The first run allocates, so it is slow.
        self.reset()
        pose = self._inputs.get("proprioception")
        self.act(np.zeros(shape[1:], np.uint8), None, pose and np.zeros(pose[1:], np.float32))
        self.surprise()
        self.reset()

    @classmethod
    def load(cls, name: str | Path, threads: int = 1, provider: Provider = "auto") -> "Policy":
        """Load a shipped policy by name, or a bundle's folder."""
        return cls(Bundle.load(name), threads, provider)

    def reset(self) -> None:
        """Forget the last episode. The arm should be at `manifest.start` with its gripper open."""
        self.state = None

    def surprise(self) -> float:
        """Score the last frame. Above 1 the policy can't see, and its action must not be made."""
        if self.state is None or not (self._surprise and isinstance(self.manifest, Manifest)):
            return 0.0
        inputs = {"stoch": self.state.stoch, "deter": self.state.deter, "tokens": self._tokens}
        return float(self._surprise.run(None, inputs)[0].item() / self.manifest.surprise_limit)

    def keypoints(self, camera: str | None = None) -> Keypoints:
        """Return the points that the last action came from: by name, (x, y) in the frame's pixels
        as it was given, or None where not seen. `tool` is the point between the fingertips.

        (0, 0) is the middle of the top left pixel. `camera` is by default the first. Before an
        episode's first step nothing is seen, and a policy without keypoints gives an empty dict.
        """
        cameras = self.manifest.cameras
        if camera is not None and camera not in cameras:
            raise InputError(f"this policy has cameras {list(cameras)}, not {camera!r}")
        if self.state is None or not self._keypoints:
            return dict.fromkeys(self.keypoint_names)
        view = 0 if camera is None else cameras.index(camera)
        return read_keypoints(self._keypoints, self._tokens[0, view], self._crops[view])

    def step(
        self,
        frame: Frame | Mapping[str, Frame],
        executed: Action | None = None,
        fov: _Fov = None,
        pose: Pose | None = None,
    ) -> Action:
        """Return the next action, from a frame taken after the last one finished.

        `frame` is uint8 RGB, H x W x 3, of any size, or a dict of such by camera name. `executed`
        is what the robot did, if that was not the last action. `fov` is the camera's field of view
        across its shorter side, in degrees, or a dict of such. `pose` is for a policy trained with
        proprioception. An error leaves the policy's memory as it was.
        """
        manifest = giving_deltas(self.manifest)
        pictures, crops = _crop(manifest, frame, fov)
        values = self.act(
            pictures,
            None if executed is None else manifest.action.encode(executed),
            None if pose is None else pose.proprioception,
        )
        self._crops = crops
        return manifest.action.decode(values)

    def act(
        self,
        pictures: Frame,
        executed: _Values | None = None,
        proprioception: _Values | None = None,
    ) -> _Values:
        """Do a `step` in the networks' terms, for any kind of action: pictures (cameras, S, S, 3)
        at the trained size, and actions in [-1, 1] or one-hot."""
        inputs: dict[str, NDArray[Any]] = {"pictures": pictures[None]}
        if proprioception is not None:
            inputs["proprioception"] = proprioception[None].astype(np.float32)
        if (given := {name: list(value.shape) for name, value in inputs.items()}) != self._inputs:
            raise InputError(f"this policy takes {self._inputs}, not {given}")
        state, size = self.state or self._zeros, self._zeros.action.size
        if pictures.dtype != np.uint8:
            raise InputError(f"pictures are uint8, not {pictures.dtype}")
        if executed is not None:
            require_values(executed, size)
            state = state._replace(action=executed[None].astype(np.float32))
        embedding, tokens = self._encoder.run(None, inputs)
        stoch, deter = self._rssm.run(
            None,
            {**state._asdict(), "embedding": embedding, "is_first": np.array([self.state is None])},
        )
        (values,) = self._actor.run(None, {"stoch": stoch, "deter": deter})
        require_values(values[0], size)
        self.state, self._tokens = RecurrentState(stoch, deter, values), tokens
        self._crops = self._whole
        return np.array(values[0])


def _crop(
    manifest: Manifest, frame: Frame | Mapping[str, Frame], fov: _Fov
) -> tuple[Frame, list[Crop]]:
    frames = frame if isinstance(frame, Mapping) else {manifest.cameras[0]: frame}
    if set(frames) != set(manifest.cameras):
        raise InputError(f"this policy takes cameras {list(manifest.cameras)}, not {list(frames)}")
    fovs = fov if isinstance(fov, Mapping) else dict.fromkeys(frames, fov)
    if unknown := set(fovs) - set(frames):
        raise InputError(f"fov names {sorted(unknown)}; the cameras are {list(frames)}")
    crops = {n: crop_of(frames[n], manifest.trained_fov(n), fovs.get(n)) for n in manifest.cameras}
    pictures = [crop.cut(frames[name], manifest.image_size) for name, crop in crops.items()]
    return np.array(pictures), list(crops.values())
