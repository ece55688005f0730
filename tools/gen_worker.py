"""Answers the kernel generator's questions from inside one release of ONNX Runtime.

It runs in a process of its own, because releases cannot share one and some probes crash. It first
describes the release; after that, each (model, run) gets a reply. All of these are pickled.
"""

import os
import pickle
import signal
import sys
from collections.abc import Callable
from typing import Any

import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as native

SECONDS_PER_PROBE = 20
FATAL_ONLY = 4


def describe_operand(operand: Any) -> dict[str, Any]:
    return {
        "name": operand.name,
        "type_str": operand.typeStr,
        "option": int(operand.option),
        "is_homogeneous": operand.isHomogeneous,
    }


def describe_schema(schema: Any) -> dict[str, Any]:
    """In the words of the onnx package."""
    plain = "domain name since_version deprecated min_input max_input min_output max_output"
    return {key: getattr(schema, key) for key in plain.split()} | {
        "inputs": [describe_operand(operand) for operand in schema.inputs],
        "outputs": [describe_operand(operand) for operand in schema.outputs],
        "type_constraints": [
            {"type_param_str": c.type_param_str, "allowed_type_strs": c.allowed_type_strs}
            for c in schema.type_constraints
        ],
        "attributes": [
            {"name": name, "type": int(attr.type), "required": attr.required}
            for name, attr in schema.attributes.items()
        ],
    }


def describe_release() -> dict[str, Any]:
    return {
        "version": onnxruntime.__version__,
        "schemas": [describe_schema(schema) for schema in native.get_all_operator_schema()],
        "kernels": [
            [kernel.domain, kernel.op_name, *kernel.version_range, kernel.type_constraints]
            for kernel in native.get_all_opkernel_def()
            if kernel.provider == "CPUExecutionProvider"
        ],
    }


def attempt(model: bytes, run: bool) -> tuple[str, str]:
    """The stage that failed and its error, or two empty strings."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = FATAL_ONLY
    # At the highest level, some releases crash on a float16 input that has a default.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    stage = "load"
    try:
        session = native.InferenceSession(options, model, False, False)
        session.initialize_session(["CPUExecutionProvider"], [{}], set())
        if run:
            stage = "run"
            outputs = [output.name for output in session.outputs_meta]
            session.run_with_ort_values({}, outputs, None)
    except Exception as error:  # The runtime's errors share no narrower base.
        return stage, str(error)
    return "", ""


def serve(describe: Callable[[], Any], answer: Callable[..., Any]) -> None:
    # Some runtimes print to standard output themselves.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    onnxruntime.set_default_logger_severity(FATAL_ONLY)
    reply = describe()
    while True:
        pickle.dump(reply, answers)
        answers.flush()
        try:
            question = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        signal.alarm(SECONDS_PER_PROBE)
        reply = answer(*question)
        signal.alarm(0)


if __name__ == "__main__":
    serve(describe_release, attempt)
