"""Valid models that a runtime refuses or computes wrongly, each with the fault that fix repairs.

W[2,3], D[2,3] and H[2,3] stand for random weights of float, double and float16.
"""

import re
from typing import NamedTuple

import numpy as np
from onnx import helper, numpy_helper

from helpers import parse

CV, VINO, RTX = "opencv", "openvino", "tensorrt-rtx"
WEIGHT_TYPES = {"W": np.float32, "D": np.float64, "H": np.float16}


class Case(NamedTuple):
    target: str
    topic: str
    text: str
    opset: int = 18

    @property
    def code(self):
        return f"{'tensorrt' if self.target == RTX else 'target'}-{self.topic}"

    def model(self):
        weights = []

        def add_weight(match):
            shape = [int(size) for size in match[2].split(",") if size]
            data = np.random.default_rng(len(weights)).uniform(0.1, 1, shape)
            name = f"w{len(weights)}"
            weights.append(numpy_helper.from_array(data.astype(WEIGHT_TYPES[match[1]]), name))
            return name

        model = parse("g " + re.sub(r"\b([WDH])\[([\d,]*)\]", add_weight, self.text), self.opset)
        model.graph.initializer.extend(weights)
        return model


def feeds_for(model):
    """The first size comes again last, since a runtime may keep something from an earlier run."""
    random = np.random.default_rng(0)

    def tensor(declared, size):
        dtype = helper.tensor_dtype_to_np_dtype(declared.elem_type)
        data = random.normal(size=[dim.dim_value or size for dim in declared.shape.dim])
        if dtype.kind == "f":
            return data.astype(dtype)
        return np.asarray(data > 0 if dtype.kind == "b" else abs(data) * 40).astype(dtype)

    inputs = model.graph.input
    return [{i.name: tensor(i.type.tensor_type, size) for i in inputs} for size in (3, 2, 5, 3)]


ROWS = """zero = Constant<value_int=0>() go = Constant<value=bool {1}>()
    s = Shape(x) n = Gather(s, zero)"""
LIST_FROM_ONE = f"""(float[4] a, float[n,4] x) => (float[?,4] y) {{ {ROWS}
    first = SequenceConstruct(a)
    all = Loop(n, go, first) <body = b (int64 i, bool c, seq(float[4]) l)
        => (bool d, seq(float[4]) m) {{
        row = Gather(x, i) m = SequenceInsert(l, row) d = Identity(c) }}>
    y = ConcatFromSequence<axis=0, new_axis=1>(all) }}"""
MAPPED_LIST = """(float[n,2] a, float[n,3] b, float k) => (float[n,5] y) {
    s = SequenceConstruct(a, b)
    t = SequenceMap(s, k) <body = m (float[n,?] e, float f) => (float[n,?] r) {
        p = Mul(e, f) r = Add(p, k) }>
    y = ConcatFromSequence<axis=1>(t) }"""
MAYBE_NONE = """(float[n,3] x) => (float[n,3] y) <int64[1] two = {2}> {
    rows = Shape<end=1>(x) many = Greater(rows, two)
    o = If(many) <then_branch = t () => (optional(float[n,3]) p) { e = Exp(x) p = Optional(e) },
        else_branch = e () => (optional(float[n,3]) q) { q = Optional<type=float[n,3]>() }>
    has = OptionalHasElement(o)
    y = If(has) <then_branch = u () => (float[n,3] a) { v = OptionalGetElement(o) a = Add(x, v) },
        else_branch = w () => (float[n,3] b) { b = Neg(x) }> }"""
PASSED_THROUGH = """(float[2,3] x) => (float[2,3] y) <int64 n = {2}, bool go = {1}> {
    a = Neg(x) b = Abs(x)
    z, same = Loop(n, go, a, b) <body = b (int64 i, bool c, float[2,3] v, float[2,3] u)
        => (bool c, float[2,3] w, float[2,3] u) { w = Add(u, v) }>
    y = Add(z, same) }"""


def growing(axis):
    return f"""(float[2,2] a, float[n,2,2] x) => (float[?,?] y) {{ {ROWS}
    y = Loop(n, go, a) <body = b (int64 i, bool c, float[?,?] v) => (bool d, float[?,?] w) {{
        piece = Gather(x, i) w = Concat<axis={axis}>(v, piece) d = Identity(c) }}> }}"""


def resize(shape, scales, mode):
    result = ",".join("?" * len(scales.split(",")))
    return f"""(float[{shape}] x) => (float[{result}] y)
        <float[{result.count("?")}] s = {{{scales}}}> {{
        y = Resize<mode="{mode}">(x, , s) }}"""


