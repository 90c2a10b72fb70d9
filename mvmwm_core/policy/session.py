"""ONNX Runtime sessions that leave the processor to the robot's control loop."""

from typing import Literal, get_args

import onnxruntime

from mvmwm_core.errors import BundleError, ConfigError

Provider = Literal["auto", "cpu", "cuda"]
"""`auto` is CUDA where onnxruntime-gpu is installed and loads, and otherwise the CPU."""

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def open_session(
    name: str, model: bytes, threads: int, provider: Provider
) -> onnxruntime.InferenceSession:
    if provider not in get_args(Provider):
        raise ConfigError(f"the provider is auto, cpu or cuda, not {provider!r}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    cuda = provider != "cpu" and _CUDA in onnxruntime.get_available_providers()
    if provider == "cuda" and not cuda:
        raise ConfigError("CUDA was asked for, but this is not onnxruntime-gpu (the `gpu` extra)")
    try:
        providers = [_CUDA, _CPU] if cuda else [_CPU]
        session = onnxruntime.InferenceSession(model, options, providers=providers)
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise BundleError(f"ONNX Runtime cannot load {name}: {error}") from error
    # Where CUDA fails to load, ONNX Runtime only logs it and goes on with the CPU.
    if provider == "cuda" and session.get_providers()[0] != _CUDA:
        raise ConfigError(
            "CUDA was asked for, but did not load; check the CUDA and cuDNN libraries"
        )
    return session
