"""A repro has the fault, and nothing else of the original."""

import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from helpers import ROOT, SANITIZED, check, checker_error, ort_error, parse, run, session


def graphs(body):
    yield body
    for node in body.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs(attribute.g)


def secrets(model, with_scalars):
    """Its floating-point data, doc strings, metadata, and names that could mean something."""
    for body in [g for root in (model.graph, *model.functions) for g in graphs(root)]:
        tensors = [a.t for node in body.node for a in node.attribute if a.HasField("t")]
        for tensor in [*tensors, *getattr(body, "initializer", [])]:
            array = numpy_helper.to_array(tensor)
            counts = array.nbytes >= 4 and (with_scalars or array.size > 1)
            if counts and array.dtype.kind == "f" and not np.isin(array, (0, 1)).all():
                yield array.tobytes()[:16]
        for node in body.node:
            texts = [node.name, node.doc_string, *(entry.value for entry in node.metadata_props)]
            for text in [*texts, *node.input, *node.output]:
                if len(text) > 7 and not re.fullmatch(r"node_\d+|[a-z_]+", text):
                    yield text.encode()
    yield from (b"/home/", b".py")


def repro(model, tmp_path, *arguments):
    """Return the repro, after checking it against its text and the fault against the original."""
    output = tmp_path / "repro.onnx"
    report = run("repro", model, "-o", output, "--format", "json", *arguments).json
    assert report["ok"], report
    assert output.stat().st_size == report["repro"]["bytes"] < 4096
    assert report["repro"]["code"] in check(output).codes
    from_text = onnx.parser.parse_model(report["repro"]["text"])
    if not any("cannot spell" in note for note in report["notes"]):
        from_text_path = tmp_path / "from_text.onnx"
        from_text_path.write_bytes(from_text.SerializeToString())
        assert check(from_text_path).codes == check(output).codes
    return report["repro"]["code"], onnx.load(output)


@pytest.mark.parametrize("family", ["net", "core", "form"])
def test_the_corpus(corpus, tmp_path, family):
    models = sorted(corpus.glob(f"{family}-*/model.onnx"))[:: 4 if SANITIZED else 1]
    faulty = [(model, faults[0]) for model in models if (faults := check(model).json["faults"])]
    assert len(faulty) >= len(models) / 2
    for model, fault in faulty:
        code, small = repro(model, tmp_path)
        assert code == fault["code"], model
        if "onnxruntime" in fault["rejected_by"]:
            assert ort_error(small), model
        if "onnx.checker" in fault["rejected_by"]:
            assert checker_error(small), model
        # The 2.0 that halves a size may be what makes the fault, and then the report says so.
        told = "those are the model's own" in run("repro", model).stdout
        data = small.SerializeToString()
        assert [s for s in secrets(onnx.load(model), not told) if s in data] == [], model


SECRET_MODELS = {
    "mixed-types": """
        <ir_version: 8, opset_import: ["": 17, "secret.corp": 1], producer_name: "secret",
         doc_string: "secret", metadata_props: ["secret": "secret"]>
        secret (float[secret_n] secret_x, int64[secret_n] secret_i) => (float[secret_n] secret_y) {
            secret_a = Relu(secret_x)
            secret_y = secret.corp.SecretNet <secret_axis = 0> (secret_a, secret_i)
        }
        <domain: "secret.corp", opset_import: ["": 17]>
        SecretNet <secret_axis> (secret_p, secret_q) => (secret_r) {
            secret_s = Neg(secret_p)
            secret_r = Concat <axis: int = @secret_axis> (secret_s, secret_q)
        }""",
    "branch-types": """
        secret (bool secret_c, float[2] secret_x) => (float[2] secret_y) {
            secret_a = Relu(secret_x)
            secret_y = If(secret_c) <
                then_branch = secret1 () => (float[2] secret_t) { secret_t = Neg(secret_a) },
                else_branch = secret2 () => (int64[2] secret_e) {
                    secret_b = Abs(secret_a)
                    secret_e = Cast <to = 7> (secret_b)
                }>
        }""",
    "recursive-function": """
        <ir_version: 8, opset_import: ["": 17, "secret": 1]>
        secret (float[2] secret_x) => (float[2] secret_y) { secret_y = secret.Secret(secret_x) }
        <domain: "secret", opset_import: ["": 17, "secret": 1]>
        Secret (secret_p) => (secret_r) {
            secret_s = Neg(secret_p)
            secret_r = secret.Secret(secret_s)
        }""",
    "cycle": """
        secret (float[2] secret_x) => (float[2] secret_y) {
            secret_a = Add(secret_x, secret_b)
            secret_b = Neg(secret_a)
            secret_y = Relu(secret_b)
        }""",
    "dangling-input": """
        secret (float[2] secret_x) => (float[2] secret_y) {
            secret_y = Add(secret_x, secret_gone)
        }""",
    "custom-operator": """
        <ir_version: 8, opset_import: ["": 17, "secret": 1]>
        secret (float[2] secret_x) => (float[2] secret_y) {
            secret_y = secret.Secret <secret = "secret", mode = "secret", w = [0.125]> (secret_x)
        }""",
    "operand-type": """
        <ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 2]>
        secret (float[2] secret_x, int32[1] secret_s) => (float[2] secret_y) {
            secret_y = Reshape(secret_x, secret_s)
        }""",
}


