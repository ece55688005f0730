"""What the sweeps of exports share: writing a case for score.py, and asking whether it loads."""

import json
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnx import numpy_helper

Arrays = dict[str, Any]


def write_data_set(folder: Path, index: int, inputs: Arrays, outputs: list[Any]) -> None:
    data_set = folder / f"test_data_set_{index}"
    data_set.mkdir(parents=True)
    for position, (name, array) in enumerate(inputs.items()):
        onnx.save_tensor(
            numpy_helper.from_array(array, name), str(data_set / f"input_{position}.pb")
        )
    for position, array in enumerate(outputs):
        onnx.save_tensor(numpy_helper.from_array(array), str(data_set / f"output_{position}.pb"))


def write_facts(folder: Path, tolerance: float, **facts: Any) -> None:
    facts.update(rtol=tolerance, atol=tolerance, decidable=True)
    (folder / "case.json").write_text(json.dumps(facts, indent=2))


def is_refused(model: Path) -> bool:
    onnxruntime.set_default_logger_severity(4)
    try:
        onnx.checker.check_model(str(model), full_check=True)
        onnxruntime.InferenceSession(str(model), providers=["CPUExecutionProvider"])
    except Exception:
        return True
    return False
