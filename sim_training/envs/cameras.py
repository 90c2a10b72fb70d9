"""A camera through an episode: where it is at each step, and what its sensor does to an image."""

import itertools
from collections.abc import Callable
from typing import Literal, get_args

import cv2
import numpy as np

from mvmwm_core.policy.action import Vector
from mvmwm_core.policy.frames import Frame
from sim_training.envs import patterns
from sim_training.envs.randomisation import Randomisation, orbit_of
from sim_training.envs.setups import MOUNTED
from sim_training.envs.views import View, ViewLevel, camera_path, turned_away

Blinding = Literal["covered", "turned_away"]
BLINDINGS: tuple[Blinding, ...] = get_args(Blinding)

_REFERENCE_HEIGHT = 96
_OUT_OF_VIEW = 2.0


class Camera:
    def __init__(
        self,
        name: str,
        level: ViewLevel,
        randomisation: Randomisation | None,
        rng: np.random.Generator,
        mounted_view: Callable[[str], View],
    ) -> None:
        """The `level` places every camera but the `MOUNTED` ones, which the simulator does."""
        self.name, self.mounted, self.blinded = name, name in MOUNTED, False
        self._mounted_view = mounted_view
        self._path = camera_path(level, orbit_of(randomisation), rng)
        self._view = next(self._path)
        self._cover: Frame | None = None
        self._rng = rng.spawn(1)[0] if randomisation else None
        if randomisation:
            sensor, balance = randomisation.sensor, randomisation.sensor.white_balance
            self._gain = rng.uniform(*sensor.exposure) * rng.uniform(1 - balance, 1 + balance, 3)
            self._blur, self._noise = rng.uniform(0, [sensor.blur, sensor.noise])
            self._quality = int(rng.integers(60, 96)) if rng.random() < sensor.jpeg else None

    @property
    def view(self) -> View:
        return self._mounted_view(self.name) if self.mounted else self._view

    def step(self) -> None:
        """Only a hand-held camera moves."""
        self._view = next(self._path)

    def blind(self, how: Blinding, rng: np.random.Generator) -> None:
        """Blind the camera from now on. A cover is of any colour, and out of focus."""
        self.blinded = True
        if how == "covered":
            cloth = patterns.texture("clouds", rng.random(3) * rng.random(), rng.random(), rng)
            self._cover = np.asarray(cv2.GaussianBlur(cloth, (0, 0), rng.uniform(1, 8)), np.uint8)
        else:
            self._view, self.mounted = turned_away(self.view, rng), False
            self._path = itertools.repeat(self._view)

    def locate(self, points: Vector) -> Vector:
        """Project world points (N, 3) into the image. Those out of view land beyond -1...1."""
        if self._cover is not None:
            return np.full((len(points), 2), _OUT_OF_VIEW)
        return self.view.project(points)

    def add_sensor_noise(self, image: Frame) -> Frame:
        """Apply any cover, and a random scene's exposure, blur, noise and compression."""
        if self._cover is not None:
            image = np.asarray(cv2.resize(self._cover, image.shape[1::-1]), np.uint8)
        if self._rng is None:
            return image
        sigma = max(self._blur * len(image) / _REFERENCE_HEIGHT, 0.01)
        light = cv2.transform(image.astype(np.float32), np.diag(self._gain))
        noise = self._noise * self._rng.standard_normal(image.shape, np.float32)
        image = (cv2.GaussianBlur(light, (0, 0), sigma) + noise).clip(0, 255).astype(np.uint8)
        if self._quality is None:
            return image
        data = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, self._quality])
        return np.asarray(cv2.imdecode(data[1], cv2.IMREAD_COLOR_RGB), np.uint8)
