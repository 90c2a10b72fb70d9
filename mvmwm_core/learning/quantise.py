"""ONNX networks with 8-bit weights: a quarter of the size, and quicker on a CPU where large."""

import logging
import tempfile
from pathlib import Path

import onnx
from onnxruntime.quantization import quantize_dynamic


def quantise(network: bytes) -> bytes:
    model = onnx.load_from_string(network)
    # The quantiser transposes weights, and then trips over the shapes noted for them.
    del model.graph.value_info[:]
    for node in model.graph.node:
        if node.op_type == "Gelu":  # The quicker formula errs far less than 8 bits do.
            del node.attribute[:]
            node.attribute.append(onnx.helper.make_attribute("approximate", "tanh"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        logging.disable(logging.WARNING)  # It advises simplifications that the exporter has made.
        try:
            # With the full range, sums overflow on processors without VNNI.
            quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True)
        finally:
            logging.disable(logging.NOTSET)
        return path.read_bytes()
