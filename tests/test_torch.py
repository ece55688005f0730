"""onnxmend.torch.export on real PyTorch. The judges are the eager model and ONNX Runtime."""

import io
from typing import Optional

import numpy as np
import onnx
import onnxmend
import pytest
from exporting import EXPORTERS, FILTERS, ROWS, ExportError, assert_computes, export, module, torch
from onnx.reference import ReferenceEvaluator

from helpers import assert_same, ort_error, outputs

pytestmark = FILTERS


@pytest.fixture
def path(tmp_path):
    torch.manual_seed(0)
    return tmp_path / "model.onnx"


def assert_torch_alone_fails(model, args, path, **options):
    torch.onnx.export(model, args, path, verbose=False, **options)
    assert ort_error(path)
    path.unlink()


class Halves(torch.nn.Module):
    def forward(self, x):
        half = int(x.size(0) / 2)
        return x[: 2 * half].reshape(half, 2, -1).sum(1)


def test_a_lost_int_in_a_scripted_module(path, capfd):
    model, args = torch.jit.script(Halves()), (torch.randn(4, 3),)
    assert_torch_alone_fails(model, args, path, dynamo=False, **ROWS)
    capfd.readouterr()
    report = export(model, args, path, **ROWS)
    assert capfd.readouterr().out == ""
    assert (report.faults[0].code, report.grade) == ("lost-int", "verified")
    assert "half = int(x.size(0) / 2)" in str(report)
    assert f"wrote {path}" in str(report)
    assert_computes(path, Halves(), torch.randn(11, 3))
    assert list(path.parent.iterdir()) == [path]


@EXPORTERS
def test_a_bool_max(path, dynamo):
    model = module(lambda self, x: torch.max(x > 0.5, x < -0.5))
    args = (torch.randn(4, 3),)
    report = export(model, args, path, dynamo=dynamo, **ROWS)
    assert report.matches
    assert report.faults or dynamo
    assert_computes(path, model, torch.randn(7, 3))


@EXPORTERS
def test_a_mixed_einsum(path, dynamo):
    model = module(lambda self, x: torch.einsum("i,j->ij", torch.arange(x.size(0)), x[0]))
    args = (torch.randn(4, 3),)
    report = export(model, args, path, dynamo=dynamo, **ROWS)
    assert report.faults
    assert "test_torch.py:" in report.faults[0].location
    assert_computes(path, model, torch.randn(7, 3))


def peaks(maps, columns):
    found = torch.zeros(0, maps.size(1))
    for i in range(maps.size(0)):
        one = maps[i : i + 1].squeeze(0)
        rows = torch.arange(one.size(0))
        found = torch.cat([found, one[rows, columns, columns].unsqueeze(0)])
    return found


def pairs(maps, columns):
    found = torch.zeros(0)
    for i in range(maps.size(0)):
        two = maps[i : i + 2].squeeze(0)
        found = torch.cat([found, two[columns, columns].flatten()])
    return found


KEYPOINTS = {"dynamo": False, "input_names": ["maps"], "dynamic_axes": {"maps": [0, 2, 3]}}


@pytest.mark.filterwarnings("ignore")
def test_the_squeeze_abort(path):
    scripted = torch.jit.script(peaks)
    model = module(lambda self, maps: scripted(maps, torch.tensor([0, 1, 1])))
    args = (torch.randn(2, 3, 4, 4),)
    assert export(model, args, path, **KEYPOINTS).matches
    assert_computes(path, model, torch.randn(5, 3, 6, 7))
    # The exporter is as it was.
    with pytest.raises(RuntimeError, match="unknown rank"):
        torch.onnx.export(model, args, io.BytesIO(), **KEYPOINTS)


@pytest.mark.filterwarnings("ignore")
def test_a_plain_squeeze_that_changes_the_meaning_is_refused(path):
    scripted = torch.jit.script(pairs)
    model = module(lambda self, maps: scripted(maps, torch.tensor([0, 1, 1])))
    with pytest.raises(ExportError, match="every squeezed axis"):
        export(model, (torch.randn(2, 3, 4, 4),), path, **KEYPOINTS)
    assert list(path.parent.iterdir()) == []


def test_a_refusal_leaves_the_earlier_file(path):
    path.write_bytes(b"earlier")
    model = module(lambda self, x: x / float(x.max()))
    with pytest.raises(ExportError, match="does not match the PyTorch model") as caught:
        export(model, (torch.randn(4, 3),), path, dynamo=False, **ROWS)
    assert caught.value.report.matches is False
    assert "wrote" not in str(caught.value)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], b"earlier")


