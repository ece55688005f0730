"""Arguments, exit codes, folders and the terminal."""

import json
import os
import pty
import re
import shlex
import subprocess

import numpy as np
import onnx
import pytest

from helpers import (
    PROGRAM,
    ROOT,
    assert_matches_case,
    assert_same,
    assert_sound,
    check,
    fix,
    outputs,
    run,
)
from systems import SYSTEM, runs_a_model, unix_only

SOUND = "g (float[n] x) => (float[n] y) { y = Relu(x) }"
UNSORTED = "g (float[n] x) => (float[n] y) { y = Relu(a) a = Neg(x) }"
DANGLING = "g (float[n] x) => (float[n] y) { y = Add(a, gone) a = Neg(x) }"
COMMANDS = ["check", "fix", "verify", "diff", "infer", "why", "repro", "explain"]


def on_terminal(*arguments, **variables):
    leader, follower = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    subprocess.run([PROGRAM, *arguments], stdout=follower, stderr=follower, env=environment)
    shown = os.read(leader, 1 << 16).decode()
    os.close(follower)
    os.close(leader)
    return shown


def test_check_exits_by_what_it_finds(save, tmp_path):
    assert run("check", save(SOUND)).returncode == 0
    assert run("check", save(UNSORTED)).returncode == 1
    missing = run("check", tmp_path / "missing.onnx")
    assert (missing.returncode, missing.stdout) == (2, "")
    assert missing.stderr.count("missing.onnx") == 1


def test_options_stand_anywhere_in_either_spelling(save):
    model = save(UNSORTED)
    reports = {
        run(*words).stdout
        for words in (
            ["check", model, "--format", "json", "--target", "onnx"],
            ["check", "--format=json", "--target=onnx", model],
            ["--target", "onnx", "check", "--format", "json", "--", model],
        )
    }
    assert [json.loads(report)["target"] for report in reports] == ["onnx"]


@pytest.mark.parametrize(
    ("spelling", "used"),
    [("onnx", "onnx"), ("ort:1.24.2", "ort:1.24"), ("tensorrt:8.6", "tensorrt:8.6")],
)
def test_the_report_names_its_target(save, spelling, used):
    assert f"(target {used})" in run("check", save(SOUND), "--target", spelling).stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Usage:"),
        ("chek m.onnx", "did you mean check?"),
        ("m.onnx", "onnxmend check m.onnx"),
        ("check", "needs a model"),
        ("check m.onnx --formt json", "did you mean --format?"),
        ("fix m.onnx --dry", "did you mean --dry-run?"),
        ("fix m.onnx -output x", "did you mean --output?"),
        ("check m.onnx --format jsno", "did you mean json?"),
        ("check m.onnx --format", "needs a value"),
        ("fix m.onnx -o --strict", "needs a value"),
        ("fix m.onnx --strict=no", "takes no value"),
        ("check m.onnx --target tvm", "tvm"),
        ("check m.onnx --dim batch", "NAME=N"),
        ("check m.onnx --dim batch=-1", "NAME=N"),
        ("check m.onnx --dim n=1 --dim n=2", "two different sizes"),
        ("fix m.onnx --dynamic x", "INPUT:AXIS=NAME"),
        ("fix m.onnx --dynamic x:0", "INPUT:AXIS=NAME"),
        ("fix m.onnx --dynamic x:first=batch", "INPUT:AXIS=NAME"),
        ("fix m.onnx --dynamic :0=batch", "INPUT:AXIS=NAME"),
        ("fix m.onnx --opset 13.5", "whole number"),
        ("fix m.onnx --opset 8", "from 9"),
        ("fix m.onnx --ir 99", "IR version"),
        ("verify m.onnx --half", "onnxmend check takes it"),
        ("diff m.onnx", "reference"),
        ("check m.onnx --ignore lost-itn", "did you mean lost-int?"),
        ("check m.onnx --data x.npz", "onnxmend verify takes it"),
        ("check m.onnx -o x.html", "redirect"),
        ("fix m.onnx --choose 1,x", "not 'x'"),
        ("fix m.onnx --rtol -1", "at least 0"),
        ("fix m.onnx --atol nan", "finite"),
        ("fix a.onnx b.onnx", "unexpected argument 'b.onnx'"),
        ("fix -", "add -o OUT"),
        ("infer m.onnx", "needs -o OUT"),
        ("why m.onnx", "the name of a value"),
        ("explain lost_int", "did you mean lost-int?"),
    ],
)
def test_bad_usage_says_what_to_do(words, message):
    result = run(*words.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command):
    result = run(command, "--help")
    assert result.returncode == 0
    assert f"Usage: onnxmend {command}" in result.stdout
    assert run("help", command).stdout == result.stdout


