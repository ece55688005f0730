"""Nodes converted between opsets compute what ONNX Runtime computes for the original."""

import random
from pathlib import Path

import numpy as np
import onnx
import pytest

from helpers import (
    assert_same,
    assert_sound,
    check,
    checker_error,
    data_sets,
    fix,
    ort_error,
    parse,
    session,
)

ONNX_DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
X = "float[2,4,3,5] x"


def graph(nodes, inputs=X, constants=""):
    """A graph without declared outputs: `sound` adds y, and z if there is one."""
    return f"g ({inputs}) => () <{constants}> {{ {nodes} }}".replace("<> {", "{")


def sound(text, opset):
    """The model, with its outputs declared by rank, as ONNX Runtime computes them."""
    model = parse(text, opset)
    defined = {name for node in model.graph.node for name in node.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in "yz" if n in defined)
    for output, value in zip(model.graph.output, results(model), strict=True):
        elem = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        output.type.CopyFrom(onnx.helper.make_tensor_type_proto(elem, [None] * value.ndim))
    return model


def results(model):
    loaded, rng = session(model), np.random.default_rng(0)
    types = {"tensor(float)": "f4", "tensor(float16)": "f2", "tensor(double)": "f8"}
    feed = {}
    for item in loaded.get_inputs():
        shape = [size if isinstance(size, int) else 7 for size in item.shape]
        feed[item.name] = np.array(rng.normal(size=shape) * 2, types.get(item.type, "i8"))
    return loaded.run(None, feed)


def stamped(model, opset):
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    copy.opset_import[0].version = opset
    return copy


def opset_of(path):
    return next(entry.version for entry in onnx.load(path).opset_import if not entry.domain)


def repaired(save, broken, twin, *arguments, tolerance=1e-5):
    """Fix `broken`, and require a sound, settled model that computes what `twin` does."""
    result, path = fix(save(broken), *arguments)
    assert result.returncode == 0, result.stdout
    assert_sound(path)
    for got, want in zip(results(path), results(twin), strict=False):
        assert_same(got, want, tolerance, tolerance)
    assert check(path, *arguments).codes == []
    return result, path


SCALES = "float[4] s = {1, 1, 2.5, 1.5}"
STATS = "float[4] s = {1, 2, 3, 4}"
ROIS = "float[2,4] r = {0, 0, 3, 2, 0.5, 1, 4, 2}, int64[2] b = {0, 1}"
GRID = X + ", float[2,3,3,2] q"

# The opset that a node is written for, a later one that refuses it, and the node.
OLDER_FORMS = [
    (11, 13, graph("t = Unsqueeze<axes = [0, -1]>(x) y = Squeeze<axes = [-1]>(t)")),
    (11, 13, graph("y, z = Split<axis = 1, split = [1, 3]>(x)")),
    (11, 18, graph("y, z = Split<axis = 1>(x)")),
    (11, 13, graph("y = ReduceSum<axes = [1, -1], keepdims = 0>(x)")),
    *[
        (13, 18, graph(f"t = Abs(x) y = Reduce{name}<axes = [2]>(t)"))
        for name in ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare")
    ],
    (10, 11, graph("y = Clip<min = -0.5, max = 1.5>(x)")),
    (10, 13, graph("y = Clip<max = 1.5>(x)", "float16[9] x")),
    (9, 10, graph("y = Slice<starts = [1, 0], ends = [3, -1], axes = [1, 3]>(x)")),
    (9, 17, graph("y = Slice<starts = [1], ends = [9223372036854775807]>(x)")),
    (
        10,
        11,
        graph("y = Pad<pads = [0, 0, 1, 2, 0, 0, 2, 1], value = 0.25>(x)", "double[1,1,2,2] x"),
    ),
    (10, 19, graph('y = Pad<pads = [0, 0, 1, 2, 0, 0, 2, 1], mode = "reflect">(x)')),
    (9, 11, graph("y, z = TopK<k = 2>(x)")),
    (10, 13, graph("y = Dropout<ratio = 0.3>(x)")),
    (7, 9, graph("y = Upsample<scales = [1.0, 1.0, 2.5, 1.5]>(x)")),
    (7, 13, graph('y = Upsample<mode = "linear", scales = [1.0, 1.0, 2.5, 1.5]>(x)')),
    (9, 10, graph("y = Upsample(x, s)", constants=SCALES)),
    (9, 11, graph("y = Upsample(x, s)", constants=SCALES)),
    (10, 11, graph('y = Resize<mode = "linear">(x, s)', constants=SCALES)),
    (10, 13, graph("y = Resize(x, s)", constants="float[4] s = {1, 1, 0.7, 0.6}")),
    (10, 11, graph("y = Resize(x, s)", constants="float[4] s = {1, 1, 0.7, 1.6}")),
    (10, 19, graph("t = Abs(s) y = Resize(x, t)", constants="float[4] s = {1, 1, 1.7, 0.6}")),
    (9, 11, graph("y = Scatter(x, i, u)", "float[5] x, float[2] u", "int64[2] i = {3, 1}")),
    (8, 9, graph("y = BatchNormalization<spatial = 1>(x, s, s, s, s)", constants=STATS)),
    (16, 20, graph('y = GridSample<mode = "bicubic">(x, q)', GRID)),
    (17, 20, graph("y = DFT<axis = 2>(x)", "float[1,4,3,2] x")),
    (18, 21, graph("y = GroupNormalization<num_groups = 2>(x, s, s)", X, "float[2] s = {2, 3}")),
    (18, 19, graph("y = GroupNormalization<num_groups = 2>(x, s, s)", X, "float[2] s = {2, 3}")),
    (9, 11, graph("y = ImageScaler<scale = 0.5, bias = [1.0, 2.0, 3.0, 4.0]>(x)")),
    (9, 11, graph("y = Affine<alpha = 0.5, beta = 2.0>(x)")),
    (9, 13, graph("y = Scale<scale = 0.5>(x)")),
    (9, 13, graph("y = ScaledTanh<alpha = 0.5, beta = 2.0>(x)")),
    (9, 13, graph("y = ParametricSoftplus<alpha = 0.5, beta = 2.0>(x)")),
    (9, 13, graph("y = Crop<border = [2, 1, 1, 0]>(x)")),
    (9, 13, graph("y = Crop<border = [2, 1, 0, 0], scale = [1, 2]>(x)")),
    (9, 13, graph("y = DynamicSlice(x, a, b)", constants="int64[1] a = {1}, int64[1] b = {2}")),
]


