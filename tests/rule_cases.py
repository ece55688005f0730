"""Samples for the operators and settings that ONNX's node tests do not reach."""

import math

import numpy as np
from samples import written

IMAGE = "g (float[2,4,3,5] x) => (float[?,?,?,?] y)"
PAIR = "g (float[2,3] x, float[2,3] z) => (float[2,3] y)"
ML = '<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 1]>'
ORT = '<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>'
PREVIEW = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.preview": 1]>'
STATS = np.array([[2], [3]])
GAPS = [[1, np.nan, 3], [np.nan, 0, 1e10 + 1]]
SCALES = "<float[4] s = {1, 1, 2, 3}>"


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))).astype(x.dtype)


def byte_conv(x, w):
    return (x[:, :, 1:] * w[0, 0, 1] + x[:, :, :-1] * w[0, 0, 0]).astype(x.dtype)


def weighted(weights, v):
    return (weights / weights.sum(-1, keepdims=True) @ v).astype(v.dtype)


def capped_window(q, k, v, mask):
    """A query sees itself and the key before it."""
    scores = 2 * np.tanh(q @ k.swapaxes(2, 3) / 2 / 2) + mask
    return weighted(np.exp(scores) * (np.eye(3) + np.eye(3, k=-1)), v)


# By operator: the arguments of `written`.
CASES = {
    "Affine": [(f"{IMAGE} {{ y = Affine<alpha = 0.5, beta = 2.0>(x) }}", 9)],
    "Attention": [
        (
            """g (float[1,2,3,4] q, float[1,2,3,4] k, float[1,2,3,4] v, float[3,3] mask)
            => (float[1,2,3,4] y) {
            y = Attention<softcap = 2.0, is_causal = 1, left_window_size = 1>(q, k, v, mask) }""",
            25,
            capped_window,
        )
    ],
    "AveragePool": [
        (
            f"""{IMAGE} {{ y = AveragePool<kernel_shape = [2, 3], strides = [2, 3], ceil_mode = 1,
            pads = [1, 1, 1, 0], count_include_pad = {counts}>(x) }}""",
            22,
        )
        for counts in (0, 1)
    ]
    + [
        (
            f"""{IMAGE} {{ y = AveragePool<kernel_shape = [2, 3], strides = [1, 2],
            pads = [1, 1, 1, 0], count_include_pad = 1>(x) }}""",
            17,
        )
    ],
    "BatchNormalization": [
        (
            """g (float16[2,2,3] x) => (float16[2,2,3] y) <float[2] s = {2, 3}> {
            y = BatchNormalization(x, s, s, s, s) }""",
            17,
            lambda x: ((x - STATS) / np.sqrt(STATS) * STATS + STATS).astype(x.dtype),
        )
    ],
    **{
        f"Bitwise{name}": [
            (
                f"g ({kind}[4] x, {kind}[4] z) => ({kind}[4] y) {{ y = Bitwise{name}(x, z) }}",
                18,
                None,
                {"x": [-(2**63), 2**63 - 1, -5, 2**40 + 129], "z": [-1, -7, 2**62 + 1, 200]},
            )
            for kind in ("int64", "int8", "uint64")
        ]
        for name in ("And", "Or", "Xor")
    },
    "Cast": [
        (
            f"g (int64[4] x) => ({name}[4] y) {{ y = Cast<to = {number}>(x) }}",
            17,
            None,
            {"x": [-300, 0, 130, 70000]},
        )
        for name, number in (("uint8", 2), ("int8", 3), ("bool", 9))
    ],
    "CausalConvWithState": [
        (
            """g (float[2,3,5] x, float[3,1,2] w) => (float[2,3,5] y) {
            y, state = CausalConvWithState(x, w) }""",
            27,
            lambda x, w: np.pad(x, [(0, 0), (0, 0), (1, 0)])[..., :-1] * w[..., 0] + x * w[..., 1],
        )
    ],
    "Conv": [
        ("g (int8[1,1,5] x, int8[1,1,2] w) => (int8[1,1,4] y) { y = Conv(x, w) }", 17, byte_conv)
    ],
    "ConvInteger": [
        ("g (int8[1,1,5] x, int8[1,1,2] w) => (int32[1,1,4] y) { y = ConvInteger(x, w) }", 17)
    ],
    "Crop": [
        (f"{IMAGE} {{ y = Crop<border = [2, 1, 1, 0]>(x) }}", 9),
        (f"{IMAGE} {{ y = Crop<border = [2, 1, 0, 0], scale = [1, 2]>(x) }}", 9),
    ],
    "DequantizeLinear": [
        (
            f"""<ir_version: 10, opset_import: ["": 21]> g (float[3] s) => (float[3,2] y)
            <{kind}[3,2] x = {{248, 113, 90}}, {kind}[3] z = {{159, 2}}> {{
            y = DequantizeLinear<axis = 0>(x, s, z) }}""",
            21,
        )
        for kind in ("int4", "uint4")
    ],
    "DynamicSlice": [
        (f"{IMAGE} <int64[1] a = {{1}}, int64[1] b = {{2}}> {{ y = DynamicSlice(x, a, b) }}", 9)
    ],
    "Equal": [
        (
            "g (float[4] x, float[4] z) => (bool[4] y) { y = Equal(x, z) }",
            17,
            None,
            {"x": [1, np.nan, np.inf, 2], "z": [1, np.nan, np.inf, 3]},
        )
    ],
    "Expm1": [(f"{IMAGE} {{ y = Expm1(x) }}", 29, lambda x: np.expm1(x))],
    "FlexAttention": [
        (
            f"""{PREVIEW} g (float[1,2,3,4] q, float[1,2,3,4] k, float[1,2,3,4] v)
            => (float[1,2,3,4] y) {{ y = ai.onnx.preview.FlexAttention<score_mod =
            h (float[1,2,3,3] s) => (float[1,2,3,3] t) <float cap = {{2}}> {{
            u = Tanh(s) t = Mul(u, cap) }}>(q, k, v) }}""",
            1,
            lambda q, k, v: weighted(np.exp(2 * np.tanh(q @ k.swapaxes(2, 3) / 2)), v),
        )
    ],
    "GlobalLpPool": [(f"{IMAGE} {{ y = GlobalLpPool<p = 3>(x) }}", 17)],
    "ImageScaler": [
        (f"{IMAGE} {{ y = ImageScaler<scale = 0.5, bias = [1.0, 2.0, 3.0, 4.0]>(x) }}", 9)
    ],
    "Imputer": [
        (
            f"""{ML} g (double[2,3] x) => (double[2,3] y) {{ y = ai.onnx.ml.Imputer
            <imputed_value_floats = [0.5, 1.5, 2.5], replaced_value_float = {mark}>(x) }}""",
            1,
            None,
            {"x": GAPS},
        )
        for mark in ("nan", "0.0")
    ],
    "Log1p": [(f"{IMAGE} {{ t = Abs(x) y = Log1p(t) }}", 29, lambda x: np.log1p(abs(x)))],
    **{
        name: [(f"g (float[2,1] x, float[3] z) => (float[2,3] y) {{ y = {name}(x, z) }}", 17)]
        for name in ("Max", "Min")
    },
    "MatMulInteger": [
        ("g (int8[2,3] x, int8[3,2] w) => (int32[2,2] y) { y = MatMulInteger(x, w) }", 17)
    ],
    "MatMulNBits": [
        (
            f"""{ORT} g (float[2,20] x, uint8[3,2,16] w, float[6] s, uint8[6] z)
            => (float[2,3] y) {{
            y = com.microsoft.MatMulNBits<K = 20, N = 3, bits = 8, block_size = 16>(x, w, s{zero})
            }}""",
            1,
        )
        for zero in ("", ", z")
    ],
    "Mod": [(f"{PAIR} {{ y = Mod(x, z) }}", 17, lambda x, z: x % z)],
    "OptionalGetElement": [(f"{IMAGE} {{ y = OptionalGetElement(x) }}", 18)],
    "ParametricSoftplus": [
        (f"{IMAGE} {{ y = ParametricSoftplus<alpha = 0.5, beta = 2.0>(x) }}", 9)
    ],
    "Pow": [
        ("g (int64[5] x) => (int64[5] y) <int64 p = {3}> { y = Pow(x, p) }", 17),
        ("g (float x) => (float y) <float p = {3}> { y = Pow(x, p) }", 17),
    ],
    **{
        f"Reduce{name}": [(f"{IMAGE} {{ y = Reduce{name}<noop_with_empty_axes = 1>(x) }}", 18)]
        for name in ("Max", "Mean", "Min", "Prod", "Sum")
    },
    "Range": [
        (
            """g (int64 n) => (float[?] y) <float a = {1}, float d = {2}> {
            end = Cast<to = 1>(n) y = Range(a, end, d) }""",
            17,
            None,
            {"n": 6},
        ),
        (
            "g () => (float[5] y) <float a = {1}, float b = {6}> { y = Range(a, b, a) }",
            17,
        ),
    ],
    "Reshape": [
        (
            "g (float[3,0] x, int64[3] s) => (float[?,?,?] y) { y = Reshape<allowzero = 1>(x, s) }",
            17,
            None,
            {"s": [0, 2, 5]},
        ),
        (
            "g (float[3,4] x, int64[3] s) => (float[?,?,?] y) { y = Reshape<allowzero = 1>(x, s) }",
            17,
            None,
            {"s": [2, -1, 3]},
        ),
    ],
    "Resize": [
        (
            f"""{IMAGE} {SCALES} {{ y = Resize<coordinate_transformation_mode = "asymmetric",
            nearest_mode = "floor", mode = "{mode}">(x, "", s) }}""",
            17,
        )
        for mode in ("nearest", "linear")
    ]
    + [
        (f'{IMAGE} {SCALES} {{ y = Resize(x, "", s) }}', 17),
        (f'{IMAGE} {SCALES} {{ y = Resize<mode = "cubic">(x, "", s) }}', 17),
        (
            f"""{IMAGE} <int64[4] n = {{2, 4, 2, 2}}> {{
            y = Resize<mode = "linear", antialias = 1>(x, "", "", n) }}""",
            18,
        ),
        (
            f"""{IMAGE} <float[0] e = {{}}, int64[4] n = {{2, 4, 5, 7}}> {{
            y = Resize<nearest_mode = "floor",
            coordinate_transformation_mode = "tf_half_pixel_for_nn">(x, e, e, n) }}""",
            11,
        ),
    ],
    "Scale": [(f"{IMAGE} {{ y = Scale<scale = 0.5>(x) }}", 9)],
    "ScaledTanh": [(f"{IMAGE} {{ y = ScaledTanh<alpha = 0.5, beta = 2.0>(x) }}", 9)],
    "Slice": [(f"{IMAGE} <int64[1] a = {{1}}, int64[1] b = {{2}}> {{ y = Slice(x, a, b) }}", 17)],
    "SpaceToDepth": [
        (
            """g (float[1,2,2,4] x) => (float[1,8,1,2] y) {
            y = SpaceToDepth<blocksize = 2, mode = "CRD">(x) }""",
            28,
            lambda x: x.reshape(2, 2, 2, 2).transpose(0, 1, 3, 2).reshape(1, 8, 1, 2),
        )
    ],
    "GeGLU": [(f"{PAIR} {{ y = GeGLU(x, z) }}", 29, lambda x, z: gelu(x) * z)],
    "SwiGLU": [(f"{PAIR} {{ y = SwiGLU(x, z) }}", 28, lambda x, z: x * sigmoid(x) * z)],
}


def written_samples(op_type):
    return [written(*case[:3], **(case[3] if case[3:] else {})) for case in CASES.get(op_type, [])]