def test_version():
    assert re.fullmatch(r"onnxmend \d+\.\d+\.\d+\n", run("--version").stdout)


@pytest.mark.parametrize("page", ["cli.md", "onnxmend.1"])
def test_the_manual_has_every_command_and_option(page):
    text = (ROOT / "docs" / page).read_text().replace("\\-", "-")
    for word in [*COMMANDS, *re.findall(r"--[a-z-]+", run("--help").stdout)]:
        assert word in text


def test_explain_describes_every_code():
    codes = [json.loads(line) for line in run("explain", "--format", "json").stdout.splitlines()]
    names = [code["code"] for code in codes]
    assert [line.split()[0] for line in run("explain").stdout.splitlines()] == names
    assert len(set(names)) == len(names)
    for code in codes:
        assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", code["code"])
        assert run("explain", code["code"]).stdout.split()[-5:] == code["explanation"].split()[-5:]


def test_fix_writes_beside_the_input_and_leaves_it_alone(save):
    model = save(UNSORTED, "a folder/modèle.v2.onnx")
    before = model.read_bytes()
    assert run("fix", model).returncode == 0
    assert_sound(model.with_name("modèle.v2.fixed.onnx"))
    assert model.read_bytes() == before


def test_fix_in_place(save):
    model = save(UNSORTED)
    assert run("fix", model, "-o", model).returncode == 0
    assert_sound(model)


def test_fix_from_a_pipe(save, tmp_path):
    result = run("fix", "-", "-o", tmp_path / "out.onnx", input=save(UNSORTED).read_bytes())
    assert result.returncode == 0
    assert_sound(tmp_path / "out.onnx")


def test_dry_run_writes_nothing(save):
    result, output = fix(save(UNSORTED), "--dry-run")
    assert (result.returncode, result.json["output"], result.json["grade"]) == (0, None, "exact")
    assert not output.exists()


def test_fix_writes_what_it_could_repair(save):
    result, output = fix(save(DANGLING))
    assert result.returncode == 1
    assert {fault["code"]: fault["fixed"] for fault in result.json["faults"]} == {
        "unsorted-nodes": True,
        "dangling-input": False,
    }
    assert [node.op_type for node in onnx.load(output).graph.node] == ["Neg", "Add"]


def test_a_failed_write_is_an_error_in_the_report(save, tmp_path):
    result = run("fix", save(UNSORTED), "-o", tmp_path / "no" / "out.onnx", "--format", "json")
    assert (result.returncode, result.json["ok"], result.json["error_kind"]) == (2, False, "io")


def test_an_ignored_fault_is_neither_listed_nor_repaired(save):
    model = save(UNSORTED)
    assert check(model, "--ignore", "cycle,unsorted-nodes").returncode == 0
    _, output = fix(model, "--ignore", "unsorted-nodes")
    assert output.read_bytes() == model.read_bytes()


def test_the_suggested_command_works_in_a_shell(save):
    model = save(UNSORTED, "it's a model.onnx")
    summary = run("check", model, "--target", "onnx", "--dim", "n=2").stdout.splitlines()[-1]
    words = shlex.split(summary.split(": onnxmend ")[1])
    assert words == ["fix", str(model), "--target", "onnx", "--dim", "n=2"]


