"""The shapes of ONNX Runtime's own operators, held against what it computes."""

import numpy as np
import onnx
import pytest
from onnx import helper

from helpers import check, outputs, parse, run

SIZES = {"b": 2, "s": 3, "p": 5}
X, VECTOR = "float[b,s,8] x", "float[8] g"
SCALES = "float k, uint8 z"

# Inputs, a node, and the shapes of its outputs.
CASES = [
    (
        f"{X}, float[8,24] w, float[24] v, float[2,b,2,p,4] past",
        'y, z = Attention<num_heads = 2>(x, w, v, "", past)',
        "[b,s,8] [2,b,2,s + p,4]",
    ),
    (
        f"{X}, float[8,20] w, float[20] v",
        "y = Attention<num_heads = 2, qkv_hidden_sizes = [4,4,12]>(x, w, v)",
        "[b,s,12]",
    ),
    (
        f"{X}, float[b,p,8] k, float[b,p,12] v",
        "y = MultiHeadAttention<num_heads = 2>(x, k, v)",
        "[b,s,12]",
    ),
    (
        f"{X}, float[b,2,p,4] past",
        'y, z, u = MultiHeadAttention<num_heads = 2>(x, x, x, "", "", "", past, past)',
        "[b,s,8] [b,2,s + p,4] [b,2,s + p,4]",
    ),
    (
        "float[1,1,32] x, int32[1] zero, int32 one",
        "y, z, u = GroupQueryAttention<num_heads = 2, kv_num_heads = 1>"
        '(x, "", "", "", "", zero, one)',
        "[1,1,16] [1,1,?,8] [1,1,?,8]",
    ),
    (
        f"int32[b,s] i, float[9,8] w, {VECTOR}",
        'y, z = EmbedLayerNormalization(i, "", w, w, "", g, g)',
        "[b,s,8] [b]",
    ),
    (f"{X}, {VECTOR}", 'y, "", "", z = SkipLayerNormalization(x, x, g, g)', "[b,s,8] [b,s,8]"),
    (f"{X}, {VECTOR}", "y = SkipSimplifiedLayerNormalization(x, x, g)", "[b,s,8]"),
    (f"{X}, {VECTOR}", "y = BiasGelu(x, g)", "[b,s,8]"),
    (X, "y = FastGelu(x)", "[b,s,8]"),
    (f"{X}, float[b,p,8] w", "y = FusedMatMul<transB = 1>(x, w)", "[b,s,p]"),
    (f"{X}, float[s,8,4] w", "y = FusedMatMul<transBatchA = 1>(x, w)", "[s,b,4]"),
    (f"{X}, uint8[8,4] w, {SCALES}", "y = DynamicQuantizeMatMul(x, w, k, z)", "[b,s,4]"),
    (
        "float[b,s,32] x, uint8[4,1,16] w, float[4] k",
        "y = MatMulNBits<K = 32, N = 4, bits = 4, block_size = 32>(x, w, k)",
        "[b,s,4]",
    ),
    (
        "uint8[9,16] w, int64[b,s] i, float[9,1] k",
        "y = GatherBlockQuantized<block_size = 32>(w, i, k)",
        "[b,s,32]",
    ),
    (
        "float[b,2,6,6] x, float[4,2,3,3] w",
        'y = FusedConv<activation = "Relu", strides = [2,2]>(x, w)',
        "[b,4,2,2]",
    ),
    (f"uint8[b,1] x, uint8[s] w, {SCALES}", "y = QLinearAdd(x, k, z, w, k, z, k, z)", "[b,s]"),
    (f"uint8[b,4] x, {SCALES}", "y = QLinearConcat<axis = 1>(k, z, x, k, z, x, k, z)", "[b,8]"),
    (
        f"uint8[b,6,6,3] x, {SCALES}",
        "y = QLinearAveragePool<kernel_shape = [2,3], channels_last = 1>(x, k, z, k, z)",
        "[b,5,4,3]",
    ),
    (
        f"uint8[b,4] x, uint8[5,4] w, {SCALES}",
        'y = QGemm<transB = 1>(x, k, z, w, k, z, "", k, z)',
        "[b,5]",
    ),
    (
        f"uint8[b,6,6,2] x, uint8[4,2,3,3] w, {SCALES}",
        "y = QLinearConv<channels_last = 1>(x, k, z, w, k, z, k, z)",
        "[b,4,4,4]",
    ),
    (
        "float[s,b,4] x, uint8[1,4,8] w, uint8[1,2,8] r, float[1] k, uint8[1] z",
        'y, u = DynamicQuantizeLSTM<hidden_size = 2>(x, w, r, "", "", "", "", "", k, z, k, z)',
        "[s,1,b,2] [1,b,2]",
    ),
    (
        "float[b,2,6,6] x, float[s,4] r, int32[s] i, int32[2] n",
        "y = CropAndResize(x, r, i, n)",
        "[s,2,?,?]",
    ),
    (f"{X}, int64[b,s] i, float[9,2] c", "y = RotaryEmbedding(x, i, c, c)", "[b,s,8]"),
    (f"{X}, int32 axis", "y = ExpandDims(x, axis)", "[?,?,?,?]"),
    ("float[b,4] x, float[s,4] w", "y = CDist(x, w)", "[b,s]"),
]


