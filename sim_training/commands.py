"""The commands around training. Each imports what it needs only when it runs."""

from mvmwm_core.cli import lazy

train = lazy(
    "sim_training.cli.train", "Train a policy in simulation; the same command resumes.", "train"
)
export = lazy(
    "sim_training.cli.export", "Write a run's policy as a bundle, checked against PyTorch.", "train"
)
evaluate = lazy("sim_training.cli.evaluate", "Measure a policy's success rate in simulation.")
scene = lazy("sim_training.cli.scene", "Preview a scene as a sheet of pictures.")
expert = lazy("sim_training.cli.expert", "Watch and score a task's scripted expert.")
compare = lazy("sim_training.cli.compare", "Compare runs: learning curves, and a table.", "train")
reproduce = lazy("sim_training.cli.reproduce", "Rerun one of the papers' experiments.", "train")
