"""Inputs on which a fuzzer once made the program fail. Most fail only when sanitized."""

from pathlib import Path

import onnx
import pytest

from helpers import check, run

FINDINGS = sorted((Path(__file__).parent / "fuzz" / "findings").glob("*.onnx"))


@pytest.mark.parametrize("model", FINDINGS, ids=lambda path: path.stem)
def test_it_gets_a_report_and_a_readable_result(model, tmp_path):
    output = tmp_path / "out.onnx"
    for target in ("onnx", "ort:1.17", "ort:1.24", "tensorrt:8.6", "tensorrt:10"):
        for switches in ([], ["--fold-if"], ["--strict"]):
            result = run("fix", model, "-o", output, "--target", target, *switches, timeout=20)
            assert (result.returncode < 2, result.stderr) == (True, "")
            assert onnx.load(output, load_external_data=False).HasField("graph")
            assert check(output, "--target", target).stderr == ""
    for command in ("infer", "repro"):
        assert "Sanitizer" not in run(command, model, "-o", output, timeout=20).stderr
