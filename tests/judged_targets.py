"""Puts the results of fix to OpenVINO, OpenCV and TensorRT-RTX. Run it by .ci/targets."""

import json
import sys

import pytest
from target_cases import CASES, CV, RTX, VINO, feeds_for

from helpers import ROOT, data_sets, fix, session

sys.path.insert(0, str(ROOT / "tools"))
from gen_judge import Judge

ARCHITECTURES = 13
# Those that the founding reports gave.
EXPORTS = ["core-keypoints-list", "core-keypoints-optional-index", "core-optional-valid"]
# ONNX Runtime 1.24 shares OpenVINO's fault here, and so cannot give the expected values.
JUDGED = {name: sample for name, sample in CASES.items() if name != "window over the padding"}


@pytest.fixture(scope="module")
def fault_in():
    """What a runtime has against a model, or "". ONNX Runtime gives TensorRT-RTX's numbers."""
    judges = {}

    def ask(name, path, runs, rtol=1e-3, atol=1e-4):
        if name not in judges:
            judges[name] = Judge(name)
        fault = judges[name].fault_in(path.read_bytes(), runs, rtol, atol)
        return fault or (ask("ort", path, runs, rtol, atol) if name == RTX else "")

    yield ask
    for judge in judges.values():
        judge.stop()


@pytest.mark.parametrize("sample", JUDGED.values(), ids=JUDGED)
def test_the_runtime_fails_before_fix_and_is_right_after(save, fault_in, sample):
    model = sample.model()
    runs = [(feed, session(model).run(None, feed)) for feed in feeds_for(model)]
    path = save(model)
    _, fixed = fix(path, "--target", sample.target)
    assert fault_in(sample.target, path, runs)
    assert fault_in(sample.target, fixed, runs) == ""


@pytest.mark.parametrize("target", [CV, VINO, RTX])
def test_real_exports_give_their_frameworks_values(corpus, case, fault_in, target):
    names = sorted(folder.name for folder in corpus.glob("arch-*"))
    assert len(names) == ARCHITECTURES
    faults = {}
    for folder in map(case, [*names, *EXPORTS]):
        facts = json.loads((folder / "case.json").read_text())
        result, fixed = fix(folder / "model.onnx", "--target", target)
        assert result.returncode == 0, result.stdout
        runs = data_sets(folder)
        faults[folder.name] = fault_in(target, fixed, runs, facts["rtol"], facts["atol"])
    assert not {name: fault for name, fault in faults.items() if fault}
