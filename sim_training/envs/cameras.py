"""A camera through an episode: where it is at each step, and what its sensor does to a picture."""

import cv2
import numpy as np

from mvmwm_core.policy.frames import Frame
from sim_training.envs.views import Orbit, ViewLevel, camera_path
from sim_training.envs.worlds import World

_REFERENCE_HEIGHT = 96


class Camera:
    def __init__(self, level: ViewLevel, world: World | None, rng: np.random.Generator) -> None:
        self._path = camera_path(level, world.camera if world else Orbit(), rng)
        self.view = next(self._path)
        self._rng = rng.spawn(1)[0] if world else None
        if world:
            sensor, balance = world.sensor, world.sensor.white_balance
            self._gain = rng.uniform(*sensor.exposure) * rng.uniform(1 - balance, 1 + balance, 3)
            self._blur, self._noise = rng.uniform(0, [sensor.blur, sensor.noise])
            self._quality = int(rng.integers(60, 96)) if rng.random() < sensor.jpeg else None

    def step(self) -> None:
        """Only a hand-held camera moves."""
        self.view = next(self._path)

    def develop(self, picture: Frame) -> Frame:
        if self._rng is None:
            return picture
        sigma = max(self._blur * len(picture) / _REFERENCE_HEIGHT, 0.01)
        light = cv2.transform(picture.astype(np.float32), np.diag(self._gain))
        noise = self._noise * self._rng.standard_normal(picture.shape, np.float32)
        picture = (cv2.GaussianBlur(light, (0, 0), sigma) + noise).clip(0, 255).astype(np.uint8)
        if self._quality is None:
            return picture
        data = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, self._quality])
        return np.asarray(cv2.imdecode(data[1], cv2.IMREAD_COLOR_RGB), np.uint8)
