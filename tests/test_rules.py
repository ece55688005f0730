"""Every rule computes what the operator that it replaces does.

A rule joins by being in a table of src/legalize/rules. It is tried on ONNX's node tests for its
operator and on those of rule_cases.py, in several types, with constant operands and free sizes, and
in older opsets. Set ONNXMEND_ALL_SAMPLES=1 to try every variant instead of a seeded share.
"""

import itertools
import os
import random
import subprocess

import onnx
import onnxruntime as ort
import pytest
from rule_cases import written_samples
from samples import (
    in_type,
    node_test,
    node_test_folders,
    with_computed_constants,
    with_constants,
    with_free_sizes,
)

from helpers import PROGRAM

APPLY_RULE = PROGRAM.with_name("apply_rule")
RULES = subprocess.run([APPLY_RULE], capture_output=True, text=True, check=True).stdout.splitlines()
TYPES = ("float16", "float64", "int32", "int64", "uint8")
OLD_OPSETS = (9, 11, 13)
NEWEST_OPSET = 24
MOST_SAMPLES = None if os.environ.get("ONNXMEND_ALL_SAMPLES") else 2


def variants(sample):
    """Each with the opset to write it in."""
    own = min(sample.opset, NEWEST_OPSET)
    is_standard = not sample.model.graph.node[-1].domain
    older = [opset for opset in OLD_OPSETS if is_standard and opset < own]
    constant = with_constants(sample)
    yield from ((each, own) for each in (sample, constant, with_free_sizes(sample)))
    if constant.model.graph.initializer and is_standard:
        yield with_computed_constants(constant), own
    yield from ((constant, opset) for opset in older)
    yield from ((with_free_sizes(constant, [0]), opset) for opset in older[:1])
    if not sample.model.graph.initializer:
        typed = filter(None, (in_type(sample, dtype) for dtype in TYPES))
        yield from ((with_constants(each), own) for each in typed)


def applied(index, trials, folder):
    """The grade and the rewritten model of each trial that the rule is for."""
    paths = [folder / f"{number}.onnx" for number in range(len(trials))]
    for path, (sample, _) in zip(paths, trials, strict=True):
        onnx.save(sample.model, path)
    lines = "".join(f"{opset} {path}\n" for path, (_, opset) in zip(paths, trials, strict=True))
    command = [APPLY_RULE, str(index), ort.__version__]
    grades = subprocess.run(command, input=lines, capture_output=True, text=True, check=True).stdout
    for grade, path, (sample, opset) in zip(grades.splitlines(), paths, trials, strict=True):
        assert grade in ("-", "exact", "lossy"), (sample.name, grade)
        if grade != "-":
            yield sample.copy(f"opset {opset}"), path


@pytest.mark.parametrize(
    ("index", "op_type"), [rule for rule in enumerate(RULES) if not rule[1].endswith(" leftover")]
)
def test_a_rule_computes_what_its_operator_does(index, op_type, tmp_path):
    """All written samples are tried, then node tests until the rule was for MOST_SAMPLES."""
    folders = list(node_test_folders()[op_type])
    random.Random(0).shuffle(folders)
    written = written_samples(op_type)
    tried = 0
    for number, sample in enumerate(itertools.chain(written, map(node_test, folders)), 1):
        results = list(applied(index, list(variants(sample)), tmp_path))
        for variant, path in results:
            # Fusions that fail are the business of a later pass.
            variant.require_computed_by(path, optimize=False)
        tried += bool(results)
        if MOST_SAMPLES and tried >= MOST_SAMPLES and number >= len(written):
            break
    assert tried, f"no sample reaches this rule: add one for {op_type} to rule_cases.py"