class Nested(torch.nn.Module):
    def forward(self, unused, pair, shift=None, scale=2.0):
        total = (pair[0] - pair[1]) * scale - shift
        return {"z": total, "more": (total.sum(), [total > 0, total.argmax()])}


@pytest.mark.parametrize(
    "options",
    [{"dynamo": False}, {"dynamo": False, "input_names": list("abcde")}, {"dynamo": True}],
    ids=["traced", "named", "dynamo"],
)
def test_keywords_unused_inputs_and_nested_values(path, options):
    a, b, c, d = torch.randn(4, 2, 3)
    keywords = {"scale": torch.tensor(3.0), "shift": d}
    report = export(Nested().eval(), (a, (b, c)), path, kwargs=keywords, **options)
    assert (report.matches, len(report.json["verification"]["outputs"])) == (True, 4)


@EXPORTERS
def test_a_dict_as_the_last_argument(path, dynamo):
    model = module(lambda self, named: named["b"] - 2 * named["a"])
    args = ({"b": torch.randn(3), "a": torch.randn(3)}, {})
    assert export(model, args, path, dynamo=dynamo).matches


class Lists(torch.nn.Module):
    def forward(self, items: list[torch.Tensor], extra: Optional[torch.Tensor], count: int):  # noqa: UP045
        result = [item * count for item in items]
        if extra is not None:
            result.append(extra)
        return result, count + 1


def test_scripted_lists_numbers_and_optionals(path):
    args = ([torch.randn(3), torch.randn(3)], torch.randn(3), 2)
    report = export(torch.jit.script(Lists()), args, path)
    assert (report.matches, len(report.json["verification"]["outputs"])) == (True, 2)


class Mistyped(torch.nn.Module):
    def forward(self, items: list[torch.Tensor], count: int, extra: Optional[torch.Tensor]):  # noqa: UP045
        return items[0] * count if extra is None else extra


def test_an_input_that_the_exporter_mistypes_is_an_error(path):
    args = ([torch.randn(3), torch.randn(3)], 2, torch.randn(3))
    with pytest.raises(onnxmend.Error, match=r"is float\[3\], but the model expects .*int64"):
        export(torch.jit.script(Mistyped()), args, path)
    assert list(path.parent.iterdir()) == []


def test_the_model_and_its_arguments_are_left_as_they_were(path):
    net = torch.nn.Sequential(torch.nn.ReLU(inplace=True), torch.nn.BatchNorm1d(3))
    net.append(torch.nn.Dropout())
    x = torch.randn(4, 3)
    before, state = x.clone(), torch.get_rng_state()
    net[0].eval()
    with pytest.warns(UserWarning, match="in training mode"):
        assert export(net, (x,), path, dynamo=False, **ROWS).matches
    assert [layer.training for layer in net.modules()] == [True, False, True, True]
    assert net[1].num_batches_tracked == 0
    assert torch.equal(x, before)
    assert torch.equal(torch.get_rng_state(), state)


def test_random_outputs_are_not_compared(path):
    model = module(lambda self, x: (x + 1, torch.rand_like(x)))
    with pytest.warns(UserWarning, match="differ from call to call: noise"):
        report = export(model, torch.ones(3), path, dynamo=False, output_names=["y", "noise"])
    assert report.matches


@EXPORTERS
def test_local_paths_stay_only_if_asked_for(dynamo):
    model, args = module(lambda self, x: x.relu()), (torch.randn(3),)
    stream = io.BytesIO()
    export(model, args, stream, dynamo=dynamo)
    assert b".py" not in stream.getvalue()
    written = onnx.load_model_from_string(stream.getvalue())
    got = outputs(written, **{written.graph.input[0].name: np.ones(3, "f")})
    assert_same(got[0], np.ones(3, "f"))
    assert __file__.encode() in export(model, args, dynamo=dynamo, keep_locations=True).model


def test_external_data_and_programs_for_dynamo(path):
    net, x = torch.nn.Linear(64, 64).eval(), torch.randn(4, 64)
    program = torch.export.export(net, (x,), dynamic_shapes=({0: torch.export.Dim("n", max=6)},))
    assert export(program, (), path).matches
    assert sorted(file.name for file in path.parent.iterdir()) == ["model.onnx", "model.onnx.data"]
    assert_computes(path, net, torch.randn(5, 64))


def test_a_list_is_one_argument_when_tracing(path):
    model, levels = module(lambda self, xs: xs[0] - 2 * xs[1]), [torch.randn(3), torch.randn(3)]
    assert export(model, levels, path, dynamo=False).matches
    names = [port.name for port in onnx.load(path).graph.input]
    got = outputs(path, **{name: x.numpy() for name, x in zip(names, levels, strict=True)})
    assert_same(got[0], model(levels).numpy())


