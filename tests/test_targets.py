"""Targets, and whether the `ort` tables say what the installed ONNX Runtime does."""

import json
import random

import numpy as np
import onnx
import onnxruntime as ort
import pytest

from helpers import check, checker_error, ort_error, parse, run, session

INSTALLED = f"ort:{ort.__version__}"
RELU = "g (float[2] x) => (float[2] y) { y = Relu(x) }"


def faults_of(paths):
    """Whether `check` finds fault with each model, under the installed release."""
    lines = run("check", *paths, "--target", INSTALLED, "--format", "json").stdout.splitlines()
    assert len(lines) == len(paths)
    return [bool(json.loads(line)["faults"]) for line in lines]


@pytest.mark.parametrize(
    ("spelling", "used"),
    [
        ("onnx", "onnx"),
        ("ort:1.17", "ort:1.17"),
        ("ort:1.24.2", "ort:1.24"),
        ("ort:1.999", "ort:1.32"),
        ("ort:99999999999999999999", "ort:1.32"),
        ("tensorrt", "tensorrt:11"),
        ("tensorrt:10", "tensorrt:10"),
        ("tensorrt-rtx", "tensorrt-rtx"),
        ("opencv:5.1", "opencv"),
        ("openvino", "openvino"),
        ("tensorrt:8", "tensorrt:8.6"),
        ("tensorrt:8.6.1.6", "tensorrt:8.6"),
        ("tensorrt:9.3", "tensorrt:8.6"),
        ("tensorrt:10.3", "tensorrt:10.3"),
    ],
)
def test_a_version_takes_the_nearest_table_at_or_below_it(save, spelling, used):
    assert check(save(RELU), "--target", spelling).json["target"] == used


@pytest.mark.parametrize(
    ("spelling", "advice"),
    [
        ("coreml", "the targets are onnx, ort[:VERSION], tensorrt[:VERSION], tensorrt-rtx, "),
        ("orts", "unknown target"),
        ("onnx:17", "unknown target"),
        ("ort:", "write it like ort:1.24"),
        ("ort:1.", "write it like ort:1.24"),
        ("ort:1.24x", "write it like ort:1.24"),
        ("ort:1.2", "the oldest known is ort:1.16"),
        ("opencv:4.10", "the oldest known is opencv"),
        ("tensorrt:8.5", "the oldest known is tensorrt:8.6"),
    ],
)
def test_a_bad_target_is_a_usage_error(save, spelling, advice):
    result = run("check", save(RELU), "--target", spelling)
    assert result.returncode == 2
    assert advice in result.stderr


def test_a_missing_kernel_names_the_first_release_that_has_it(save):
    model = save("g (double[2] x) => (double[2] y) { y = Cos(x) }")
    assert check(model, "--target", "onnx").returncode == 0
    result = check(model, "--target", "ort:1.17")
    assert result.returncode == 1
    assert "ONNX Runtime 1.29 is the first" in result.stdout
    assert check(model, "--target", "ort:1.28").returncode == 1
    assert check(model, "--target", "ort:1.29").returncode == 0


def test_a_kernel_that_only_loads_is_a_fault_of_the_run(save):
    path = save("""g (double[1,1,1] x, double[1,3,1] w) => (double[1,1,1,1] y) {
        y = GRU<hidden_size=1>(x, w, w) }""")
    (fault,) = check(path, "--target", "ort:1.24").json["faults"]
    assert fault["rejected_by"] == ["run"]


def test_the_runtimes_own_operators_are_checked(save):
    text = """<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>
    g (TYPE[2] x) => (TYPE[2] y) { y = com.microsoft.QuickGelu(x) }"""
    paths = [save(text.replace("TYPE", name), name) for name in ("float", "float16", "int32")]
    assert faults_of(paths) == [ort_error(path) is not None for path in paths]
    assert faults_of(paths) == [False, False, True]


@pytest.mark.parametrize(
    "graph",
    [
        """(float[1,2] x) => (seq(map(int64, float)) y)
        { y = ai.onnx.ml.ZipMap<classlabels_int64s=[0, 1]>(x) }""",
        """(float[1,2] x) => (seq(map(string, float)) y)
        { y = ai.onnx.ml.ZipMap<classlabels_strings=["a", "b"]>(x) }""",
        """(map(string, float) x) => (float[1,2] y)
        { y = ai.onnx.ml.DictVectorizer<string_vocabulary=["a", "b"]>(x) }""",
        "(map(int64, float) x) => (float[1,?] y) { y = ai.onnx.ml.CastMap(x) }",
    ],
)
def test_kernels_on_maps_are_found(save, graph):
    path = save(f'<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 3]> g {graph}')
    assert ort_error(path) is None
    assert check(path, "--target", INSTALLED).codes == []


