"""What makes the hardware quick: its number format, and memory that stays with the process."""

import ctypes
import platform
from pathlib import Path

import torch

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def has_bfloat16(device: torch.device) -> bool:
    """Tell whether the hardware computes in bfloat16 itself. Emulating it is slow."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    flags = Path("/proc/cpuinfo")
    return flags.exists() and "avx512_bf16" in flags.read_text()


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and every update faults it in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
