"""Plants type faults in random models: each repair must be valid, final and true to its grade."""

import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from helpers import assert_same, assert_sound, checker_error, fix, ort_error, outputs

DTYPES = [np.float32, np.float64, np.float16, np.int64, np.int32, np.int16, np.uint8, np.bool_]
PRODUCERS = ["pytorch", "tf2onnx", ""]


def elem(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Program:
    """A random graph over [4, 4] tensors of one type, evaluated in NumPy as it grows."""

    def __init__(self, rng, dtype):
        self.rng, self.dtype, self.nodes, self.constants = rng, dtype, [], []
        numbers = np.random.default_rng(rng.getrandbits(32))
        self.inputs = {name: numbers.integers(0, 3, (4, 4)).astype(dtype) for name in "ab"}
        self.values = dict(self.inputs)
        self.last = "a"

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"k{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, operator, inputs, nodes=None, **attributes):
        name = f"v{self.rng.getrandbits(32)}"
        made = helper.make_node(operator, inputs, [name], name, **attributes)
        (self.nodes if nodes is None else nodes).append(made)
        return name

    def branch(self, operator, inputs):
        nodes = []
        result = helper.make_tensor_value_info(
            self.node(operator, inputs, nodes), elem(self.dtype), [4, 4]
        )
        return helper.make_graph(nodes, "branch", [], [result])

    def grow(self):
        a, b = self.last, self.rng.choice(list(self.values))
        x, y = self.values[a], self.values[b]
        one, mask, rows = np.ones((), self.dtype), np.eye(4, dtype=bool), np.array([3, 0, 0, 1])
        steps = [
            lambda: (self.node("Add", [a, b]), x + y),
            lambda: (self.node("Mul", [a, self.constant(one)]), x * one),
            lambda: (self.node("Max", [a, b]), np.maximum(x, y)),
            lambda: (self.node("Min", [a, b]), np.minimum(x, y)),
            lambda: (self.node("Where", [self.constant(mask), a, b]), np.where(mask, x, y)),
            lambda: (self.node("Gather", [a, self.constant(rows)]), x[rows]),
            lambda: (self.node("Reshape", [a, self.constant([4, -1])]), x),
            lambda: (self.node("Trilu", [a]), np.triu(x)),
            lambda: (
                self.node("SequenceAt", [self.node("SequenceConstruct", [a, b]), self.constant(0)]),
                x,
            ),
            lambda: (
                self.node(
                    "If",
                    [self.constant(True)],
                    then_branch=self.branch("Max", [a, b]),
                    else_branch=self.branch("Identity", [b]),
                ),
                np.maximum(x, y),
            ),
        ]
        self.last, result = self.rng.choice(steps)()
        self.values[self.last] = result

    def model(self):
        def declare(name):
            return helper.make_tensor_value_info(name, elem(self.dtype), [4, 4])

        interface = [declare(name) for name in self.inputs], [declare(self.last)]
        graph = helper.make_graph(self.nodes, "g", *interface, self.constants)
        return helper.make_model(
            graph,
            ir_version=8,
            opset_imports=[helper.make_opsetid("", self.rng.randint(14, 19))],
            producer_name=self.rng.choice(PRODUCERS),
        )


def retype_constant(rng, graph):
    if graph.initializer:
        tensor = rng.choice(graph.initializer)
        array = numpy_helper.to_array(tensor)
        # Narrower types would change the numbers, and so the program.
        dtype = rng.choice([np.float32, np.float64, np.int32, np.int64])
        tensor.CopyFrom(numpy_helper.from_array(array.astype(dtype), tensor.name))


def cast_operand(rng, graph):
    position = rng.randrange(len(graph.node))
    node = graph.node[position]
    if node.op_type in ("Add", "Max", "Min", "Where", "SequenceConstruct"):
        name = f"planted{len(graph.node)}"
        to = rng.choice([TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64])
        cast = helper.make_node("Cast", [node.input[-1]], [name], to=to)
        node.input[-1] = name
        graph.node.insert(position, cast)


def misdeclare(rng, graph):
    node = rng.choice(graph.node[:-1])
    if node.op_type != "SequenceConstruct" and not graph.value_info:
        wrong = helper.make_tensor_value_info(node.output[0], TensorProto.UINT32, None)
        graph.value_info.append(wrong)


@pytest.mark.parametrize("seed", range(150))
def test_planted_faults(save, tmp_path, seed):
    rng = random.Random(seed)
    # Types that an operator or the runtime lacks are faults already.
    program = Program(rng, rng.choice(DTYPES))
    for _ in range(rng.randint(2, 6)):
        program.grow()
    model = program.model()
    for _ in range(rng.randint(1, 3)):
        rng.choice([retype_constant, cast_operand, misdeclare])(rng, model.graph)
    path = save(model)
    is_broken = bool(checker_error(path) or ort_error(path))

    result, fixed = fix(path)
    assert result.returncode == 0, result.stdout
    assert bool(result.codes) == is_broken
    assert_sound(fixed)

    again, twice = fix(fixed)
    assert (again.codes, twice.read_bytes()) == ([], fixed.read_bytes())
    assert [value.name for value in onnx.load(fixed).graph.output] == [program.last]
    if result.json["grade"] == "exact":
        assert_same(outputs(fixed, **program.inputs)[0], program.values[program.last])
