"""TensorFlow's operators as tf2onnx leaves them, with what NumPy says that each computes."""

import colorsys
import math

import numpy as np
import onnx

RNG = np.random.default_rng(0)
X, Y = RNG.uniform(-3, 3, (2, 4, 3)).astype(np.float32)
X[0, 0] = Y[1, 1] = 0
TINY = np.float32([1e-9, -1e-6, 3e-4, 0, 0.5, 30, np.inf])
WHOLE = np.int32([[4, -1, 0], [2, 2, 7]])
ROWS = np.int32([[1], [0], [1]])
IDS = np.int32([2, -1, 0, 2])
IMAGE = np.arange(24, dtype=np.int64).reshape(1, 3, 4, 2)
WORDS = np.array(["cat", "dog"], object)
ZERO, OPEN = np.int32(0), np.int32(-1)

# operator: [(graph text, inputs by name, expected outputs), ...]
CASES = {}


def _declared(array, name):
    elem = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(array.dtype))
    return f"{elem.lower()}{list(array.shape) or ''} {name}"


def case(operators, operands, expected, constants_from=9, **attributes):
    arrays = {f"x{i}": np.asarray(operand) for i, operand in enumerate(operands)}
    inputs = dict(list(arrays.items())[:constants_from])
    constants = [
        f"{_declared(array, name)} = {{{', '.join(map(str, array.flat))}}}"
        for name, array in arrays.items()
        if name not in inputs
    ]
    settings = ", ".join(f"{k} = {v!r}".replace("'", '"') for k, v in attributes.items())
    several = expected if isinstance(expected, tuple) else [expected]
    results = {f"y{i}": np.asarray(result) for i, result in enumerate(several)}
    expected = list(results.values())
    for operator in operators.split():
        text = f"""g ({", ".join(_declared(array, name) for name, array in inputs.items())})
            => ({", ".join(_declared(array, name) for name, array in results.items())})
            {f"<{', '.join(constants)}>" if constants else ""}
            {{ {", ".join(results)} =
                {operator}{f"<{settings}>" if settings else ""}({", ".join(arrays)}) }}"""
        CASES.setdefault(operator, []).append((text, inputs, expected))


def scattered(ufunc, into, at, updates):
    into = into.copy()
    ufunc.at(into, at, updates)
    return into


def with_diagonal(matrix, diagonal):
    matrix = matrix.copy()
    np.fill_diagonal(matrix, diagonal)
    return matrix


case("AccumulateNV2", [X, Y, X], X + Y + X)
case("ApproximateEqual", [X, Y], abs(X - Y) < 1.5, tolerance=1.5)
case("ClipByValue", [X, Y - 1, Y + 1], np.clip(X, Y - 1, Y + 1))
case("Cross", [X, Y], np.cross(X, Y))
case("Erfc", [X], np.vectorize(math.erfc)(X).astype(np.float32))
case("EuclideanNorm", [X, np.int32([1])], np.linalg.norm(X, axis=1), constants_from=1)
case("Expm1", [TINY], np.expm1(TINY))
case("Log1p", [TINY], np.log1p(TINY))
case("Log1p", [TINY.astype(np.float16)], np.log1p(TINY.astype(np.float16)))
case("Inv", [X + 4], 1 / (X + 4))
case("Invert", [WHOLE], ~WHOLE)
case("Invert", [WHOLE.astype(np.uint8)], ~WHOLE.astype(np.uint8))
case("IsFinite", [np.float32([1, np.nan, -np.inf])], [True, False, False])
case("L2Loss", [X], (X * X).sum() / 2)
case("MulNoNan", [np.float32([np.inf, 2]), np.float32([0, 3])], np.float32([0, 6]))
case("Rint", [np.float32([0.5, 1.5, -2.5, 2.6])], np.float32([0, 2, -2, 3]))
case("TruncateMod", [WHOLE - 5, np.int32(3)], np.fmod(WHOLE - 5, 3))
case("Xdivy", [np.float32([0, 3]), np.float32([0, 2])], np.float32([0, 1.5]))
case("Xlogy", [np.float32([0, 3]), np.float32([0, 2])], np.float32([0, 3 * np.log(2)]))
case("Xlog1py", [np.float32([0, 3]), np.float32([-1, 1])], np.float32([0, 3 * np.log(2)]))
case("Bitcast", [WHOLE], WHOLE.view(np.uint32), type=12)
for n in (1, 2, 9, 4):
    # The rows are shuffled and the corner is 0, so that only pivoting gives an answer.
    square = np.roll(RNG.uniform(-1, 1, (2, n, n)) + 5 * np.eye(n), 1, 1).astype(np.float32)
    square[:, 0, 0] *= n == 1
    case("MatrixInverse", [square], np.linalg.inv(square))
