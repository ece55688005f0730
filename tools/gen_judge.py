"""OpenVINO, OpenCV or TensorRT-RTX in a worker, loaded the way score_target.py loads it.

Run as a script, this file is the worker.
"""

import hashlib
import importlib.metadata
import pickle
import sqlite3
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from gen_runtime import Outcome, Worker
from gen_worker import serve
from score_target import LOADERS, Feed, build_engine, load_ort

PACKAGES = {
    "ort": "onnxruntime",
    "openvino": "openvino",
    "opencv": "opencv-python-headless",
    "tensorrt-rtx": "tensorrt-rtx-cu13-libs",
}
# Without a GPU it builds an engine and cannot run it.
ONLY_BUILDS = "tensorrt-rtx"


def attempt(name: str, path: Path, model: bytes, feeds: list[Feed]) -> tuple[str, str, Any]:
    """The fields of an Outcome, whose values are the outputs for each feed."""
    path.write_bytes(model)
    stage = "load"
    try:
        if name == ONLY_BUILDS:
            build_engine(str(path), feeds)
            return "", "", None
        outputs = [output.name for output in onnx.load_from_string(model).graph.output]
        run = LOADERS.get(name, load_ort)(str(path), feeds, outputs)
        stage = "run"
        return "", "", [[np.array(value) for value in run(feed)] for feed in feeds]
    except Exception as error:  # The runtimes' errors share no narrower base.
        return stage, " ".join(str(error).split()), None


def same_values(got: Any, want: Any, rtol: float, atol: float) -> bool:
    """Runtimes differ in element types and in axes of size 1. Whole numbers must be equal."""
    got, want = np.squeeze(got), np.squeeze(want)
    if got.shape != want.shape:
        return False
    if want.dtype.kind in "biuOU":
        return bool(got.tolist() == want.tolist())
    return np.allclose(got.astype(float), want.astype(float), rtol, atol, equal_nan=True)


class Judge(Worker):
    """With a cache folder, each question is put to a release only once."""

    def __init__(self, name: str, cache: Path | None = None, folders: Sequence[Path] = ()) -> None:
        super().__init__("gen_judge.py", name, folders=folders)
        self.name = name
        self.version: str = self.description
        store = cache / f"verdicts-{name}-{self.version}.sqlite" if cache else ":memory:"
        self.verdicts = sqlite3.connect(store, isolation_level=None, timeout=60)
        self.verdicts.execute("pragma synchronous = off")
        self.verdicts.execute("create table if not exists verdict (key primary key, outcome)")

    def attempt(self, model: bytes, feeds: list[Feed]) -> Outcome:
        data = [(n, v.shape, v.dtype.name, v.tobytes()) for feed in feeds for n, v in feed.items()]
        key = hashlib.sha256(model + repr(data).encode()).digest()
        for (stored,) in self.verdicts.execute("select outcome from verdict where key = ?", [key]):
            return Outcome(*pickle.loads(stored))
        outcome = self.ask(model, feeds)
        if outcome.stage == "crash":  # An earlier model may have spoiled the heap.
            outcome = self.ask(model, feeds)
        self.verdicts.execute(
            "replace into verdict values (?, ?)", [key, pickle.dumps((*outcome,))]
        )
        return outcome

    def fault_in(
        self,
        model: bytes,
        data_sets: Sequence[tuple[Feed, Sequence[Any]]],
        rtol: float = 1e-3,
        atol: float = 1e-4,
    ) -> str:
        """Why the runtime does not give the expected outputs for each feed, or ""."""
        outcome = self.attempt(model, [feed for feed, _ in data_sets])
        if outcome.stage:
            return f"{outcome.stage}: {outcome.error}"
        for results, (_, expected) in zip(outcome.values or [], data_sets, strict=False):
            for got, want in zip(results, expected, strict=True):
                if not same_values(got, want, rtol, atol):
                    return f"values: {got!r:.150} for {want!r:.150}"
        return ""


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        serve(
            partial(importlib.metadata.version, PACKAGES[sys.argv[1]]),
            partial(attempt, sys.argv[1], Path(scratch) / "model.onnx"),
        )
