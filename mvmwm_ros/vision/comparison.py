"""Compares two pictures of one camera: how the camera moved, and what moved in front of it.

Pictures are `SIZE` pixels a side, and are compared in small overlapping blocks. Image positions
and shifts are (x, y) in pixels, right and down. Nothing here is learned, so it works in any room.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from mvmwm_core.policy.frames import Frame

Floats = NDArray[np.floating]
Indices = NDArray[np.intp]

SIZE = 96
REACH = 12
"""The longest shift that is looked for, along each axis."""
_BLOCK, _STRIDE, _CELL = 6, 4, 6
_FOCAL_LENGTH = 132.0
"""In pixels, at a field of view of 40 degrees. It only has to be roughly right."""
_RANSAC_TRIES = 96
_CHANNELS = np.full(3, 1 / 3, np.float32)
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def _grid(values: NDArray[np.integer]) -> Indices:
    return np.stack(np.meshgrid(values, values), axis=-1).reshape(-1, 2)


_CORNERS = _grid(np.arange(1, SIZE - _BLOCK, _STRIDE))
BLOCKS = _CORNERS + (_BLOCK - 1) / 2
"""(blocks, 2): their centres."""
SHIFTS = _grid(np.arange(-REACH, REACH + 1))
"""(shifts, 2), in the order of `Comparison.errors_when_shifted`."""
_PIXELS = _grid(np.arange(SIZE)).reshape(SIZE, SIZE, 2).astype(np.float32)


def _flow_basis(points: Floats) -> Floats:
    """(..., 2, 4): how a unit of the camera's pan, tilt, roll and zoom shifts each point."""
    x, y = np.moveaxis((points - (SIZE - 1) / 2) / _FOCAL_LENGTH, -1, 0)
    rows = [1 + x * x, x * y, -3 * y, 3 * x], [x * y, 1 + y * y, 3 * x, 3 * y]
    return np.stack([np.stack(row, axis=-1) for row in rows], axis=-2)


_BASIS = _flow_basis(_PIXELS)


def shift_index(shifts: Floats) -> Indices:
    """Where the nearest of `SHIFTS` is, for shifts (..., 2)."""
    whole = shifts.round().astype(np.intp).clip(-REACH, REACH) + REACH
    return whole[..., 1] * (2 * REACH + 1) + whole[..., 0]


def block_means(values: Floats) -> Floats:
    means = cv2.boxFilter(values, -1, (_BLOCK, _BLOCK), anchor=(0, 0))
    return np.asarray(means[_CORNERS[:, 1], _CORNERS[:, 0]])


