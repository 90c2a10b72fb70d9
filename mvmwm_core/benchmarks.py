"""The policy's step, on one thread."""

import numpy as np

from mvmwm_core.bench import Figures, median_ms
from mvmwm_core.policy.policy import Policy


def step_ms(policy: Policy, height: int = 96, width: int = 96) -> float:
    frame = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    return median_ms(lambda: policy.step(frame))


def policy() -> Figures:
    shipped = Policy.load("pick_cup", provider="cpu")
    yield "policy_ms", step_ms(shipped)
    yield "policy_640x480_ms", step_ms(shipped, 480, 640)
