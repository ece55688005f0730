"""The three claims of `verify`: loads, runs, matches."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from verifying import verify

from helpers import ort_error, parse, run

NODE_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"


def identity(type_name):
    return f"g ({type_name}[n] x) => ({type_name}[n] y) {{ y = Identity(x) }}"


@pytest.fixture
def compare(save, tmp_path):
    """Verify an Identity that gives `got` against data that expects `expected`."""

    def run_with(got, expected, *options):
        elem = onnx.helper.np_dtype_to_tensor_dtype(got.dtype)
        model = save(identity(onnx.TensorProto.DataType.Name(elem).lower()))
        np.savez(tmp_path / "data.npz", x=got, y=expected)
        return verify(model, "--data", tmp_path / "data.npz", *options)

    return run_with


def claims(verdict):
    return verdict["loads"], verdict["runs"], verdict["matches"]


def test_without_data_nothing_is_compared(save):
    model = save(identity("float"))
    status, verdict = verify(model)
    assert (status, claims(verdict), verdict["trials"]) == (0, (True, True, None), 3)
    assert "nothing was compared" in run("verify", model).stdout


def test_a_model_that_does_not_load_is_neither_run_nor_compared(corpus):
    folder = corpus / "core-window-reverse"
    status, verdict = verify(folder / "model.onnx", "--data", folder)
    assert (status, claims(verdict)) == (1, (False, None, None))
    assert "Concat_11" in verdict["failure"]
    assert verdict["failure"] in ort_error(folder / "model.onnx")


def test_a_model_that_fails_when_run_names_the_data_set(corpus):
    folder = corpus / "net-unet-pad"
    status, verdict = verify(folder / "model.onnx", "--data", folder)
    assert (status, claims(verdict)) == (1, (True, False, None))
    assert "test_data_set_0" in verdict["failure"]
    assert "onnxruntime_src" not in verdict["failure"]


def test_the_largest_error_and_its_place_over_all_data_sets(save, tmp_path):
    model = save("g (float[a, b] x) => (float[a, b] y, float[a, b] z) { y = Neg(x) z = Abs(x) }")
    x = np.ones((2, 3), "f")
    for name, error in (("a", 0.25), ("b", 0.5), ("c", 0)):
        y = -x
        y[1, 2] += error
        np.savez(tmp_path / f"{name}.npz", x=x, y=y, z=x)
    status, verdict = verify(model, "--data", tmp_path)
    assert (status, claims(verdict), verdict["data_sets"]) == (1, (True, True, False), 3)
    y, z = verdict["outputs"]
    assert (y["mismatch"], y["largest_error"], y["where"]) == ("values", 0.5, "[1, 2] in b.npz")
    assert "got -1, expected -0.5" in y["message"]
    assert (z["mismatch"], z["largest_error"]) == (None, 0)


@pytest.mark.parametrize(
    ("dtype", "got", "expected", "mismatch"),
    [
        ("f4", [1], [1.0001], None),
        ("f4", [1], [1.01], "values"),
        ("f4", [1e-5], [3e-5], "values"),
        ("f4", [5e-4, 5000], [0, 5000], None),
        ("f4", [0.01, -1e9], [0, -1e9], "values"),
        ("f2", [1], [1.004], None),
        ("f2", [1], [1.1], "values"),
        ("f8", [1], [1 + 1e-12], None),
        ("f8", [1], [1.00001], "values"),
        ("f4", [np.nan, np.inf], [np.nan, np.inf], None),
        ("f4", [np.nan], [1], "values"),
        ("f4", [1], [np.inf], "values"),
        ("f4", [-np.inf], [np.inf], "values"),
        ("i8", [2**62], [2**62 + 1], "values"),
        ("i8", [-(2**63)], [2**63 - 1], "values"),
        ("u8", [2**64 - 1], [2**64 - 1], None),
        ("?", [True], [False], "values"),
        ("f4", [1, 1], [[1, 1]], "shape"),
        ("f4", [], [], None),
    ],
)
def test_default_tolerances(compare, dtype, got, expected, mismatch):
    status, verdict = compare(np.array(got, dtype), np.array(expected, dtype))
    assert (status, verdict["outputs"][0]["mismatch"]) == (int(bool(mismatch)), mismatch)


def test_given_tolerances_apply_to_floats_only(compare):
    loose = ("--rtol", 0, "--atol", 2)
    assert compare(np.float32([1]), np.float32([2]), *loose)[0] == 0
    assert compare(np.int32([1]), np.int32([2]), *loose)[0] == 1
    assert compare(np.float32([1]), np.float32([1.000001]), "--rtol", 0, "--atol", 0)[0] == 1


def test_a_wrong_type_is_told_apart_from_wrong_values(compare):
    assert compare(np.int64([1]), np.float32([1]))[1]["outputs"][0]["mismatch"] == "type"
    assert compare(np.int64([1]), np.float32([1.5]))[1]["outputs"][0]["mismatch"] == "values"


@pytest.mark.parametrize(
    "name",
    [
        "identity_sequence",
        "identity_opt",
        "if_opt",
        "loop13_seq",
        "loop16_seq_none",
        "sequence_map_add_2_sequences",
        "string_concat_utf8",
        "string_split_empty_tensor",
        "cast_FLOAT_to_BFLOAT16",
        "cast_FLOAT_to_FLOAT8E4M3FN",
        "cast_FLOAT8E5M2FNUZ_to_FLOAT",
        "cast_FLOAT_to_INT4",
        "cast_FLOAT_to_INT2",
    ],
)
def test_onnx_test_data_with_unusual_values(name):
    folder = NODE_TESTS / f"test_{name}"
    assert claims(verify(folder / "model.onnx", "--data", folder)[1]) == (True, True, True)


def test_a_wrong_declared_shape_is_blamed_on_the_optimizations(save, tmp_path):
    model = save("""g (float[n] x) => (int64[1] y) <float[2] r> { r = Relu(x) y = Shape(r) }""")
    np.savez(tmp_path / "data.npz", x=np.ones(5, "f"), y=[5])
    status, verdict = verify(model, "--data", tmp_path / "data.npz")
    assert (status, verdict["matches"]) == (1, False)
    assert "optimizations on" in verdict["notes"][0]


def weight(name, *dims):
    return f"float[{', '.join(map(str, dims))}] {name} = {{{', '.join(['1'] * np.prod(dims))}}}"


@pytest.mark.parametrize(
    "text",
    [
        f"g (int64[b, s] ids) => (float[b, s, 2] y) <{weight('w', 3, 2)}> {{ y = Gather(w, ids) }}",
        f"g (int64[b] i) => (float[b, 2] y) <{weight('w', 1, 2)}> {{ y = Gather(w, i) }}",
        "g (int64[n] a, int64[n] b) => (int64[n] y) { y = Div(a, b) }",
        "g (float[a, b] x, float[c, d] z) => (float[a, b] y) { y = Add(x, z) }",
        f"g (float[n, k] x) => (float[n, 2] y) <{weight('w', 37, 2)}> {{ y = MatMul(x, w) }}",
        f"""g (float[b, bands, frames] x) => (float[b, 1, 150] y)
            <{weight("w", 1, 80, 2)}, {weight("positions", 150)}> {{
               c = Conv <strides = [2]> (x, w) y = Add(c, positions) }}""",
        "g (seq(float[n]) x) => (float[m] y) { y = ConcatFromSequence <axis = 0> (x) }",
        "g (optional(float[n]) x) => (float[n] y) { y = OptionalGetElement(x) }",
        "g (string[n] x) => (float[n] y) { y = Cast <to = 1> (x) }",
        "g (float[] x) => (float[] y) { y = Transpose <perm = [0, 3, 1, 2]> (x) }",
    ],
)
def test_made_up_inputs_suit_the_model(save, text):
    status, verdict = verify(save(text))
    assert (status, verdict["runs"]) == (0, True), verdict


def test_a_dimension_named_by_a_formula_gets_its_value(save):
    model = parse("""g (float[1, a] x, float[1, b] z, float[1, c] mask) => (float[1, c] y) {
        all = Concat <axis = 1> (x, x, z) y = Mul(all, mask) }""")
    model.graph.input[2].type.tensor_type.shape.dim[1].dim_param = "2*a + b"
    status, verdict = verify(save(model))
    assert (status, verdict["trials"], verdict["notes"]) == (0, 3, [])


PAIRS = "g (float[n] x) => (float[m, 2] y) <int64[2] s = {-1, 2}> { y = Reshape(x, s) }"


def test_a_refused_size_is_a_note_if_others_run(save):
    status, verdict = verify(save(PAIRS))
    assert (status, verdict["runs"], verdict["notes"]) == (0, True, []), "sizes obey the Reshape"
    # No law of sizes tells how large an index will be.
    body = "a = Abs(x) c = Ceil(a) m = ReduceMax<keepdims = 0>(c)"
    body += " i = Cast<to = 7>(m) y = Gather(x, i)"
    status, verdict = verify(save(f"g (float[n] x) => (float y) {{ {body} }}"))
    assert (status, verdict["runs"]) == (0, True)
    assert "x of shape [1]" in verdict["notes"][0]


def test_an_output_with_nan_earns_a_note(save):
    status, verdict = verify(save("g (float[n] x) => (float[n] y) { z = Sub(x, x) y = Div(z, z) }"))
    assert (status, "'y' held NaN" in verdict["notes"][0]) == (0, True)


def test_a_pinned_dimension_is_the_only_size_tried(save):
    assert verify(save(PAIRS), "--dim", "n=10")[1]["trials"] == 1
    status, verdict = verify(save(PAIRS), "--dim", "n=5")
    assert (status, verdict["runs"]) == (1, False)
    assert "x of shape [5]" in verdict["failure"]


def test_inputs_too_large_to_make_up_are_not_a_failure(save):
    status, verdict = verify(
        save("g (float[1000000, 1000000] x) => (float[a, b] y) { y = Neg(x) }")
    )
    assert (status, claims(verdict)) == (0, (True, None, None))