case("MatrixInverse", [square], np.linalg.inv(square).swapaxes(1, 2), adjoint=1)
case("Cholesky", [np.tril(square @ square.swapaxes(1, 2))],
     np.linalg.cholesky(square @ square.swapaxes(1, 2)))  # fmt: skip
FULL = square[0] + 3 * np.eye(4, dtype=np.float32)
case("MatrixTriangularSolve", [FULL, X], np.linalg.solve(np.tril(FULL), X))
case("MatrixTriangularSolve", [FULL, X], np.linalg.solve(np.triu(FULL).T, X), lower=0, adjoint=1)
WITH_SINGULAR = np.stack([*square, np.ones((4, 4), np.float32)])
case("LogMatrixDeterminant", [WITH_SINGULAR], tuple(np.linalg.slogdet(WITH_SINGULAR)))
case("MatrixSolve", [square[0], X], np.linalg.solve(square[0], X))
case("MatrixDeterminant", [square], np.linalg.det(square))

case("CheckNumericsV2", [X], X, message="")
case("DeepCopy EnsureShape GuaranteeConst PreventGradient Snapshot", [X], X)
case("Rank", [X], np.int32(2))
case("ReverseV2", [X, np.int32([0, -1])], X[::-1, ::-1], constants_from=1)
case("Bucketize", [WHOLE], np.digitize(WHOLE, [0, 2.5]).astype("i"), boundaries=[0.0, 2.5])
SORTED, SOUGHT = np.int32([[1, 3, 3, 8]]), np.int32([[3, 0, 9]])
case("LowerBound", [SORTED, SOUGHT], np.int32([[1, 0, 4]]))
case("UpperBound", [SORTED, SOUGHT], np.int64([[3, 0, 4]]), out_type=7)
SCORES = np.float32([[3, 1, 1, 0], [3, 2, 1, 0], [np.inf, 2, 1, 0]])
case("InTopK", [SCORES, np.int32([2, 2, 1])], [True, False, False], k=2)
case("InTopKV2", [SCORES, np.int32([2, 2, 1]), np.int32(2)], [True, False, False])
HOT = np.where(WHOLE[..., None] == np.arange(5), 2.5, -1.0)
case("OneHot", [WHOLE, np.int32(5), 2.5, -1.0], HOT, axis=-1)
case("OneHot", [WHOLE, np.int32(5), 2.5, -1.0], np.moveaxis(HOT, 2, 0), axis=0)
case("MatrixBandPart", [X, np.int64(1), np.int64(-1)], np.triu(X, -1))
case("MatrixBandPart", [X, np.int64(-1), np.int64(0)], np.tril(X))
case("MatrixDiag", [X[1]], np.diag(X[1]))
case("MatrixDiagV2 MatrixDiagV3", [X[1], ZERO, OPEN, OPEN, np.float32(0)], np.diag(X[1]), 1)
case("MatrixSetDiag", [X, Y[0]], with_diagonal(X, Y[0]))
case("MatrixSetDiagV2 MatrixSetDiagV3", [X.T.copy(), Y[0], ZERO], with_diagonal(X.T, Y[0]), 2)
UFUNCS = {"Add": np.add, "Sub": np.subtract, "Max": np.maximum, "Min": np.minimum}
for name, ufunc in UFUNCS.items():
    case(f"TensorScatter{name}", [X, ROWS, Y[:3]], scattered(ufunc, X, ROWS[:, 0], Y[:3]))
