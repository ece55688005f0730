"""The corpus of broken exports, by the scorer's own judges."""

import shutil
import subprocess
import sys

import pytest

from helpers import PROGRAM, ROOT, SANITIZED, check, checker_error, fix, run

PARTS = 8


def outcomes(corpus, tool, part, *options):
    command = [sys.executable, ROOT / "tools" / "outcomes.py", corpus, "--tool", tool]
    return subprocess.run([*command, "--part", part, *options], capture_output=True, text=True)


# The sanitizers are slow. They get a third of the cases, and test_search.py runs the search there.
@pytest.mark.parametrize("part", range(0, PARTS, 3 if SANITIZED else 1))
def test_no_case_gets_worse(corpus, part):
    done = outcomes(corpus, PROGRAM, f"{part}/{PARTS}", *["--no-data"] * SANITIZED)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_single_worse_case_is_noticed(case, tmp_path):
    name = case("core-window-reverse").name
    (tool := tmp_path / "tool").write_text(f'#!/bin/sh\nexec "{PROGRAM}" "$@" --ignore lost-int\n')
    tool.chmod(0o755)
    done = outcomes(tmp_path, tool, "0/1")
    assert done.returncode == 1
    assert f"{name}, file alone: " in done.stdout


def test_fixing_a_fixed_model_changes_nothing(corpus, tmp_path):
    for case in (case for kind in ("core", "net", "form") for case in corpus.glob(f"{kind}-*")):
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
