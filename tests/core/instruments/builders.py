"""Cards, and tiny networks that have the right shapes and mean nothing."""

import hashlib

import numpy as np
import tomlkit
from onnx import TensorProto, helper, numpy_helper

from bafis.core.instruments import find_card


def network(widths=(7, 2, 9), size=224, value=1.0):
    """An ONNX network with one output of each width; FairFace's shapes by default."""
    picture = helper.make_tensor_value_info("picture", TensorProto.FLOAT, ["n", 3, size, size])
    nodes = [
        helper.make_node("GlobalAveragePool", ["picture"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["colour"]),
    ]
    weights, outputs = [], []
    for number, width in enumerate(widths):
        matrix, name = np.full((3, width), value, np.float32), f"out{number}"
        weights.append(numpy_helper.from_array(matrix, f"w{number}"))
        nodes.append(helper.make_node("MatMul", ["colour", f"w{number}"], [name]))
        outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", width]))
    graph = helper.make_graph(nodes, "shapes", [picture], outputs, weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return model.SerializeToString()


def write_card(path, data=b"weights", role="attributes", **changes):
    """A card like the built-in one for `role`, with `data` beside it unless `weights` is given."""
    path.parent.mkdir(parents=True, exist_ok=True)
    beside = path.with_suffix(".onnx")
    if "weights" not in changes:
        beside.write_bytes(data)
    fields = find_card(role, None).model_dump(mode="json") | {
        "name": "mine",
        "sha256": hashlib.sha256(data).hexdigest(),
        "weights": {"file": beside.name},
    }
    kept = {key: value for key, value in (fields | changes).items() if value not in (None, [])}
    path.write_text(tomlkit.dumps(kept), encoding="utf-8")
    return path