def label(value):
    return value.split("{ ")[1][:40] if isinstance(value, str) else None


@pytest.mark.parametrize(("written", "stamp", "text"), OLDER_FORMS, ids=label)
def test_a_node_in_an_older_form_is_converted(save, written, stamp, text):
    twin = sound(text, written)
    result, path = repaired(save, stamped(twin, stamp), twin)
    assert result.codes in (["older-form"], ["removed-operator"])
    assert result.json["grade"] == "exact"
    assert opset_of(path) == stamp


# Valid before and after, with another meaning or with a default that went.
CHANGED_MEANINGS = [
    *[(11, graph(f"y = {name}(x)")) for name in ("Softmax", "LogSoftmax", "Hardmax")],
    (11, graph("y = Softmax<axis = -2>(x)", "float[n,m,3] x")),
    (11, graph("y = Softmax(x)", "float[n,3] x")),
    (10, graph("y = RoiAlign<output_height = 2, output_width = 2>(x, r, b)", X, ROIS)),
    (17, graph("y = DFT(x)", "float[1,4,3,2] x")),
    (9, graph("y, unused = Dropout(x)")),
    (
        11,
        graph(
            'y = Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn", '
            'nearest_mode = "floor">(x, e, e, n)',
            constants="float[0] e = {}, int64[4] n = {2, 4, 6, 8}",
        ),
    ),
]


@pytest.mark.parametrize(
    ("written", "text"), CHANGED_MEANINGS + [(w, t) for w, _, t in OLDER_FORMS[::2]], ids=label
)
def test_raising_the_opset_for_a_new_operator_converts_the_other_nodes(save, written, text):
    twin = sound(text, written)
    broken = stamped(twin, written)
    broken.graph.input.append(onnx.helper.make_tensor_value_info("zz", 1, [2]))
    broken.graph.node.append(onnx.helper.make_node("Swish", ["zz"], ["new"]))
    broken.graph.output.append(onnx.helper.make_tensor_value_info("new", 1, [2]))
    result, _ = repaired(save, broken, twin)
    assert "operator-too-new" in result.codes


ONE = "int64[1] a = {1}"
SLICE = "int64[1] a = {1}, int64[1] b = {3}, int64[1] c = {2}"
ASYMMETRIC = 'coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"'

