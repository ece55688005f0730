"""No false alarm, and no change, on the valid test models that the onnx package carries."""

import json

import pytest

from helpers import SANITIZED, checker_error, run


@pytest.fixture(scope="module")
def valid(onnx_models):
    models = [model for model in onnx_models if checker_error(model) is None]
    assert len(models) > 1800
    return models


def test_check_finds_no_fault(valid):
    result = run("check", *valid, "--target", "onnx", "--format", "json")
    reports = [json.loads(line) for line in result.stdout.splitlines()]
    assert [report for report in reports if not report["ok"]] == []
    assert (result.returncode, len(reports)) == (0, len(valid))


def test_fix_gives_the_same_bytes(valid, tmp_path):
    output = tmp_path / "out.onnx"
    for model in valid[:: 10 if SANITIZED else 1]:
        assert run("fix", model, "-o", output, "--target", "onnx").returncode == 0, model
        assert output.read_bytes() == model.read_bytes(), model
