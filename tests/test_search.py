"""fix --data: reference data picks among the repairs that the file allows."""

import numpy as np
import pytest

from helpers import assert_matches_case, assert_same, fix, outputs, parse

HALVES = """zero = Constant<value = int64 {0}>() first = Constant<value = int64[1] {0}>()
    two = Constant<value = float {2}>()"""


def even_part(name):
    """x[: int(n / 2) * 2], or x[: int(n / 2 * 2)]: the file is the same."""
    return """d_X = Shape(X) r_X = Gather(d_X, zero) n_X = Cast<to = 1>(r_X) h_X = Div(n_X, two)
        e_X = Mul(h_X, two) u_X = Unsqueeze(e_X, first) y_X = Slice(X, first, u_X)""".replace(
        "X", name
    )


def even_parts(save, names):
    inputs = ", ".join(f"float[N_{name}] {name}" for name in names)
    results = ", ".join(f"float[M_{name}] y_{name}" for name in names)
    body = " ".join(even_part(name) for name in names)
    return save(parse(f"g ({inputs}) => ({results}) {{ {HALVES} {body} }}", producer="pytorch"))


@pytest.fixture
def data(tmp_path):
    def write(**arrays):
        np.savez(tmp_path / "data.npz", **arrays)
        return "--data", tmp_path / "data.npz"

    return write


@pytest.mark.parametrize(
    "name",
    [
        "net-token-pruning-twin-a",
        "net-token-pruning-twin-b",
        "core-mul-truncation",
        "net-unet-pad",
        "op-arange-step.f32.t18.op10",
        "op-item-int.b-b.t21.op12",
        "op-shape-floor.i64.t112.op13",
    ],
)
def test_data_finds_the_right_repair(case, name):
    folder = case(name)
    model = folder / "model.onnx"
    shown = sorted(folder.glob("test_data_set_*"))[:-1]
    result, fixed = fix(model, *(word for path in shown for word in ("--data", path)))
    assert result.returncode == 0, result.stdout
    assert_matches_case(fixed, folder)


def test_independent_faults_are_settled_one_by_one(save, data):
    names = [f"x{i}" for i in range(12)]
    x = np.arange(7, dtype=np.float32)
    expected = {f"y_{name}": x if i % 4 else x[:6] for i, name in enumerate(names)}
    result, fixed = fix(even_parts(save, names), *data(**dict.fromkeys(names, x), **expected))
    assert (result.returncode, result.json["grade"]) == (0, "verified")
    for got, want in zip(outputs(fixed, **dict.fromkeys(names, x)), expected.values(), strict=True):
        assert_same(got, want)


def test_data_that_fits_two_repairs_leaves_a_guess(save, data):
    x = np.arange(6, dtype=np.float32)
    model = even_parts(save, ["x"])
    result, _ = fix(model, *data(x=x, y_x=x))
    assert (result.returncode, result.json["grade"]) == (0, "guess")
    assert "would tell them apart" in result.stdout
    assert fix(model, "--strict", *data(x=x, y_x=x))[0].returncode == 1


def test_strict_takes_what_the_data_has_verified(save, data):
    x = np.arange(7, dtype=np.float32)
    result, fixed = fix(even_parts(save, ["x"]), "--strict", *data(x=x, y_x=x[:6]))
    assert (result.returncode, result.json["grade"]) == (0, "verified")
    assert_same(outputs(fixed, x=x[:5])[0], x[:4])


def test_no_constant_is_fitted_to_the_data(save, data):
    x = np.arange(7, dtype=np.float32)
    result, _ = fix(even_parts(save, ["x"]), *data(x=x, y_x=x[:6] + 1))
    assert result.returncode == 1
    assert "y_x" in result.stdout


def test_a_sound_model_that_matches_stays_as_it_is(save, data):
    model = save("g (float[3] x) => (int64[3] y) { y = Cast<to = 7>(x) }")
    result, fixed = fix(model, *data(x=np.float32([1, 2, 3]), y=np.int64([1, 2, 3])))
    assert (result.returncode, result.codes) == (0, [])
    assert fixed.read_bytes() == model.read_bytes()


def alike_layers(save, count=24):
    """Each layer adds k.sqrt().long(), or k.sqrt() with a Cast that the exporter made up."""
    body = " ".join(
        f"s{i} = Sqrt(k) t{i} = Cast<to = 7>(s{i}) o{i + 1} = Add(t{i}, o{i})" for i in range(count)
    )
    text = f"g (int64[n] k) => (int64[n] o{count}) {{ o0 = Identity(k) {body} }}"
    model = parse(text, opset=13, producer="pytorch")
    model.producer_version = "1.11.0"
    return save(model)


def test_one_answer_is_tried_at_all_alike_places(save, data):
    k = np.int64([2, 3, 7, 10])
    expected = (k + 24 * np.sqrt(k)).astype("f")
    result, fixed = fix(alike_layers(save), *data(k=k, o24=expected))
    assert result.returncode == 0
    assert_same(outputs(fixed, k=k)[0], expected)


def test_inputs_alone_settle_nothing(save, data):
    result, _ = fix(alike_layers(save), *data(k=np.int64([2, 3])))
    assert (result.returncode, result.json["grade"], result.json["notes"]) == (0, "guess", [])


def test_a_failed_search_says_only_what_is_known(save, data):
    x = np.arange(7, dtype=np.float32)
    result, _ = fix(even_parts(save, ["x"]), *data(x=x, y_x=x[:6] + 1))
    assert "repairs that were tried matches the data" in result.stdout
    assert "exporter may have" not in result.stdout


def test_outputs_saved_as_double_leave_a_sound_model_alone(save, data):
    text = "g (int64[3] k, double[3] x) => (float[3] y) { m = Exp(x) y = Cast<to = 1>(m) }"
    model, x = save(text, producer="pytorch"), np.float64([0.1, 0.2, 0.3])
    result, fixed = fix(model, *data(k=np.int64([1, 2, 3]), x=x, y=np.exp(x)))
    assert (result.returncode, result.codes) == (0, [])
    assert "is float, and double in the data; the values match" in result.stdout
    assert fixed.read_bytes() == model.read_bytes()
