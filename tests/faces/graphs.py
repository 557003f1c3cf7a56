"""Small ONNX graphs with the default instruments' layouts, and the default cards pointed at them.

The detectors take a grid cell of pure red (stride 32), green (16) or blue (8) for a face.
"""

import hashlib
import tomllib
from importlib.resources import files

import numpy as np
import tomlkit
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from bafis.core.instruments.catalogue import magface_fields

SIDE = 640
COLOURS = {32: (255, 0, 0), 16: (0, 255, 0), 8: (0, 0, 255)}
# In cells, from the centre of the marked cell. Lopsided, so that a swapped axis shows.
REACH = (2, 3, 3, 4)
POINTS = np.array([(-1, -1), (2, -1), (0.5, 0.5), (-0.5, 2), (1.5, 2)])
LIGHT, DARK = (230, 220, 210), (40, 50, 60)
# Logits are these weights times the mean of each normalised channel.
HEADS = {
    "race": np.outer([1, 0.5, 0.25], [1, -1, 0.1, 0.2, 0.3, 0.4, 0.5]),
    "gender": np.outer([0.2, 0.4, 0.6], [-1, 1]),
    "age": np.outer([0.1, 0.3, 0.2], [0, 0, -1, 1, 0, 0, 0, 0, 0]),
}


def marked(*cells, size=(SIDE, SIDE), ground=LIGHT):
    """An image with a mark at each (stride, column, row)."""
    image = Image.new("RGB", size, ground)
    for stride, x, y in cells:
        image.paste(COLOURS[stride], (x * stride, y * stride, (x + 1) * stride, (y + 1) * stride))
    return image


def expected(stride, x, y):
    """The box and landmarks for a marked cell, in pixels of the detector's input."""
    centre = np.array([x, y]) + 0.5
    box = np.concatenate([centre - REACH[:2], centre + REACH[2:]])
    return box * stride, (centre + POINTS) * stride


def purity(channels, score, stride, gain):
    """A kernel whose channel `score` is `gain` for a pure cell, and at most 0 for a greyish one."""
    kernel = np.zeros((channels, 3, stride, stride))
    kernel[score] = gain * (np.array(COLOURS[stride]) / 255 * 2 - 1)[:, None, None] / stride**2
    return kernel


def yolo_maps(batch=1, order=(8, 16, 32), gain=40):
    bias = np.zeros(80)
    bias[np.arange(4) * 16 + REACH] = 30
    bias[64] = -36
    bias[65:].reshape(5, 3)[:, :2] = (POINTS + 0.5) / 2
    nodes = [
        helper.make_node("Conv", ["x", f"k{s}", "bias"], [f"map{s}"], strides=[s, s]) for s in order
    ]
    weights = {"bias": bias} | {f"k{s}": purity(80, 64, s, gain) for s in order}
    return model(nodes, weights, [batch, 3, SIDE, SIDE], [f"map{s}" for s in order])


def yolo_decoded(batch=1):
    nodes, weights = [], {"rows": np.array([0, 20, -1])}
    for s in COLOURS:
        grid = np.zeros((20, SIDE // s, SIDE // s))
        for y, x in np.ndindex(grid.shape[1:]):
            box, points = expected(s, x, y)
            grid[:4, y, x] = [*(box[:2] + box[2:]) / 2, *(box[2:] - box[:2])]
            grid[5:, y, x] = np.column_stack([points, np.ones(5)]).ravel()
        grid[4] = -4
        weights |= {f"k{s}": purity(20, 4, s, 4.98), f"grid{s}": grid}
        nodes += [
            helper.make_node("Conv", ["x", f"k{s}"], [f"score{s}"], strides=[s, s]),
            helper.make_node("Add", [f"score{s}", f"grid{s}"], [f"map{s}"]),
            helper.make_node("Reshape", [f"map{s}", "rows"], [f"flat{s}"]),
        ]
    nodes.append(helper.make_node("Concat", [f"flat{s}" for s in COLOURS], ["all"], axis=2))
    return model(nodes, weights, [batch, 3, SIDE, SIDE], ["all"])


def fairface(batch="N", heads=HEADS, side=224):
    nodes = [
        helper.make_node("GlobalAveragePool", ["x"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["means"]),
        *(helper.make_node("MatMul", ["means", f"{name}_weights"], [name]) for name in heads),
    ]
    weights = {f"{name}_weights": values for name, values in heads.items()}
    return model(nodes, weights, [batch, 3, side, side], list(heads))


def magface(weights, batch="N", then=None):
    """The flattened chip times `weights`; `then` is a further operator, with its attributes."""
    operator, attributes = then or ("Identity", {})
    nodes = [
        helper.make_node("Flatten", ["x"], ["flat"]),
        helper.make_node("MatMul", ["flat", "weights"], ["raw"]),
        helper.make_node(operator, ["raw"], ["out"], **attributes),
    ]
    matrix = weights.reshape(3 * 112 * 112, -1)
    return model(nodes, {"weights": matrix}, [batch, 3, 112, 112], ["out"])


def model(nodes, weights, shape, outputs):
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [
            numpy_helper.from_array(v.astype("f4" if v.dtype.kind == "f" else "i8"), name)
            for name, v in weights.items()
        ],
    )
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def write_card(folder, built_in, graph, **changes):
    text = (files("bafis.core.instruments") / "cards" / f"{built_in}.toml").read_text("utf-8")
    _write(folder, built_in, graph, tomllib.loads(text), changes)


def write_magface(folder, graph, **changes):
    _write(folder, "magface", graph, magface_fields(), changes)


def _write(folder, stem, graph, fields, changes):
    own = {"sha256": hashlib.sha256(graph).hexdigest(), "weights": {"file": f"{stem}.onnx"}}
    folder.mkdir(exist_ok=True)
    (folder / f"{stem}.onnx").write_bytes(graph)
    (folder / f"{stem}.toml").write_text(tomlkit.dumps(fields | own | changes), "utf-8")
