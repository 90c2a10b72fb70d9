"""The commands that belong to no one package."""

from mvmwm_core.cli import lazy

bench = lazy("mvmwm_core.bench", "Measure the speed figures of the docs.")
