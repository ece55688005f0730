"""Hold `fix` to its word: where it succeeds, onnx.checker and ONNX Runtime must take the result.

    python tests/fuzz/differential.py --count 10000 --seed 1 --keep FOLDER

It mutates models of the corpus and of ONNX's tests. A mutant depends only on its seed and number.
The exit code is 1 if onnxmend crashed or hung, or if too many of its successes were refused.
"""

import argparse
import collections
import contextlib
import json
import os
import random
import re
import signal
import sys
import tarfile
from pathlib import Path

import numpy as np
import onnx

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))
from mutations import MUTATIONS

from helpers import ROOT, checker_error, ort_error

import onnxmend  # isort: skip (helpers says where its library is)

LARGEST = 20000  # bytes; larger models are slower, and no more varied
PATIENCE = 20  # seconds for one mutant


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


def mutant(sources, seed, number):
    rng = random.Random(f"{seed} {number}")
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
    return model, applied


def refusal(model):
    if error := checker_error(model):
        return f"checker: {error}"
    return (error := ort_error(model)) and f"runtime: {error}"


def judge(model, options, tell):
    """Tell each outcome before the step that could end in it by a crash. The last one holds."""
    tell("crashed", "onnxmend crashed or hung")
    try:
        report = onnxmend.fix(model)
    except onnxmend.Error:
        return tell("declined")
    if report.ok:
        tell("refused", "a judge crashed or hung")
        repaired = report.to_proto()
        error = refusal(repaired)
        # onnx.checker does not know the operators that ONNX Runtime keeps in the default domain.
        if error and any(warning.code == "runtime-operator" for warning in report.warnings):
            error = ort_error(repaired)
        if error:
            return tell("refused", error)
    outcome = "taken" if report.ok else "declined"
    tell(outcome)
    blamed = [f for f in report.faults if "run" not in f.details["rejected_by"]]
    if options.alarms and blamed and not refusal(model):
        tell(outcome, f"false alarm: {blamed[0].code}: {blamed[0].message}")


def work(sources, options, first, pipe):
    for number in range(first, options.count):

        def tell(outcome, detail=None, number=number):
            print(json.dumps([number, outcome, detail]), file=pipe, flush=True)

        signal.alarm(PATIENCE)
        tell("crashed", "a mutation crashed or hung")
        judge(mutant(sources, options.seed, number)[0], options, tell)


def outcomes(sources, options):
    """By number. One child does the work, and another takes over if it dies."""
    found = {}
    while len(found) < options.count:
        reading, writing = os.pipe()
        if (child := os.fork()) == 0:
            try:
                work(sources, options, len(found), os.fdopen(writing, "w"))
            except Exception:
                sys.excepthook(*sys.exc_info())
            os._exit(0)
        os.close(writing)
        with os.fdopen(reading) as pipe:
            found.update((number, rest) for number, *rest in map(json.loads, pipe))
        os.waitpid(child, 0)
    return found


def show(sources, options, number, detail):
    model, applied = mutant(sources, options.seed, number)
    text = re.sub(r"\[ONNXRuntimeError\] : \d+ : |\[with .*?\] |\S*/onnxruntime/", "", detail)
    print(f"{options.seed}-{number} ({', '.join(applied)}): {' '.join(text.split())[:500]}")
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
    options = parser.parse_args()
    folders = options.models or [Path(onnx.__file__).parent / "backend" / "test" / "data"]
    sources = [list(corpus_models()), *filter(None, (list(models_in(f)) for f in folders))]
    found = outcomes(sources, options)
    for number, (_, detail) in found.items():
        if detail:
            show(sources, options, number, detail)
    tally = collections.Counter(outcome for outcome, _ in found.values())
    successes = tally["taken"] + tally["refused"]
    share = 100 * tally["refused"] / max(successes, 1)
    print(
        f"{options.count} mutants, {successes} successes, {tally['refused']} refused "
        f"({share:.2f}%), {tally['crashed']} crashes"
    )
    return int(tally["crashed"] > 0 or share > options.most)


if __name__ == "__main__":
    sys.exit(main())