def test_a_guess_is_said_plainly_and_can_be_chosen(case):
    twins = [case("net-token-pruning-twin-a"), case("net-token-pruning-twin-b")]
    model = twins[0] / "model.onnx"
    assert "this is a guess" in run("fix", model, "--dry-run").stdout
    assert fix(model, "--strict")[0].returncode == 1
    (fault,) = fix(model)[0].json["faults"]
    served = set()
    for alternative in fault["alternatives"]:
        assert alternative["source"]
        _, output = fix(model, "--choose", alternative["number"])
        for twin in twins:
            try:
                assert_matches_case(output, twin)
            except Exception:
                continue
            served.add(twin)
    assert served == set(twins)


def test_a_changed_output_type_is_announced(save):
    text = "g (int64[n] x) => (int64[n] y) { y = Sqrt(x) }"
    model = save(text, producer="pytorch")
    assert fix(model)[0].json["changed_outputs"] == [{"name": "y", "from": "int64", "to": "float"}]
    assert "changed: output y is now float, not int64" in run("fix", model).stdout


def test_a_folder_is_reported_in_order_despite_a_bad_file(save, tmp_path):
    paths = [save(UNSORTED if i % 3 else SOUND, f"{i % 4}/m{i}.onnx") for i in range(60)]
    paths.append(tmp_path / "2" / "empty.onnx")
    paths[-1].touch()
    (tmp_path / "notes.txt").write_text("no model")
    if SYSTEM != "windows":  # Wine shows a link as a plain folder
        (tmp_path / "0" / "loop").symlink_to(tmp_path)
    result = check(tmp_path)
    reports = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.returncode == 2
    assert [report["model"] for report in reports] == sorted(map(str, paths))
    assert [report["model"] for report in reports if "error" in report] == [str(paths[-1])]
    totals = "checked 61 models: 20 sound, 40 with faults, 1 unusable\n"
    assert run("check", tmp_path).stdout.endswith(totals)


def test_a_folder_without_models_is_refused(tmp_path):
    result = check(tmp_path)
    assert result.returncode == 2
    assert "no model" in result.json["error"]


@unix_only
def test_colour_only_on_a_terminal_that_wants_it(save):
    model = save(UNSORTED)
    plain, coloured = run("check", model).stdout, on_terminal("check", model)
    assert "\x1b[" in coloured
    assert re.sub(r"\x1b\[[0-9;]*m|\r", "", coloured) == plain
    assert "\x1b" not in on_terminal("check", model, NO_COLOR="1")
    assert "\x1b" not in on_terminal("check", model, "--format", "json")
    assert "\x1b[" in run("check", model, "--color", "always").stdout


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_report_that_cannot_be_written_is_a_failure(save):
    with open("/dev/full", "w") as full:
        done = subprocess.run([PROGRAM, "check", save(SOUND)], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert b"cannot write the report" in done.stderr


@runs_a_model
def test_the_example_that_does_not_load(tmp_path):
    example = ROOT / "examples" / "swin.onnx"
    result = run("fix", example, "-o", tmp_path / "out.onnx", "--data", example.with_suffix(".npz"))
    assert result.returncode == 0
    assert "loads, runs, matches 1 data set (largest error 0)" in result.stdout


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [("", 1e-5), ("--half", 1e-2), ("--target tensorrt:8.6", 1e-5), ("--opset 13", 1e-5)],
)
def test_the_example_that_fails_at_another_size(tmp_path, options, tolerance):
    example, output = ROOT / "examples" / "encoder.onnx", tmp_path / "out.onnx"
    assert "examples/encoder.py:" in run("fix", example, "-o", output, *options.split()).stdout
    sample = np.load(example.with_suffix(".npz"))
    assert_same(outputs(output, x=sample["x"])[0], sample["y"], tolerance, tolerance)


@runs_a_model
def test_the_readme_shows_what_the_program_prints():
    shown = re.search(r"```console\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    for command, *lines in (part.splitlines() for part in shown.split("$ onnxmend ")[1:]):
        printed = run(*command.split(), cwd=ROOT).stdout.splitlines()
        assert [line for line in lines if line.strip(" .") and line not in printed] == []
