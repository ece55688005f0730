"""Whole diagnostics. Each model in golden/ names its commands in "# $" lines, and what they print
stands beside it. `make golden` writes those files again."""

import re

import pytest

from helpers import ROOT, checker_error, ort_error, run

MODELS = sorted((ROOT / "tests" / "golden").glob("*.onnxtxt"))


@pytest.mark.parametrize("source", MODELS, ids=lambda path: path.stem)
def test_diagnostics(source, save, request):
    text = source.read_text()
    model = save(re.sub(r"(?m)^#.*\n", "", text))
    if "# Valid" not in text:
        assert checker_error(model) or ort_error(model)
    printed = ""
    for command in re.findall(r"(?m)^# \$ onnxmend (.*)", text):
        # A later --target in the command wins.
        result = run("--target", "ort:1.24", *command.split(), cwd=model.parent)
        printed += f"$ onnxmend {command}\n{result.stdout}{result.stderr}"
        printed += f"[exit {result.returncode}]\n\n"
    expected = source.with_suffix(".out")
    if request.config.getoption("--write-golden"):
        expected.write_text(printed[:-1])
    assert printed[:-1] == expected.read_text()
