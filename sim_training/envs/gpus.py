"""Which GPU a simulator renders on. Left alone, EGL takes the first for every rank."""

import ctypes
import os

_EGL_EXTENSIONS = 0x3055


def render_on_ranks_gpu() -> None:
    """Call this in a simulator's own process, before it renders. It then sees no other GPU.

    MuJoCo's later versions count `MUJOCO_EGL_DEVICE_ID` among the visible GPUs, and its earlier
    ones and dm_control among all. With one visible GPU, its own number means the same to both.
    """
    environment = os.environ
    if environment.get("MUJOCO_GL") != "egl" or "MUJOCO_EGL_DEVICE_ID" in environment:
        return
    rank = int(environment.get("LOCAL_RANK", 0))
    visible = environment.get("CUDA_VISIBLE_DEVICES", str(rank)).split(",")
    environment["CUDA_VISIBLE_DEVICES"] = gpu = visible[rank % len(visible)].strip()
    # A driver may compute and not draw, as in many containers. Mesa then renders.
    if gpu.isdecimal() and int(gpu) < nvidia_renderers():
        environment["MUJOCO_EGL_DEVICE_ID"] = gpu


def nvidia_renderers() -> int:
    """Count EGL's devices that are NVIDIA's GPUs, which it lists first."""
    try:
        from mujoco.egl import egl_ext as egl

        signature = ctypes.CFUNCTYPE(ctypes.c_char_p, egl.EGLDeviceEXT, egl.EGLint)
        describe = signature(egl.eglGetProcAddress("eglQueryDeviceStringEXT"))
        extensions = [describe(device, _EGL_EXTENSIONS) for device in egl.eglQueryDevicesEXT()]
    except Exception:  # EGL does not work, and the renderer will say why.
        return 0
    return sum(b"EGL_NV_device_cuda" in (names or b"") for names in extensions)