@pytest.mark.parametrize("code", SECRET_MODELS)
def test_no_name_survives(save, tmp_path, code):
    found, small = repro(save(SECRET_MODELS[code]), tmp_path)
    assert found == code
    assert b"secret" not in small.SerializeToString().lower()
    if code != "recursive-function":  # which crashes both judges
        assert checker_error(small) or ort_error(small)


def test_a_fault_in_a_loop_body_is_lifted_out(save, tmp_path):
    text = """g (int64 n, bool go, float[2] x, bool[2] m) => (float[2] y) {
        y = Loop(n, go, x) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t) {
            d = Identity(c)
            both = Max(m, m)
            t = Where(both, s, x)
        }>
    }"""
    _, small = repro(save(text), tmp_path)
    assert [node.op_type for node in small.graph.node] == ["Max"]
    assert ort_error(small)


def test_a_shape_fault_keeps_the_sizes_but_not_the_weights(save, tmp_path):
    model = parse("g (float[1, 3, 8, 8] x) => (float[1, 16, 6, 6] y) { y = Conv(x, w) }")
    weights = np.random.default_rng(0).random((16, 4, 3, 3), np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    _, small = repro(save(model), tmp_path)
    assert not small.graph.initializer
    loaded = session(small)
    with pytest.raises(Exception, match="channels"):
        loaded.run(None, {x.name: np.zeros(x.shape, np.float32) for x in loaded.get_inputs()})


def test_weights_of_the_wrong_length_become_a_few_blanks(save, tmp_path):
    model = parse("g (float[1000] x) => (float[1000] y) { y = Add(x, w) }")
    weights = numpy_helper.from_array(np.full(1000, 0.123, np.float32), "w")
    weights.raw_data = weights.raw_data[:-4]
    model.graph.initializer.append(weights)
    _, small = repro(save(model), tmp_path)
    assert weights.raw_data[:4] not in small.SerializeToString()
    assert ort_error(small)


def test_the_fault_can_be_named(save, tmp_path):
    model = save("""g (bool[2] a, int64[2] i) => (bool[2] y, float[2] z) {
        y = Max(a, a)
        z = Sqrt(i)
    }""")
    codes = check(model).codes
    assert len(set(codes)) == 2
    assert repro(model, tmp_path)[0] == codes[0]
    assert repro(model, tmp_path, "--fault", "2")[0] == codes[1]
    assert repro(model, tmp_path, "--fault", codes[1])[0] == codes[1]
    assert codes[1] in run("repro", model, "--fault", "cycle").stderr


def test_all_of_the_printed_report_is_onnx_text(save):
    printed = run("repro", save(SECRET_MODELS["branch-types"])).stdout
    assert "If" in {node.op_type for node in onnx.parser.parse_model(printed).graph.node}


def test_a_sound_model_has_no_repro(save, tmp_path):
    model = helper.make_model(parse("g (float[2] x) => (float[2] y) { y = Relu(x) }").graph)
    result = run("repro", save(model), "-o", tmp_path / "out.onnx", "--target", "onnx")
    assert result.returncode == 2
    assert "no fault" in result.stderr
    assert not (tmp_path / "out.onnx").exists()


def test_a_fault_that_needs_hundreds_of_functions(tmp_path):
    model, cut = tmp_path / "ring.onnx", tmp_path / "cut.onnx"
    maker = ROOT / "bench" / "make_hard.py"
    subprocess.run([sys.executable, maker, "ring", model, "--size", "300"], check=True)
    assert run("repro", model, "-o", cut).returncode == 0
    assert "cycle" in check(cut).codes
    assert "topologically sorted" in checker_error(cut)
