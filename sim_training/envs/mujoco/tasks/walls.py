"""The four walls of a square container."""


def square_walls(half: float, half_thickness: float, height: float, attributes: str) -> str:
    """Return MJCF boxes about the body's origin, with each wall's middle `half` from there."""
    return "".join(
        f'<geom type="box" pos="{x * half} {y * half} {height / 2}" {attributes} '
        f'size="{half_thickness + abs(y) * half} {half_thickness + abs(x) * half} {height / 2}"/>'
        for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))
    )
