"""All of the GPU path at the paper's size: whether it is right, and where its time goes."""

import sys

import torch

from mvmwm_core.bench import Figures
from mvmwm_core.learning.compiled import why_not_compile
from sim_training.benchmarks import learning, simulator, training
from sim_training.benchmarks.fast_paths import compare, free_memory
from sim_training.distributed import choose_device
from sim_training.envs.gpus import nvidia_renderers
from sim_training.settings.resolve import preset_config


def measure() -> Figures:
    device = choose_device("cuda")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}", file=sys.stderr)
    if reason := why_not_compile(device):
        print(f"{reason}. The figures are without it", file=sys.stderr)
    yield "gpu_renders", nvidia_renderers() > 0
    for name, value in simulator.measure():
        yield f"gpu_{name}", value
    for name, value in compare(preset_config("paper"), device):
        yield f"gpu_{name}", value
    free_memory()
    yield from learning.measure_gpu()
    free_memory()  # The run has a process of its own.
    yield from training.measure_gpu()
