"""ONNX networks with smaller weights."""

import logging
import tempfile
from pathlib import Path

import onnx
from onnxruntime.quantization import quantize_dynamic


def halve(network: bytes) -> bytes:
    """Store in 16 bits the matrices that lose nothing by it. They are widened on loading."""
    model = onnx.load_from_string(network)
    for tensor in model.graph.initializer:
        name, value = tensor.name, onnx.numpy_helper.to_array(tensor)
        if value.dtype == "float32" and value.ndim > 1 and (value.astype("float16") == value).all():
            tensor.CopyFrom(onnx.numpy_helper.from_array(value.astype("float16"), f"{name}/half"))
            widen = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
    return bytes(model.SerializeToString())


def quantise(network: bytes) -> bytes:
    """Store weights in 8 bits, which is a quarter of the size and makes large networks quicker."""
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
