"""ONNX Runtime sessions that leave the processor to the robot's control loop."""

import onnxruntime

from mvmwm_core.errors import BundleError


def open_session(name: str, model: bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise BundleError(f"ONNX Runtime cannot load {name}: {error}") from error
