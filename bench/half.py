#!/usr/bin/env python3
"""Compare `fix --half` with onnxconverter-common, and print the tables of docs/float16.md.

It takes a few minutes, about 6 GB of memory (for the peer) and 10 GB of disk.
"""

# Importing onnx here would count against every child: each starts with this process's peak memory.
import argparse
import array
import os
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOOLS, PEER = HERE.parent / "tools", HERE / "half_peer.py"


@dataclass(order=True)
class Cost:
    processor: float
    wall: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.processor:.2f} s | {self.wall:.2f} s | {self.megabytes:,.0f} MB"


def measure(*command: str | Path) -> Cost:
    start = os.times().elapsed
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(usage.ru_utime + usage.ru_stime, os.times().elapsed - start, megabytes)


def best(runs: int, output: Path, *command: str | Path) -> Cost:
    """Each run finds the folder `output` empty."""
    costs = []
    for _ in range(runs):
        costs.append(measure(*command))
        for file in output.iterdir():
            file.unlink()
    return min(costs)


def fill(path: Path) -> None:
    """The generator leaves a hole, which cp would not have to read or write."""
    chance = random.Random(0)
    block = array.array("f", (chance.gauss(0, 0.02) for _ in range(1 << 18))).tobytes()
    size = path.stat().st_size
    with path.open("r+b") as file:
        for start in range(0, size, len(block)):
            file.write(block[: size - start])
        os.fsync(file.fileno())


def speed(tool: Path, kind: str, megabytes: int, runs: int, with_peer: bool) -> None:
    with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as name:
        model, output = Path(source) / "model.onnx", Path(name)
        measure(sys.executable, TOOLS / "make_big.py", kind, model, "--size", str(megabytes))
        for data in model.parent.glob("*.data"):
            fill(data)
        converting = ("fix", model, "--half", "-o", output / "half.onnx")
        costs = {
            "`cp`": best(runs, output, "cp", *model.parent.iterdir(), output),
            "`fix --half`": best(runs, output, tool, *converting),
        }
        if with_peer:
            costs["onnxconverter-common"] = best(1, output, sys.executable, PEER, *converting)
        for work, cost in costs.items():
            print(f"| {megabytes / 1000:g} GB, {kind} | {work} | {cost} |", flush=True)


def accuracy(tool: Path, corpus: Path) -> None:
    for name, command in (("onnxconverter-common", PEER), ("onnxmend", tool)):
        for job in ("blind", "convert"):
            scorer = map(str, [TOOLS / "score_half.py", corpus, "--job", job, "--tool", command])
            done = subprocess.run([sys.executable, *scorer], capture_output=True, text=True)
            print(f"{name}: {(done.stdout or done.stderr).splitlines()[-1]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, required=True)
    parser.add_argument("--only", choices=["speed", "accuracy"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--corpus", type=Path, default=HERE.parent / "corpus" / "wrong.tar.xz")
    args = parser.parse_args()
    if args.only != "accuracy":
        print("| Model | Work | Processor | Wall | Memory |\n|---|---|---|---|---|")
        speed(args.tool.resolve(), "weights", 200, args.runs, with_peer=True)
        speed(args.tool.resolve(), "external", 4000, args.runs, with_peer=False)
    if args.only != "speed":
        accuracy(args.tool.resolve(), args.corpus)


if __name__ == "__main__":
    main()