def model_of(inputs, node):
    body = node.replace(" = ", " = com.microsoft.", 1)
    header = '<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>'
    model = parse(f"{header} g ({inputs}) => () {{ {body} }}")
    model.graph.output.extend(
        onnx.ValueInfoProto(name=name) for name in model.graph.node[0].output if name
    )
    return model


def sizes_of(value):
    return [dim.dim_param or dim.dim_value or "?" for dim in value.type.tensor_type.shape.dim]


def feed(model):
    return {
        value.name: np.full(
            [SIZES.get(size, size) for size in sizes_of(value)],
            value.name != "zero",
            helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type),
        )
        for value in model.graph.input
    }


@pytest.mark.parametrize(("inputs", "node", "shapes"), CASES, ids=[case[1][:50] for case in CASES])
def test_infer_declares_what_the_runtime_gives(inputs, node, shapes, save, tmp_path):
    model = model_of(inputs, node)
    run("infer", save(model), "-o", tmp_path / "out.onnx")
    declared = [sizes_of(value) for value in onnx.load(tmp_path / "out.onnx").graph.output]
    assert " ".join(f"[{','.join(map(str, sizes))}]" for sizes in declared) == shapes
    for sizes, result in zip(declared, outputs(model, **feed(model)), strict=True):
        for size, actual in zip(sizes, result.shape, strict=True):
            assert (
                size == "?" or sum(SIZES.get(t) or int(t) for t in str(size).split(" + ")) == actual
            )


@pytest.mark.parametrize(
    ("inputs", "node"),
    [
        ("float[2,3,8] x, float[6] g", "y = BiasGelu(x, g)"),
        ("float[2,3,8] x, float[6,24] w, float[24] v", "y = Attention<num_heads = 2>(x, w, v)"),
        ("float[2,3,8] x", "y = MultiHeadAttention<num_heads = 3>(x, x, x)"),
        ("float[2,3,8] x", "y = FusedMatMul(x, x)"),
    ],
)
def test_operands_that_do_not_fit_are_a_fault(inputs, node, save):
    model = model_of(inputs, node)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", 1, [None] * 3))
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        outputs(model, **{v.name: np.ones(sizes_of(v), "f4") for v in model.graph.input})
    faults = check(save(model)).json["faults"]
    assert [fault["code"] for fault in faults] == ["shape-mismatch"]
    assert faults[0]["message"].startswith(model.graph.node[0].op_type)


@pytest.mark.parametrize(
    ("op_type", "name", "value"),
    [
        ("Attention", "num_heads", -1),
        ("Attention", "qkv_hidden_sizes", [8]),
        ("SkipLayerNormalization", "epsilon", -1.0),
        ("GatherBlockQuantized", "bits", 3),
        ("MatMulNBits", "block_size", 24),
        ("FusedConv", "auto_pad", "foo"),
        ("DynamicQuantizeLSTM", "clip", 0.0),
        ("RotaryEmbedding", "rotary_embedding_dim", 4),
        ("CDist", "metric", "cosine"),
    ],
)
def test_a_setting_that_the_runtime_refuses_is_a_fault(op_type, name, value, save):
    inputs, node, _ = next(case for case in CASES if f"= {op_type}" in case[1])
    model = model_of(inputs, node)
    assert not {"attribute-value", "missing-attribute"} & set(check(save(model)).codes)
    settings = model.graph.node[0].attribute
    for setting in [setting for setting in settings if setting.name == name]:
        settings.remove(setting)
    settings.append(helper.make_attribute(name, value))
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        outputs(model, **feed(model))
    assert {"attribute-value", "missing-attribute"} & set(check(save(model)).codes)
