"""A chart as a file, in the format that its name says."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from mvmwm_core.files import write_whole
from mvmwm_core.video import PICTURE_ENDINGS

CHART_ENDINGS = (*PICTURE_ENDINGS, ".pdf", ".svg")


def save_chart(path: Path, figure: Figure) -> None:
    data = io.BytesIO()
    figure.savefig(data, format=path.suffix[1:].lower())
    write_whole(path, data.getvalue())
