"""One release of ONNX Runtime, installed in a folder of its own and asked through gen_worker.py."""

import os
import pickle
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, NamedTuple, cast

from gen_common import Schema, read_schema
from onnx import TensorProto, helper

FIRST_WITH_NUMPY_2 = (1, 19)
BEYOND_ANY_VERSION = 100


class Kernel(NamedTuple):
    first: int
    last: int
    types: dict[str, list[str]]


class Outcome(NamedTuple):
    stage: str  # "load", "run" or "crash" where it failed; else empty
    error: str
    values: Any = None  # the outputs, where the worker returns them


def install(requirement: str, folder: Path) -> Path:
    if not folder.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*pip, "--target", folder, requirement], check=True)
    return folder


def schema_from(description: dict[str, Any]) -> Schema:
    source = SimpleNamespace(
        **description, has_function=False, has_context_dependent_function=False
    )
    for key in ("inputs", "outputs", "type_constraints"):
        setattr(source, key, [SimpleNamespace(**item) for item in description[key]])
    source.attributes = {a["name"]: SimpleNamespace(**a) for a in description["attributes"]}
    return read_schema(source)


class Worker:
    """A script that calls gen_worker.serve, and is started again when a question kills it."""

    def __init__(self, script: str, *arguments: str, folders: Sequence[Path] = ()) -> None:
        self.command = [sys.executable, str(Path(__file__).with_name(script)), *arguments]
        self.path = {"PYTHONPATH": os.pathsep.join(map(str, folders))} if folders else {}
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(
            self.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | self.path,
        )
        self.questions = cast("IO[bytes]", self.process.stdin)
        self.answers = cast("IO[bytes]", self.process.stdout)
        try:
            self.description = pickle.load(self.answers)
        except EOFError:
            raise SystemExit(f"{' '.join(self.command)} does not start") from None

    def stop(self) -> None:
        self.process.communicate()

    def ask(self, *question: object) -> Outcome:
        try:
            pickle.dump(question, self.questions)
            self.questions.flush()
            return Outcome(*pickle.load(self.answers))
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            self.stop()
            self.start()
            return Outcome("crash", "")


class Runtime(Worker):
    def __init__(self, version: str, cache: Path) -> None:
        folders = [install(f"onnxruntime=={version}", cache / version)]
        if tuple(map(int, version.split("."))) < FIRST_WITH_NUMPY_2:
            folders.append(install("numpy<2", cache / "numpy1"))
        super().__init__("gen_worker.py", folders=folders)
        description = self.description
        if description["version"] != version:
            raise SystemExit(f"{folders[0]} holds onnxruntime {description['version']}")
        self.schemas = [schema_from(schema) for schema in description["schemas"]]
        self.kernels: dict[tuple[str, str], list[Kernel]] = defaultdict(list)
        for domain, name, *kernel in description["kernels"]:
            self.kernels[domain, name].append(Kernel(*kernel))

    def attempt(self, model: bytes, *, run: bool) -> Outcome:
        return self.ask(model, run)

    def loads_stamp(self, ir_version: int, imports: dict[str, int]) -> bool:
        x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
        model = helper.make_model(
            helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "stamp", [x], [y]),
            ir_version=ir_version,
            opset_imports=[helper.make_opsetid(*entry) for entry in ({"": 13} | imports).items()],
        )
        return not self.attempt(model.SerializeToString(), run=False).stage

    def newest_ir(self) -> int:
        return max(v for v in range(1, BEYOND_ANY_VERSION) if self.loads_stamp(v, {}))

    def newest_opset(self, domain: str) -> int:
        """0 for a domain that it does not know, and so lets pass at any version."""
        if self.loads_stamp(7, {domain: BEYOND_ANY_VERSION}):
            return 0
        return max(v for v in range(1, BEYOND_ANY_VERSION) if self.loads_stamp(7, {domain: v}))