case("TensorScatterUpdate", [X, ROWS[:2], Y[:2]], np.concatenate([Y[1::-1], X[2:]]))
case("ScatterNd", [ROWS, Y[:3], np.int32([4, 3])], scattered(np.add, 0 * X, ROWS[:, 0], Y[:3]))
case("UnsortedSegmentSum", [X, IDS, np.int32(3)], np.stack([X[2], 0 * X[0], X[0] + X[3]]))
case("UnsortedSegmentProd", [X, IDS, np.int32(3)], np.stack([X[2], X[0] ** 0, X[0] * X[3]]))
case("SegmentSum", [X, np.int32([0, 0, 1, 1])], X[::2] + X[1::2])
case("SegmentProd", [X, np.int32([0, 0, 1, 1])], X[::2] * X[1::2])
SIZE = np.int32([2, 3])
case("ResizeNearestNeighbor", [IMAGE, SIZE], IMAGE[:, [0, 1]][:, :, [0, 1, 2]])
case("ResizeNearestNeighbor", [IMAGE, SIZE], IMAGE[:, [0, 2]][:, :, [0, 2, 3]], align_corners=1)
case("ResizeNearestNeighbor", [IMAGE, SIZE], IMAGE[:, ::2][:, :, [0, 2, 3]], half_pixel_centers=1)
# The image is 8 * row + 2 * column + channel, so it is its own interpolation.
for rows, columns, settings in [
    ([0, 1.5], [0, 4 / 3, 8 / 3], {}),
    ([0, 2], [0, 1.5, 3], {"align_corners": 1}),
    ([0.25, 1.75], [1 / 6, 1.5, 17 / 6], {"half_pixel_centers": 1}),
]:
    row, column, channel = np.ix_(rows, columns, [0, 1])
    case("ResizeBilinear", [IMAGE, SIZE], np.float32([8 * row + 2 * column + channel]), **settings)
case(
    "StringJoin",
    [WORDS, WORDS[::-1], WORDS],
    WORDS + "-" + WORDS[::-1] + "-" + WORDS,
    separator="-",
)
case("StaticRegexFullMatch", [WORDS], [True, False], pattern="c.*")
case("Diag", [X[1]], np.diag(X[1]))
case("DiagPart", [FULL], np.diag(FULL))
case("BroadcastArgs", [np.int32([2, 1, 3]), np.int32([4, 1])], np.int32([2, 4, 3]))
case("Cumsum", [X, ZERO], np.cumsum(X[::-1], 0)[::-1] - X, exclusive=1, reverse=1)
case("NthElement", [X, np.int32(0)], X.min(1))
case("NthElement", [WHOLE, np.int32(1)], np.int32([0, 2]), reverse=1)
case("HistogramFixedWidth", [WHOLE, np.int32([0, 6]), np.int32(4)], np.int32([2, 2, 1, 1]))
RGB = np.float32([*RNG.uniform(0, 1, (12, 3)), [0, 0, 0], [0.5, 0.5, 0.5], [1, 0.2, 1]])
HSV = np.float32([colorsys.rgb_to_hsv(*pixel) for pixel in RGB])
case("RGBToHSV", [RGB], HSV)
case("HSVToRGB", [HSV], RGB)
LOWEST, HIGHEST = np.full(3, np.finfo(np.float32).min), np.full(3, 2**31 - 1, np.int32)
case("UnsortedSegmentMax SegmentMax", [X, IDS, np.int32(3)], [X[2], LOWEST, X[::3].max(0)])
case("UnsortedSegmentMin", [WHOLE, np.int32([1, 1]), np.int32(2)], [HIGHEST, WHOLE.min(0)])
GAPPED = np.int32([0, 0, 2, 2])
case("SegmentMin", [X, GAPPED], [X[:2].min(0), 0 * X[0], X[2:].min(0)])
case("SegmentMean", [X, GAPPED], [X[:2].mean(0), 0 * X[0], X[2:].mean(0)])
# What tf2onnx leaves of a SparseSegmentSum.
case("SegmentSum", [X, np.int32([3, 1, 1]), np.int32([0, 0, 1])], [X[3] + X[1], X[1]])
TABLE = np.array([["a", "b", "c"], ["d", "", "f"]], object)
case("ReduceJoin", [TABLE, OPEN], np.array(["a b c", "d  f"], object), 1, separator=" ")
PADDED = np.pad(np.float32(IMAGE), [(0, 0), (1, 1), (0, 1), (0, 0)], constant_values=-np.inf)
# Axes: image, row, column, channel, and the row and column in the window.
WINDOWS = np.lib.stride_tricks.sliding_window_view(PADDED, (3, 2), (1, 2))[:, ::2, :, :, ::2]
SWEEP = {"strides": [1, 2, 1, 1], "rates": [1, 2, 1, 1], "padding": "SAME"}
PATCHES = np.maximum(WINDOWS, 0).transpose(0, 1, 2, 4, 5, 3).reshape(1, 2, 4, 8)
case("ExtractImagePatches", [np.float32(IMAGE)], PATCHES, ksizes=[1, 2, 2, 1], **SWEEP)
FILTER = np.float32(RNG.uniform(-9, 9, (2, 2, 2)))
DILATED = (WINDOWS + FILTER.transpose(2, 0, 1)).max((4, 5))
case("Dilation2D", [np.float32(IMAGE), FILTER], DILATED, **SWEEP)