class Comparison:
    """An error is the mean squared difference of a block, in levels of 255."""

    def __init__(
        self, before: Frame, after: Frame, hand: Floats | None = None, stabilise: bool = True
    ) -> None:
        """To `stabilise` is to undo the camera's own motion, of which nothing around the `hand`'s
        place in the first picture tells."""
        self.before, after_ = (
            np.asarray(cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 0.6))
            for picture in (before, after)
        )
        motion = (
            _camera_motion(self.before @ _CHANNELS, after_ @ _CHANNELS, hand) if stabilise else None
        )
        self.same_view = motion is None
        """Most edges are exactly where they were."""
        self._camera = np.zeros(4, np.float32) if motion is None else motion
        self.camera_moved = bool(self._camera.any())
        self.drift = float(np.linalg.norm(self._camera * [1, 1, 0.8, 0.8]))
        """About how many pixels the picture has moved by."""
        self._seen = np.ones((SIZE, SIZE), np.float32)
        if self.camera_moved:
            source = _PIXELS + (_BASIS.reshape(-1, 4) @ self._camera).reshape(_PIXELS.shape)
            after_ = cv2.remap(after_, source, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
            self._seen *= (source.min(-1) >= 0) & (source.max(-1) <= SIZE - 1)
        sparse = [picture[::4, ::4] @ _CHANNELS + 3 for picture in (self.before, after_)]
        self.after = after_ * np.median(sparse[0] / sparse[1])
        """As the camera would have seen it from where it was before, and at the same exposure."""
        self._padded = np.pad(self.after, [(REACH, REACH)] * 2 + [(0, 0)], "edge")
        # A camera that moves sees near things shift against far ones, by about a pixel.
        slack = _grid(np.arange(-1, 2)) if self.camera_moved else np.zeros((1, 2), np.intp)
        self.errors: Floats = np.min([self._errors_at(*shift) for shift in slack], axis=0)
        """Of each block, if it has stayed where it was."""
        self.noise = 0.3 * float(np.percentile(self.errors, 70)) + 0.25
        """Errors much smaller than this say nothing."""

    @property
    def still(self) -> bool:
        """Whether nothing at all has moved, the camera neither."""
        return not self.camera_moved and bool(np.sum(self.errors > 7 * self.noise) < 2)

    def carry(self, point: Floats) -> Floats:
        """Where the second picture shows what `after` shows at `point`."""
        return point + _flow_basis(point) @ self._camera

    def errors_when_shifted(self, blocks: Indices) -> Floats:
        """(shifts, blocks): the error of each of these blocks, if it has made each of `SHIFTS`."""
        side, errors = _BLOCK + 2 * REACH, np.empty((len(SHIFTS), len(blocks)), np.float32)
        for column, (x, y) in enumerate(_CORNERS[blocks]):
            block = self.before[y : y + _BLOCK, x : x + _BLOCK]
            sums = cv2.matchTemplate(self._padded[y : y + side, x : x + side], block, cv2.TM_SQDIFF)
            if self.camera_moved:
                sums = np.minimum(sums, 2 * cv2.erode(sums, _CROSS))
            errors[:, column] = sums.ravel()
        return errors.clip(0) / (3 * _BLOCK**2)

    def vanished(self) -> int:
        """How many blocks of the first picture the second shows nowhere near their old place.

        Those at the edge don't count, since anything may leave the picture.
        """
        inner = np.abs(BLOCKS - SIZE / 2).max(1) < SIZE / 2 - 8
        # A sharp edge that is off by a part of a pixel leaves an error too.
        contrast = block_means(np.square(self.before - cv2.blur(self.before, (5, 5))) @ _CHANNELS)
        allowed = 80 + np.maximum(0.4 * self.errors, contrast)
        changed = np.flatnonzero(inner & (self.errors > allowed))
        changed = changed[np.argsort(-self.errors[changed])[:128]]
        best = self.errors_when_shifted(changed)[np.abs(SHIFTS).max(1) <= 8].min(0)
        return int(np.sum(best > allowed[changed]))

    def hue_errors(self) -> Floats:
        """The part of each block's error that a change of brightness does not explain."""
        change, colour = self.after - self.before, self.after + self.before + 4
        brighter = np.square((change * colour) @ _CHANNELS) / (np.square(colour) @ _CHANNELS)
        return block_means((np.square(change) @ _CHANNELS - brighter) * self._seen)

    def _errors_at(self, x: int, y: int) -> Floats:
        shifted = self._padded[REACH + y : REACH + y + SIZE, REACH + x : REACH + x + SIZE]
        return block_means(np.square(self.before - shifted) @ _CHANNELS * self._seen)


def _camera_motion(before: Floats, after: Floats, hand: Floats | None) -> Floats | None:
    """The pan, tilt, roll and zoom that most edges agree on; None if they have plainly stayed."""
    # The strongest edge of each cell votes, so that the wide table outvotes the narrow arm. Along
    # an edge the flow is unknown, so only the part across it counts.
    gradient = np.dstack([cv2.Sobel(before, -1, *order) for order in ((1, 0), (0, 1))]) / 8
    strength, cells = np.hypot(gradient[..., 0], gradient[..., 1]), SIZE // _CELL
    by_cell = strength.reshape(cells, _CELL, cells, _CELL).swapaxes(1, 2).reshape(cells**2, -1)
    x, y = (_CELL * _grid(np.arange(cells)) + _grid(np.arange(_CELL))[by_cell.argmax(1)]).T
    across = gradient[y, x] / (strength[y, x, None] + 1e-6)
    votes = 1e-9 + strength[y, x].astype(float) ** 2 / (strength[y, x] ** 2 + 2.25)
    votes *= 0.3 + y / SIZE  # The table is about as far away as the hand, unlike the wall.
    if hand is not None:  # The arm rises from it, and its load hangs below it.
        votes *= 1 - 0.9 * np.exp(-(((x - hand[0]) / 18) ** 4) - ((y - hand[1] + 10) / 32) ** 4)
    if votes @ (np.abs(after - before)[y, x] < 0.25 * strength[y, x]) > 0.6 * votes.sum():
        return None
    rows = np.einsum("ni,nik->nk", across, _BASIS[y, x])
    seen = (across * _optical_flow(before, after)[y, x]).sum(-1)

    def support(motion: Floats) -> Floats:
        return np.asarray((votes / (1 + ((motion @ rows.T - seen) / 0.4) ** 2)).sum(-1))

    def solve(rows: Floats, seen: Floats) -> Floats:
        across = rows.swapaxes(-1, -2)
        return np.linalg.solve(across @ rows + 1e-3 * np.eye(4), across @ seen[..., None])[..., 0]

    drawn = np.random.default_rng(0).choice(len(votes), (_RANSAC_TRIES, 4), p=votes / votes.sum())
    motions = solve(rows[drawn], seen[drawn])
    motion = motions[support(motions).argmax()]
    for _ in range(4):
        weights = np.sqrt(votes) / (1 + ((rows @ motion - seen) / 0.6) ** 2)
        motion = solve(rows * weights[:, None], seen * weights)
    stands = support(np.zeros(4)) > 0.8 * support(motion)
    return np.zeros(4, np.float32) if stands else motion.astype(np.float32)


def _optical_flow(before: Floats, after: Floats) -> Floats:
    low, high = before.min(), before.max()
    stretched = (
        ((grey - low) * (255 / max(high - low, 20))).clip(0, 255).astype(np.uint8)
        for grey in (before, after)
    )
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    matcher.setFinestScale(0)
    matcher.setVariationalRefinementIterations(0)
    return np.asarray(matcher.calc(*stretched, None))  # type: ignore[call-overload]
