"""How badly the world model's state explains what the camera shows.

While the policy can see, a picture's embedding is near a linear function of the state. The
surprise is its squared Mahalanobis distance from there, in units of the limit found at export.
"""

import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

_RIDGE = 1e-2
_FLOOR = 0.1
"""The least variance of any direction, as a part of the mean. A real camera differs a little from
a simulated one in every direction, even in those where the simulated one never varies."""


@dataclass(frozen=True)
class Surprise:
    weights: Floats
    """(F + E + 1, E): from a state's features, an embedding and 1, to whitened errors."""

    def __call__(self, features: Floats, embeddings: Floats) -> Floats:
        """(N, F) and (N, E) to (N,)."""
        errors = np.hstack([features, embeddings]) @ self.weights[:-1] + self.weights[-1]
        return np.asarray(np.square(errors).sum(-1))

    @classmethod
    def fit(cls, features: Floats, embeddings: Floats) -> "Surprise":
        x, y = (np.asarray(part - part.mean(0), float) for part in (features, embeddings))
        slopes = np.linalg.solve(x.T @ x / len(x) + _RIDGE * np.eye(x.shape[1]), x.T @ y / len(x))
        variances, axes = np.linalg.eigh(np.cov((y - x @ slopes).T))
        whiten = axes / np.sqrt(variances + _FLOOR * variances.mean())
        offset = features.mean(0) @ slopes - embeddings.mean(0)
        return cls(np.vstack([-slopes, np.eye(y.shape[1]), offset]) @ whiten)

    def limited(self, limit: float) -> "Surprise":
        """What was `limit` becomes 1."""
        return Surprise(self.weights / np.sqrt(limit))

    def encode(self) -> bytes:
        np.save(file := io.BytesIO(), self.weights.astype(np.float32))
        return file.getvalue()

    @classmethod
    def decode(cls, data: bytes) -> "Surprise":
        return cls(np.load(io.BytesIO(data)))
