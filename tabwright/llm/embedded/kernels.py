"""Make a network of integers fast on a CPU for which OpenVINO has no kernel of its own to multiply them.

With AVX2 alone it falls back on one that copies the weights at every step. It does have a kernel for convolutions,
and one of size 1 by 1 over the tokens is the same product.
"""

import numpy as np
import openvino
from openvino import Node
from openvino import opset13 as op

OFFSET = 128  # For signed inputs that kernel would halve the weights, and so lose a bit of each.
PROBE_WIDTH = 64


def multiplies_slowly(core: openvino.Core) -> bool:
    """Whether OpenVINO takes its slow kernel for a product of integers on this CPU, as a tiny model shows."""
    x = op.parameter([-1, 1, PROBE_WIDTH], np.float32)
    weights = op.convert(op.constant(np.ones((PROBE_WIDTH, PROBE_WIDTH), np.int8)), "f32") * _floats(
        np.full((PROBE_WIDTH, 1), 0.5)
    )
    low, high = _floats(-128), _floats(127)
    product = op.matmul(op.fake_quantize(x, low, high, low, high, 256), weights, False, True)
    compiled = core.compile_model(openvino.Model([product], [x]), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    compiled([np.zeros((2, 1, PROBE_WIDTH), np.float32)])
    kernels = (node.get_rt_info()["primitiveType"].astype(str) for node in compiled.get_runtime_model().get_ops())
    return any(kernel.startswith("jit_gemm") for kernel in kernels)


def as_convolutions(model: openvino.Model) -> None:
    """Replace the products that `network` writes with convolutions.

    The model takes one token in each row, as paged attention has it.
    """
    for rounding in list(filter(_is_own_rounding, model.get_ops())):
        source, low, high = rounding.input_values()[:3]
        width = source.get_partial_shape()[-1].get_length()
        rounded = op.fake_quantize(source, low, high, _floats(0), _floats(255), 256)
        unsigned = op.transpose(op.reshape(rounded, [1, -1, 1, width], False), [0, 3, 1, 2])
        for product in [use.get_node() for use in rounding.output(0).get_target_inputs()]:
            converted, steps = (operand.get_node() for operand in product.input_value(1).get_node().input_values())
            integers = converted.input_value(0).get_node()
            product.output(0).replace(_convolution(unsigned, integers, steps.data).output(0))
    model.validate_nodes_and_infer_types()


def _is_own_rounding(node: Node) -> bool:
    """Whether a node is a rounding that `network` wrote. Other exporters round to limits that they measured."""
    limits = (limit.get_node() for limit in node.input_values()[1:])
    return node.get_type_name() == "FakeQuantize" and [limit.data.tolist() for limit in limits] == [-128, 127] * 2


def _convolution(unsigned: Node, integers: Node, steps: np.ndarray) -> Node:
    rows, width = integers.data.shape
    kernel = op.convert(op.reshape(integers, [rows, width, 1, 1], False), "f32")
    y = op.convolution(unsigned, kernel * _floats(steps.reshape(rows, 1, 1, 1)), [1, 1], [0, 0], [0, 0], [1, 1])
    y = y + _floats((-OFFSET * integers.data.sum(1, np.int32) * steps.ravel()).reshape(1, rows, 1, 1))
    return op.reshape(op.transpose(y, [0, 2, 3, 1]), [-1, 1, rows], False)


def _floats(values: np.ndarray | float) -> Node:
    return op.constant(np.asarray(values, np.float32))