# The opset that a node is written for, an earlier one, where the model ends up, and the node.
NEWER_FORMS = [
    (13, 11, 11, graph("t = Unsqueeze(x, a) y = Squeeze(t, a)", constants=ONE)),
    (13, 9, 9, graph("y = Unsqueeze(x, a)", constants="int64[2] a = {-1, 0}")),
    (13, 11, 11, graph("b = Add(a, a) y = ReduceSum(x, b)", constants=ONE)),
    (18, 17, 17, graph("y = ReduceMean<noop_with_empty_axes = 0>(x, a)", constants=ONE)),
    (18, 17, 18, graph("y = ReduceMax<noop_with_empty_axes = 1>(x)")),
    (18, 13, 13, graph("y, z = Split<axis = 3, num_outputs = 2>(x)")),
    (18, 11, 11, graph("y, z = Split<axis = 3, num_outputs = 2>(x)")),
    (18, 17, 17, graph("y, t, z = Split<num_outputs = 3>(x)", "float[n] x")),
    (13, 10, 10, graph('y = Clip(x, "", m)', constants="float m = {0.5}")),
    (13, 10, 11, graph("y = Clip(x, m)", X + ", float m")),
    (13, 9, 9, graph("y = Slice(x, a, b, a)", constants=SLICE)),
    (13, 9, 10, graph("y = Slice(x, a, b, a, c)", constants=SLICE)),
    (18, 13, 13, graph('y = Pad(x, p, "", a)', constants=ONE + ", int64[2] p = {1, 2}")),
    (13, 10, 10, graph("y = Pad(x, p, v)", "float[3] x", "int64[2] p = {1, 2}, float v = {7}")),
    (13, 10, 11, graph("y = Pad(x, p)", "int64[3] x", "int64[2] p = {1, 2}")),
    (11, 9, 9, graph("y, z = TopK<largest = 1>(x, a)", constants=ONE)),
    (11, 10, 11, graph("y, z = TopK<largest = 0>(x, a)", constants=ONE)),
    (13, 10, 10, graph("y = Dropout(x, r)", constants="float r = {0.5}")),
    (14, 13, 13, graph("y = Reshape<allowzero = 1>(x, n)", constants="int64[2] n = {8, 15}")),
    (13, 11, 11, graph('y = Resize(x, "", s)', constants=SCALES)),
    (13, 10, 10, graph(f'y = Resize<{ASYMMETRIC}>(x, "", s)', constants=SCALES)),
    (13, 10, 13, graph('y = Resize(x, "", s)', constants=SCALES)),
    (18, 13, 13, graph('y = Resize<antialias = 0>(x, "", s)', constants=SCALES)),
    (20, 16, 16, graph('y = GridSample<mode = "linear">(x, q)', GRID)),
    (20, 17, 17, graph('y = DFT(x, "", a)', "float[1,4,3,2] x", "int64 a = {2}")),
    (19, 11, 11, graph("y = AveragePool<kernel_shape = [2, 2], dilations = [1, 1]>(x)")),
    (19, 11, 19, graph("y = AveragePool<kernel_shape = [2, 2], dilations = [1, 2]>(x)")),
    (13, 11, 11, graph("c = Constant<value_float = 2.0>() y = Mul(x, c)")),
    (15, 13, 15, graph("y = Shape<start = 1>(x)")),
    (11, 9, 11, graph("y = Gemm(x, x)", "float[3,3] x")),
    (11, 9, 9, graph("y = Flatten<axis = -1>(x)")),
    (
        16,
        11,
        16,
        graph('y = RoiAlign<coordinate_transformation_mode = "half_pixel">(x, r, b)', X, ROIS),
    ),
]


@pytest.mark.parametrize(("written", "stamp", "final", "text"), NEWER_FORMS, ids=label)
def test_a_node_in_a_newer_form_is_converted_or_raises_the_opset(save, written, stamp, final, text):
    twin = sound(text, written)
    result, path = repaired(save, stamped(twin, stamp), twin)
    assert (result.codes, result.json["grade"]) == (["newer-form"], "exact")
    assert opset_of(path) == final


ROW = "float[5] s = {1, 2, 3, 4, 5}"
TOO_NEW = [
    (20, graph("y = Gelu(x)")),
    (20, graph('y = Gelu<approximate = "tanh">(x)')),
    (24, graph("y = Swish<alpha = 0.5>(x)")),
    (23, graph("y = RMSNormalization(x, s)", constants=ROW)),
    (23, graph("y = RMSNormalization<axis = 2, epsilon = 0.1>(x, s)", X, ROW)),
    (21, graph("y = GroupNormalization<num_groups = 2>(x, s, s)", constants=STATS)),
    (20, graph("y = DFT(x)", "float[1,4,3,2] x")),
    (22, graph('y = GridSample<mode = "cubic">(x, q)', GRID)),
    (22, graph("y = MaxPool<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1>(x)")),
    (24, graph('y = Cast<to = 10, saturate = 1, round_mode = "up">(x)')),
]