def test_a_list_that_the_model_cannot_take_whole_holds_its_arguments(path):
    model, args = module(lambda self, a, b: a - 2 * b), [torch.randn(3), torch.randn(3)]
    assert export(model, args, path, dynamo=False).matches
    assert_computes(path, model, *args)


@EXPORTERS
def test_a_model_in_training_mode_is_exported_and_compared_in_eval_mode(path, dynamo):
    net = torch.nn.Sequential(torch.nn.BatchNorm1d(3), torch.nn.Dropout())
    with pytest.warns(UserWarning, match="the file computes eval mode"):
        assert export(net, (torch.randn(4, 3),), path, dynamo=dynamo).matches
    assert net.training
    assert_computes(path, net.eval(), torch.randn(4, 3))


def test_training_mode_is_exported_if_asked_for(path):
    net, mode = torch.nn.BatchNorm1d(3).eval(), torch.onnx.TrainingMode.TRAINING
    options = {"dynamo": False, "training": mode, "do_constant_folding": False}
    assert export(net, (torch.randn(4, 3),), path, **options).matches
    assert not net.training
    assert_computes(path, net.train(), torch.randn(4, 3))


def test_other_args_are_compared_too(path):
    model = module(lambda self, x: x / 1000 if x.max() > 1000 else x + 1)
    args, other = (torch.rand(2, 3),), (torch.rand(2, 3) + 5,)
    report = export(model, args, path, dynamo=False, other_args=[other])
    assert report.json["verification"]["data_sets"] == 3
    with pytest.raises(ExportError, match="a branch"):
        export(model, args, path, dynamo=False, other_args=[args[0] + 2000])
    with pytest.raises(ValueError, match="same kinds of arguments"):
        export(model, args, path, dynamo=False, other_args=[(*args, *other)])


@EXPORTERS
def test_float8_is_compared(path, dynamo):
    result = torch.float8_e5m2 if dynamo else torch.float32  # tracing cannot cast to float8
    model = module(lambda self, x: (x.float() * 2).to(result))
    x = torch.randn(4, 3).to(torch.float8_e4m3fn)
    assert export(model, (x,), path, dynamo=dynamo, opset_version=20, **ROWS).matches
    declared = onnx.load(path).graph.input[0].type.tensor_type
    assert declared.elem_type == onnx.TensorProto.FLOAT8E4M3FN


class Attention(torch.nn.Module):
    def forward(self, x):
        x = torch.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True)
        return torch.nn.functional.layer_norm(x, (8,)).mean(1).chunk(2, -1)[0]


@pytest.mark.parametrize(
    ("exporter", "opset"), [("traced", 11), ("traced", 13), ("traced", 21), ("dynamo", 13)]
)
def test_an_opset_that_pytorch_does_not_reach_is_delivered(path, exporter, opset):
    model, args = Attention().eval(), (torch.randn(2, 2, 5, 8),)
    export(model, args, path, dynamo=exporter == "dynamo", opset_version=opset, **ROWS)
    assert [entry.version for entry in onnx.load(path).opset_import] == [opset]
    assert_computes(path, model, torch.randn(3, 2, 5, 8))


def test_an_opset_below_those_of_the_library_is_left_to_pytorch(path):
    assert export(torch.nn.ReLU(), torch.ones(2), path, dynamo=False, opset_version=8).matches


def test_an_opset_that_cannot_be_reached_is_an_error(path):
    model = module(lambda self, x: torch.linalg.det(x))
    with pytest.raises(ExportError, match="Det"):
        export(model, (torch.randn(5, 5),), path, dynamo=False, opset_version=9)
    assert list(path.parent.iterdir()) == []


@EXPORTERS
def test_half_keeps_in_float32_what_would_overflow(path, dynamo):
    class Variance(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = torch.nn.Linear(64, 256), torch.nn.Linear(256, 8)
            self.second.weight.data *= 1e7

        def forward(self, x):
            x = self.second(self.first(x))
            return x * x.pow(2).mean(-1, keepdim=True).rsqrt()

    model, x = Variance().eval(), torch.randn(2, 64)
    report = export(model, (x,), path, dynamo=dynamo, half=True, **ROWS)
    assert report.grade == "verified"
    assert {file.name for file in path.parent.iterdir()} <= {path.name, f"{path.name}.data"}
    assert sum(file.stat().st_size for file in path.parent.iterdir()) < 3.5 * 64 * 256
    # Unlike ONNX Runtime on a CPU, this rounds every float16 value.
    got = ReferenceEvaluator(onnx.load(path)).run(None, {"x": x.numpy()})
    assert_same(got[0], model(x).detach().numpy(), rtol=2e-2, atol=2e-2)
