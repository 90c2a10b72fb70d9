"""The embedded simulator."""

import sim_training.envs.opengl  # noqa: F401  # It must choose how MuJoCo renders before that loads.
