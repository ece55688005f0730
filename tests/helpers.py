"""Running the built program, making small models, and judging them with onnx and ONNX Runtime."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("ONNXMEND_PROGRAM", ROOT / "build" / "onnxmend")).resolve()
# The runtime that judges the results is also the one that the program targets and loads.
ORT_LIBRARY = next((Path(ort.__file__).parent / "capi").glob("libonnxruntime.*[0-9]*"))
os.environ["ONNXMEND_ORT_LIBRARY"] = str(ORT_LIBRARY)
os.environ.setdefault("ONNXMEND_LIBRARY", str(PROGRAM.with_name("libonnxmend.so")))
# A sanitizer's own exit code is 1, which would pass for "faults found".
for sanitizer in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
    os.environ.setdefault(sanitizer, "exitcode=99")
SANITIZED = PROGRAM.exists() and b"__asan_init" in PROGRAM.read_bytes()
ort.set_default_logger_severity(4)

ENDLESS = """g (float[2] x) => (float[2] y) <bool yes = {1}> {
    y = Loop ("", yes, x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) {
        d = Identity (c)
        w = Neg (v)
    }>
}"""


@dataclass
class Result:
    returncode: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def codes(self):
        return [fault["code"] for fault in self.json["faults"]]

    @property
    def warning_codes(self):
        return [warning["code"] for warning in self.json["warnings"]]


def run(*arguments, env=None, timeout=120, **options):
    """Run the program. `env` adds variables, or removes those set to None. A crash fails."""
    variables = {k: str(v) for k, v in {**os.environ, **(env or {})}.items() if v is not None}
    command = [PROGRAM, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, env=variables, timeout=timeout, **options)
    result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
    assert result.returncode in (0, 1, 2), result
    return result


def check(model, *arguments):
    return run("check", model, "--format", "json", *arguments)


def fix(model, *arguments):
    """Return the result, and the path of the repaired model."""
    output = Path(model).with_suffix(".fixed.onnx")
    return run("fix", model, "-o", output, "--format", "json", *arguments), output


def parse(text, opset=17, producer=None):
    """Parse ONNX text. One that starts without a <header> gets IR version 8 and `opset`."""
    if not text.lstrip().startswith("<"):
        text = f'<ir_version: 8, opset_import: ["": {opset}]>\n{text}'
    model = onnx.parser.parse_model(text)
    if producer:
        model.producer_name = producer
    return model


def _loadable(model):
    return model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)


def checker_error(model):
    """What the full onnx.checker says against a path or a ModelProto, or None."""
    try:
        onnx.checker.check_model(_loadable(model), full_check=True)
    except Exception as error:
        return str(error)
    return None


def session(model, optimize=True):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(_loadable(model), options, ["CPUExecutionProvider"])


def ort_error(model):
    """Why ONNX Runtime does not load it, or None."""
    try:
        session(model)
    except Exception as error:
        return str(error)
    return None


def assert_sound(model):
    assert checker_error(model) is None
    assert ort_error(model) is None


def outputs(model, **inputs):
    """Run it in ONNX Runtime."""
    return session(model).run(None, inputs)


def assert_same(got, want, rtol=1e-5, atol=1e-6):
    """Type, shape and values: exactly, except for floats."""
    want = np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, rtol=rtol, atol=atol)
    else:
        np.testing.assert_array_equal(got, want)


def data_sets(case):
    """The (inputs by name, expected outputs) of each test_data_set_N in a corpus case."""

    def tensors(folder, role):
        count = len(list(folder.glob(f"{role}_*.pb")))
        return [onnx.load_tensor(str(folder / f"{role}_{i}.pb")) for i in range(count)]

    return [
        (
            {
                tensor.name: onnx.numpy_helper.to_array(tensor)
                for tensor in tensors(folder, "input")
            },
            [onnx.numpy_helper.to_array(tensor) for tensor in tensors(folder, "output")],
        )
        for folder in sorted(case.glob("test_data_set_*"))
    ]


def assert_matches_case(model, case):
    """`model` is valid, and gives what the corpus case's source program gave."""
    assert checker_error(model) is None
    facts = json.loads((case / "case.json").read_text())
    loaded = session(model)
    for inputs, expected in data_sets(case):
        for got, want in zip(loaded.run(None, inputs), expected, strict=True):
            assert_same(got, want, facts["rtol"], facts["atol"])
