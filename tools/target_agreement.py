"""Counts the valid ONNX node tests on which `check` and a release of ONNX Runtime disagree."""

import argparse
import json
import subprocess
from pathlib import Path

import onnx
from gen_runtime import Runtime


def is_valid(model: Path) -> bool:
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def compare(tool: Path, version: str, cache: Path, models: list[Path]) -> None:
    command = [str(tool), "check", "--target", f"ort:{version}", "--format", "json"]
    lines = subprocess.run([*command, *models], capture_output=True, check=False).stdout
    runtime = Runtime(version, cache)
    refused = disagreements = 0
    for model, line in zip(models, lines.splitlines(), strict=True):
        faults = json.loads(line)["faults"]
        outcome = runtime.attempt(model.read_bytes(), run=False)
        refused += bool(outcome.stage)
        if bool(faults) != bool(outcome.stage):
            disagreements += 1
            reason = faults[0]["message"] if faults else outcome.error.strip()[-120:]
            print(f"  {'false alarm' if faults else 'missed'}: {model.parent.name}: {reason}")
    runtime.stop()
    print(f"{version}: {len(models)} models, {refused} refused, {disagreements} disagreements")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="a folder to install the releases in")
    parser.add_argument("versions", nargs="+", help="such as 1.24.4")
    parser.add_argument("--tool", type=Path, default=Path("build/onnxmend"))
    arguments = parser.parse_args()
    tests = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
    models = list(filter(is_valid, sorted(tests.glob("*/model.onnx"))))
    if not models:
        raise SystemExit(f"onnx {onnx.__version__} ships no node tests; 1.21 does")
    for version in arguments.versions:
        compare(arguments.tool, version, arguments.cache.resolve(), models)


if __name__ == "__main__":
    main()