CASES = {
    "activation after a product of doubles": Case(
        CV, "fusion", "(double[3,6] x) => (double[3,5] y) { a = MatMul(x, D[6,5]) y = Relu(a) }"
    ),
    "normalization after a 1-d Conv": Case(
        CV,
        "fusion",
        """(float[2,4,9] x) => (float[2,4,7] y) {
        a = Conv(x, W[4,4,3]) y = InstanceNormalization(a, W[4], W[4]) }""",
    ),
    "vector of doubles": Case(
        CV, "restriction", "(double[3,6] x) => (double[3] y) { y = MatMul(x, D[6]) }"
    ),
    "Resize of channels last": Case(CV, "restriction", resize("1,n,6,3", "1,2,1.5,1", "linear")),
    "Resize of a signal": Case(CV, "restriction", resize("2,3,n", "1,1,2", "nearest")),
    "Resize of a volume": Case(CV, "restriction", resize("1,2,n,3,4", "1,1,2,2,2", "linear")),
    "Resize to computed sizes": Case(
        CV,
        "restriction",
        """(float[2,3,n] x) => (float[2,3,?] y) <int64[3] k = {1, 1, 3}> {
        h = Shape(x) s = Mul(h, k) y = Resize<mode="linear">(x, , , s) }""",
    ),
    "Resize with axes": Case(
        CV,
        "restriction",
        """(float[1,2,4,4] x) => (float[1,2,7,5] y) <int64[2] s = {7, 5}> {
        y = Resize<mode="linear", axes=[2, 3]>(x, , , s) }""",
    ),
    "Equal on bools": Case(CV, "type", "(bool[9] a, bool[9] b) => (bool[9] y) { y = Equal(a, b) }"),
    "Cast that wraps": Case(
        CV,
        "restriction",
        "(int32[9] x) => (uint8[9] y) { s = Mul(x, x) y = Cast<to=2>(s) }",
        opset=9,
    ),
    "STFT": Case(
        CV,
        "operator",
        """(float[1,32,1] x) => (float[1,7,5,2] y) <int64 step = {4}> {
        y = STFT(x, step, W[8]) }""",
    ),
    "list that starts with one, in OpenCV": Case(CV, "sequence", LIST_FROM_ONE),
    "mapped list, in OpenCV": Case(CV, "sequence", MAPPED_LIST),
    "optional, in OpenCV": Case(CV, "optional", MAYBE_NONE),
    "value passed through a Loop": Case(VINO, "loop", PASSED_THROUGH),
    "window over the padding": Case(
        VINO,
        "restriction",
        """(float[1,1,6,6] x) => (float[1,1,4,4] y) { y = AveragePool<count_include_pad=1,
        ceil_mode=1, pads=[1, 1, 1, 1], strides=[2, 2], kernel_shape=[3, 3]>(x) }""",
    ),
    "sorted bools": Case(
        VINO,
        "restriction",
        """(bool[3,4] b) => (bool[3,4] y) <int64[1] k = {4}> {
        x = Cast<to=6>(b) v, i = TopK(x, k) y = Cast<to=9>(v) }""",
    ),
    "short indices": Case(
        VINO,
        "restriction",
        """(float[3,4] x) => (float[2,2] y) <int64[2,2] i = {3, 0, 1, 1}> {
        y = GatherElements<axis=1>(x, i) }""",
    ),
    "wrapping Pad": Case(
        VINO,
        "restriction",
        """(float[n,4] x) => (float[n,7] y) <int64[4] p = {0, 1, 0, 2}> {
        y = Pad<mode="wrap">(x, p) }""",
        opset=19,
    ),
    "rows appended in a Loop": Case(RTX, "loop", growing(0)),
    "columns appended in a Loop": Case(RTX, "loop", growing(-1), opset=13),
    "list that starts with one, in TensorRT": Case(RTX, "sequence", LIST_FROM_ONE),
    "mapped list, in TensorRT": Case(RTX, "sequence", MAPPED_LIST),
    "optional, in TensorRT": Case(RTX, "optional", MAYBE_NONE),
    "row sliced by the counter": Case(
        RTX,
        "restriction",
        f"""(float[n,3] x) => (float[n,1,3] y) <int64[1] first = {{0}}, int64[1] one = {{1}}> {{
        {ROWS}
        y = Loop(n, go) <body = b (int64 i, bool c) => (bool d, float[1,3] row) {{
            from = Unsqueeze(i, first) to = Add(from, one) row = Slice(x, from, to, first)
            d = Identity(c) }}> }}""",
    ),
    "computed axes": Case(
        RTX,
        "restriction",
        """(float[n,3] x) => (float[n,1] y) <int64[1] one = {1}, int64[1] first = {0}> {
        s = Shape(x) size = Size(s) rank = Unsqueeze(size, first) last = Sub(rank, one)
        y = ReduceSum(x, last) }""",
    ),
    "EyeLike of dynamic sizes": Case(
        RTX, "restriction", "(float[n,4] x) => (float[n,4] y) { y = EyeLike<k=1>(x) }"
    ),
    "Hardmax of a dynamic size": Case(
        RTX, "restriction", "(float[2,n] x) => (float[2,n] y) { y = Hardmax(x) }"
    ),
    "capitals and a diagonal": Case(
        RTX,
        "restriction",
        """(float[3,2,3] x, float[3] v) => (float[2] y) {
        y = Einsum<equation="IjI,I->j">(x, v) }""",
    ),
    "LpPool of degree 3": Case(
        RTX,
        "restriction",
        "(float[1,2,4,4] x) => (float[1,2,3,3] y) { y = LpPool<p=3, kernel_shape=[2, 2]>(x) }",
    ),
    "Range up to a float16": Case(
        RTX,
        "restriction",
        f"""(float[n] x) => (float[m] y) <float from = {{0}}, float step = {{1}}> {{ {ROWS}
        half = Cast<to=10>(n) to = Cast<to=1>(half) r = Range(from, to, step) y = Neg(r) }}""",
    ),
    "Attention": Case(
        RTX,
        "restriction",
        """(float[1,2,n,3] x) => (float[1,2,n,3] y) { y = Attention<is_causal=1>(x, x, x) }""",
        opset=23,
    ),
}
