"""The corpus of broken exports, by the scorer's own judges and the project's stated figures."""

import shutil
import subprocess
import sys

import pytest

from helpers import PROGRAM, ROOT, SANITIZED, check, checker_error, fix, run

# The sanitizers are slow, and get the exports of the oldest and the newest PyTorch.
EXPORTS = [
    "--only",
    "op-*.t[12][8x]*" if SANITIZED else "op-*",
    "--only",
    "net-*",
    "--only",
    "core-*",
]
SCORES = {
    "core": ["--only", "core-*", "--decidable", "--min-right", "100"],
    "form": ["--only", "form-*", "--min-right", "100"],
    "file alone": [*EXPORTS, "--min-right", "91", "--max-silent", "2", "--max-guessed", "25"],
    "with data": [*EXPORTS, "--with-data", "--min-right", "98", "--max-silent", "0.5"],
}


@pytest.mark.parametrize("name", SCORES)
def test_score(corpus, name):
    if SANITIZED and name == "with data":
        pytest.skip("three minutes under the sanitizers; test_search.py runs the search there")
    command = [sys.executable, ROOT / "tools" / "score.py", corpus, "--tool", PROGRAM]
    done = subprocess.run([*command, *SCORES[name]], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_fixing_a_fixed_model_changes_nothing(corpus, tmp_path):
    for case in sorted(corpus.glob("[cnf]*")):
        _, fixed = fix(shutil.copy(case / "model.onnx", tmp_path))
        again, twice = fix(fixed)
        assert (again.codes, twice.read_bytes()) == ([], fixed.read_bytes()), case.name


def test_one_lost_int_with_two_symptoms_is_one_fault(case):
    assert check(case("core-window-reverse") / "model.onnx").codes == ["lost-int"]


@pytest.mark.parametrize(
    ("name", "location"),
    [
        ("core-window-reverse-verbose", "models/cases.py:13"),
        ("net-rotary-einsum", "models/sequence.py:21"),
        ("net-rotary-einsum-verbose", "models/sequence.py:21"),
    ],
)
def test_the_users_source_line_is_shown(case, name, location):
    assert location in run("check", case(name) / "model.onnx").stdout


def test_twins_are_a_guess(case, tmp_path):
    model = shutil.copy(case("net-token-pruning-twin-a") / "model.onnx", tmp_path)
    assert fix(model)[0].json["grade"] == "guess"


def test_every_planted_fault_is_listed_once(tmp_path):
    model = tmp_path / "big.onnx"
    command = [sys.executable, ROOT / "tools" / "make_big.py", "nodes", model, "--size", "10000"]
    planted = subprocess.run([*command, "--faults", "25"], capture_output=True, text=True)
    result, fixed = fix(model)
    assert sorted(fault["node"] for fault in result.json["faults"]) == sorted(
        planted.stdout.split()
    )
    assert len(result.codes) == 25
    assert checker_error(fixed) is None