@pytest.mark.parametrize(("written", "text"), TOO_NEW, ids=label)
def test_an_opset_too_new_for_the_target_is_lowered(save, written, text):
    twin = sound(text, written)
    result, path = repaired(save, twin, twin, "--target", "ort:1.16")
    assert result.codes == ["opset-too-new"]
    assert opset_of(path) == 19


@pytest.mark.parametrize(
    ("written", "text"),
    [
        (17, graph("y = LayerNormalization<axis = 2>(x, s, s)", constants=ROW)),
        (14, graph("y = HardSwish(x)")),
        (18, graph("y = Mish(x)")),
        (12, graph("y = Celu<alpha = 2.0>(x)")),
        (12, graph("t = Round(x) y = GreaterOrEqual(t, s) z = LessOrEqual(t, s)", X, ROW)),
    ],
    ids=label,
)
def test_a_new_operator_is_written_out_where_the_opset_cannot_be_raised(save, written, text):
    # Opset 13 lacks this way of sampling, and opset 12 alone would suit the last two.
    stuck = (
        'w = Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn">(x, e, f) z2 = Swish(x)'
    )
    twin = sound(text, written)
    broken = stamped(twin, 11)
    extra = parse(graph(stuck, constants="float[0] e = {}, float[4] f = {1, 1, 2, 2}"))
    broken.graph.node.extend(extra.graph.node)
    broken.graph.initializer.extend(extra.graph.initializer)
    result, path = repaired(save, broken, twin)
    assert set(result.codes) == {"operator-too-new"}
    assert opset_of(path) == 11


def test_models_from_before_opset_7_give_their_recorded_outputs(save):
    folders = sorted(ONNX_DATA.glob("pytorch-*/*"))
    raised = 0
    for folder in folders:
        model = onnx.load(folder / "model.onnx")
        if "implementation" not in (ort_error(model) or ""):
            continue
        result, path = fix(save(model))
        assert result.returncode == 0, result.stdout
        raised += "opset-too-old" in result.codes
        assert checker_error(path) is None, folder.name
        loaded = session(path)
        for index, (_, expected) in enumerate(data_sets(folder)):
            files = sorted((folder / f"test_data_set_{index}").glob("input_*.pb"))
            feed = {
                item.name: onnx.numpy_helper.to_array(onnx.load_tensor(file))
                for item, file in zip(loaded.get_inputs(), files, strict=True)
            }
            for got, want in zip(loaded.run(None, feed), expected, strict=True):
                assert_same(got, want, 1e-3, 1e-5)
    assert raised >= 30


def with_constant_operands(folder):
    """A node test with all inputs but the first stored in it, its feed, and its outputs."""
    model = onnx.load(folder / "model.onnx")
    values = [*model.graph.input, *model.graph.output]
    if not all(value.type.tensor_type.elem_type in range(1, 14) for value in values):
        return None
    (inputs, _), *_ = data_sets(folder)
    for item in model.graph.input[1:]:
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(inputs.pop(item.name), item.name)
        )
    del model.graph.input[1:]
    model.ir_version = 10
    try:
        return model, inputs, session(model).run(None, inputs)
    except Exception:
        return None


# Under another stamp these are valid, and compute something else; or they are random.
NOT_COMPARABLE = ("softmax", "hardmax", "roialign", "dft", "dropout", "bernoulli", "random")


def restamp_node_tests(save, count, seed):
    rng = random.Random(seed)
    folders = [
        folder
        for folder in sorted(ONNX_DATA.glob("node/*"))
        if not any(word in folder.name for word in (*NOT_COMPARABLE, "expanded"))
    ]
    mended = 0
    for folder in rng.sample(folders, min(count, len(folders))):
        if not (test := with_constant_operands(folder)):
            continue
        model, inputs, expected = test
        stamp = rng.choice([7, 9, 10, 11, 12, 13, 15, 17, 18, 20, 21, 24])
        broken = stamped(model, stamp)
        if model.opset_import[0].domain or not checker_error(broken) or checker_error(model):
            continue
        result, path = fix(save(broken))
        if result.returncode or result.json["grade"] != "exact" or not result.codes:
            yield folder.name, stamp, result
            continue
        assert checker_error(path) is None, (folder.name, stamp)
        for got, want in zip(session(path).run(None, inputs), expected, strict=True):
            assert_same(got, want, 1e-3, 1e-5)
        mended += 1
    assert mended > count / 8


def test_node_tests_under_another_stamp_keep_their_outputs(save):
    unsettled = list(restamp_node_tests(save, 300, seed=1))
    assert len(unsettled) <= 5, [(name, stamp, result.codes) for name, stamp, result in unsettled]