def test_verdicts_on_onnx_node_tests_agree_with_the_runtime(onnx_models):
    models = [m for m in onnx_models if m.parts[-3] == "node" and checker_error(m) is None]
    assert len(models) > 1000
    disagreements = [
        model.parent.name
        for model, faulty in zip(models, faults_of(models), strict=True)
        if faulty != (ort_error(model) is not None)
    ]
    assert len(disagreements) <= 8, disagreements


TYPES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float double"
UNARY = """Abs Acos Atan Ceil Celu Cos Elu Erf Exp Floor Gelu HardSigmoid HardSwish Hardmax Identity
    LeakyRelu Log LogSoftmax LpNormalization Mish Neg Reciprocal ReduceL1 ReduceL2 ReduceLogSum
    ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Round
    Selu Shrink Sigmoid Sign Sin Softmax Softplus Softsign Sqrt Tan Tanh ThresholdedRelu Transpose
    Trilu BitwiseNot Det EyeLike"""
BINARY = "Add BitwiseAnd Div Gemm MatMul Max Mean Min Mul PRelu Sub Sum"
# x and w have the type under test, and v a second one. All are 2 by 2, and full of ones.
FORMS = [
    *(f"y = {name}(x)" for name in UNARY.split()),
    *(f"y = {name}(x, w)" for name in BINARY.split()),
    *(f"y = {name}(x, w)" for name in ("Equal", "Greater", "GreaterOrEqual", "Less")),
    *(f"y = {name}(x)" for name in ("ArgMax", "ArgMin", "IsInf", "IsNaN", "NonZero", "Unique")),
    *["y = Pow(x, v)", "y = CastLike(x, v)", "y = Where(c, x, w)"] * 4,
    'y = BitShift<direction="LEFT">(x, w)',
    'y = Einsum<equation="ij,jk->ik">(x, w)',
    'y = ScatterElements<reduction="add">(x, i, w)',
    'y = ScatterElements<reduction="max">(x, i, w)',
    "y = Mod<fmod=1>(x, w)",
    "y = Clip(x)",
    "k = Constant<value_int=1>() high = CastLike(k, x) y = Clip(x, , high)",
    "k = Constant<value_ints=[1]>() y, j = TopK(x, k)",
    "k = Constant<value_ints=[1, 1, 1, 1]>() y = Pad(x, k)",
    "k = Constant<value_ints=[2, 2, 2]>() y = Expand(x, k)",
    "k = Constant<value_int=0>() y = CumSum(x, k)",
    "k = Constant<value_floats=[2.0, 2.0]>() y = Resize(x, , k)",
    "k = Constant<value_ints=[1, 1, 2, 2]>() u = Reshape(x, k) y = Conv(u, u)",
    "k = Constant<value_ints=[1, 1, 2, 2]>() u = Reshape(x, k) y = MaxPool<kernel_shape=[1, 1]>(u)",
]


def random_valid_model(chance):
    while True:
        first, second = chance.choices(TYPES.split(), k=2)
        inputs = f"{first}[2,2] x, {first}[2,2] w, {second}[2,2] v, bool[2,2] c, int64[2,2] i"
        opset = chance.choice([11, 13, 14, 16, 17, 18, 19, 20])
        model = parse(f"g ({inputs}) => () {{ {chance.choice(FORMS)} }}", opset)
        inferred = onnx.shape_inference.infer_shapes(model).graph.value_info
        model.graph.output.extend(info for info in inferred if info.name == "y")
        if model.graph.output and checker_error(model) is None:
            return model


def fails_in_runtime(model):
    try:
        loaded = session(model)
        kinds = {i.name: i.type.tensor_type.elem_type for i in model.graph.input}
        to_numpy = onnx.helper.tensor_dtype_to_np_dtype
        loaded.run(None, {name: np.ones((2, 2), to_numpy(kind)) for name, kind in kinds.items()})
    except Exception:
        return True
    return False


def test_verdicts_on_a_sweep_of_types_agree_with_the_runtime(save):
    chance = random.Random(1)
    models = [random_valid_model(chance) for _ in range(1000)]
    ours = faults_of([save(model, f"{i}.onnx") for i, model in enumerate(models)])
    theirs = list(map(fails_in_runtime, models))
    assert 100 < sum(theirs) < 900
    wrong = [m for m, a, b in zip(models, ours, theirs, strict=True) if a != b]
    assert list(map(onnx.printer.to_text, wrong)) == []
