"""Hold `fix` to its word: where it succeeds, onnx.checker and ONNX Runtime must take the result.

    python tests/fuzz/differential.py --count 10000 --seed 1 --keep FOLDER

It mutates models of the corpus and of ONNX's tests. A mutant depends only on its seed and number.
ONNXMEND_PROGRAM names another build, such as a sanitized one.
The exit code is 1 if onnxmend crashed or hung, or if too many of its successes were refused.
"""

import argparse
import collections
import contextlib
import itertools
import json
import os
import random
import re
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import onnx

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from mutations import MUTATIONS

from helpers import ROOT, checker_error, ort_error, run

LARGEST = 20000  # bytes; larger models are slower, and no more varied
PATIENCE = 60  # seconds for one mutant
TARGETS = ["onnx", "ort:1.16", "tensorrt", "tensorrt:8.6", "tensorrt-rtx", "openvino", "opencv"]


def corpus_models():
    with tarfile.open(ROOT / "corpus" / "corpus.tar.xz") as corpus:
        for member in corpus:
            if member.name.endswith(".onnx") and member.size <= LARGEST:
                yield corpus.extractfile(member).read(), None


def models_in(folder):
    """Most expanded operators are left out: they are a third of ONNX's tests, and much alike."""
    for index, path in enumerate(sorted(folder.rglob("*.onnx"))):
        if path.stat().st_size <= LARGEST and ("expanded" not in str(path) or index % 8 == 0):
            yield path.read_bytes(), path.parent / "test_data_set_0"


def store_inputs(model, data):
    """ONNX's tests feed axes, shapes and weights as inputs. Loaders check them as constants."""
    for index, value in reversed(list(enumerate(model.graph.input))[1:]):
        path = data / f"input_{index}.pb"
        if value.type.HasField("tensor_type") and path.exists() and path.stat().st_size < LARGEST:
            model.graph.initializer.append(onnx.load_tensor(str(path)))
            model.graph.initializer[-1].name = value.name
            del model.graph.input[index]


def request(rng, model):
    """Options that ask for more than repairs."""
    first = model.graph.input[0].name if model.graph.input else "none"
    return rng.choice(
        [
            ["--opset", rng.randrange(9, 25)],
            ["--opset", rng.randrange(9, 25)],
            ["--ir", rng.randrange(4, 12)],
            ["--half"],
            ["--fold-if"],
            ["--dynamic", f"{first}:{rng.randrange(2)}=size"],
            ["--target", rng.choice(TARGETS)],
        ]
    )


def mutant(sources, options, number):
    """The model, the names of its mutations, and the options for `fix`."""
    rng = random.Random(f"{options.seed} {number}")
    encoded, data = rng.choice(rng.choice(sources))
    model = onnx.load_model_from_string(encoded)
    if data and model.ir_version > 3 and rng.random() < 0.5:
        store_inputs(model, data)
    wanted, applied = rng.choice([1, 1, 2, 3]), []
    for mutation in rng.choices(MUTATIONS, k=50):
        before = model.SerializeToString()
        with contextlib.suppress(IndexError, ValueError, TypeError), np.errstate(all="ignore"):
            mutation(rng, model)
        if model.SerializeToString() != before:
            applied.append(mutation.__name__)
        if len(applied) == wanted:
            break
    return model, applied, request(rng, model) if options.requests else []


def refusal(path, judges):
    return next((f"{ask.__name__}: {error}" for ask in judges if (error := ask(path))), None)


def judge(model, asked, options, tell):
    """Tell each outcome before the step that could end in it by a crash. The last one holds."""
    given, written = options.scratch / "given.onnx", options.scratch / "written.onnx"
    given.write_bytes(model.SerializeToString())
    written.unlink(missing_ok=True)
    try:
        result = run("fix", given, "-o", written, "--format", "json", *asked, timeout=PATIENCE / 2)
    except (AssertionError, subprocess.TimeoutExpired) as error:
        return tell("crashed", f"onnxmend crashed or hung: {error}")
    if result.returncode == 2:
        return tell("declined")
    if result.returncode == 0:
        tell("refused", "a judge crashed or hung")
        repaired = written if written.exists() else given
        # onnx.checker does not know the operators that ONNX Runtime keeps in the default domain.
        judges = [] if "runtime-operator" in result.warning_codes else [checker_error]
        if error := refusal(repaired, judges if "--target" in asked else [*judges, ort_error]):
            return tell("refused", error)
    outcome = "declined" if result.returncode else "taken"
    tell(outcome)
    blamed = [fault for fault in result.json["faults"] if "run" not in fault["rejected_by"]]
    if options.alarms and blamed and not asked and not refusal(given, [checker_error, ort_error]):
        tell(outcome, f"false alarm: {blamed[0]['code']}: {blamed[0]['message']}")


def work(sources, options, first, pipe):
    for number in range(first, options.count):

        def tell(outcome, detail=None, number=number):
            print(json.dumps([number, outcome, detail]), file=pipe, flush=True)

        signal.alarm(PATIENCE)
        tell("crashed", "a mutation crashed or hung")
        model, _, asked = mutant(sources, options, number)
        judge(model, asked, options, tell)


def outcomes(sources, options):
    """Each mutant's number, outcome and detail. One child works, and another if that one dies."""
    last = [-1]
    while last[0] + 1 < options.count:
        reading, writing = os.pipe()
        if (child := os.fork()) == 0:
            try:
                work(sources, options, last[0] + 1, os.fdopen(writing, "w"))
            except Exception:
                sys.excepthook(*sys.exc_info())
            os._exit(0)
        os.close(writing)
        with os.fdopen(reading) as pipe:
            for _, told in itertools.groupby(map(json.loads, pipe), key=lambda entry: entry[0]):
                *_, last = told
                yield last
        os.waitpid(child, 0)


def show(sources, options, number, detail):
    model, applied, asked = mutant(sources, options, number)
    history = " ".join(map(str, applied + asked))
    text = re.sub(r"\[ONNXRuntimeError\] : \d+ : |\[with .*?\] |\S*/onnxruntime/", "", detail)
    print(f"{options.seed}-{number} ({history}): {' '.join(text.split())[:500]}", flush=True)
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
        (options.keep / f"{options.seed}-{number}.onnx").write_bytes(model.SerializeToString())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=2000, help="of mutants")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--most", type=float, default=0.1, help="percent that may be refused")
    parser.add_argument("--models", type=Path, action="append", help="instead of ONNX's tests")
    parser.add_argument("--keep", type=Path, help="a folder for the mutants that are listed")
    parser.add_argument("--alarms", action="store_true", help="list faults that no judge sees")
    parser.add_argument("--requests", action="store_true", help="add --opset, --half and the like")
    options = parser.parse_args()
    folders = options.models or [Path(onnx.__file__).parent / "backend" / "test" / "data"]
    sources = [list(corpus_models()), *filter(None, (list(models_in(f)) for f in folders))]
    tally = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        for number, outcome, detail in outcomes(sources, options):
            tally[outcome] += 1
            if detail:
                show(sources, options, number, detail)
    successes = tally["taken"] + tally["refused"]
    share = 100 * tally["refused"] / max(successes, 1)
    print(
        f"{options.count} mutants, {successes} successes, {tally['refused']} refused "
        f"({share:.2f}%), {tally['crashed']} crashes"
    )
    return int(tally["crashed"] > 0 or share > options.most)


if __name__ == "__main__":
    sys.exit(main())
