"""Time onnxmend beside its peers, and print the table of docs/performance.md.

It takes a few minutes, about 5 GB of memory (for the peers) and 4 GB of disk.
"""

# Importing onnx here would count against every child: each starts with this process's peak memory.
import argparse
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).resolve().parent
GENERATORS = {
    **dict.fromkeys(["nodes", "weights", "external"], HERE.parent / "tools" / "make_big.py"),
    **dict.fromkeys(["loops", "calls", "ring"], HERE / "make_hard.py"),
}
Argument = str | Path


@dataclass
class Cost:
    seconds: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        shown = f"{self.seconds:.2f} s" if self.seconds >= 1 else f"{self.seconds * 1e3:.3g} ms"
        return f"{shown}, {self.megabytes:,.0f} MB" if self.megabytes else shown


def measure(*command: Argument, cores: set[int] | None = None) -> Cost:
    """Wall time and peak resident memory. Any exit status but 0 ends the benchmark."""
    pin = (lambda: os.sched_setaffinity(0, cores)) if cores else None
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=pin) as child:
        output = child.stdout.read() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0:
        sys.exit(f"failed: {' '.join(map(str, command))}\n{output[-2000:]}")
    return Cost(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), output)


def median(costs: list[Cost]) -> Cost:
    seconds = statistics.median(cost.seconds for cost in costs)
    return Cost(seconds, max(cost.megabytes for cost in costs), costs[0].output)


def peer(*arguments: Argument, runs: int = 1) -> Cost:
    costs = [measure(sys.executable, HERE / "peer.py", *arguments) for _ in range(runs)]
    return median([Cost(float(cost.output), cost.megabytes, "") for cost in costs])


def lead(ours: Cost, theirs: Cost) -> str:
    return (
        f"{theirs.seconds / ours.seconds:,.1f} times faster, "
        f"{ours.megabytes / theirs.megabytes:.1%} of the memory"
    )


@dataclass
class Bench:
    tool: Path
    folder: Path

    def make(self, kind: str, size: int, faults: int = 0) -> Path:
        path = self.folder / f"{kind}-{size}-{faults}.onnx"
        if not path.exists():
            planted = ["--faults", str(faults)] if faults else []
            measure(sys.executable, GENERATORS[kind], kind, path, "--size", str(size), *planted)
            os.sync()
        return path

    def ours(self, *arguments: Argument, runs: int = 5, cores: set[int] | None = None) -> Cost:
        return median([measure(self.tool, *arguments, cores=cores) for _ in range(runs)])


Row = tuple[str, Cost, str, str]  # work, our cost, what it is compared with, result


def check_against_checker(bench: Bench, work: str, model: Path, runs: int) -> Row:
    ours, theirs = bench.ours("check", model), peer("check", model, runs=runs)
    return f"`check`, {work}", ours, f"full onnx.checker: {theirs}", lead(ours, theirs)


def nodes(bench: Bench) -> Iterator[Row]:
    yield check_against_checker(bench, "100,000 nodes", bench.make("nodes", 100_000), 3)


def million(bench: Bench) -> Iterator[Row]:
    yield check_against_checker(bench, "1,000,000 nodes", bench.make("nodes", 1_000_000), 1)


def weights(bench: Bench) -> Iterator[Row]:
    model = bench.make("weights", 1000)
    yield check_against_checker(bench, "1 GB of embedded weights", model, 1)
    model.unlink()

    model, output = bench.make("weights", 1000, faults=5), bench.folder / "out.onnx"

    def on_disk(*command: Argument) -> Cost:
        cost = measure("sh", "-c", '"$@" && sync', "sh", *command)
        output.unlink()
        os.sync()
        return cost

    # Taking turns spreads the disk's moods over both.
    turns = [
        (on_disk(bench.tool, "fix", model, "-o", output), on_disk("cp", model, output))
        for _ in range(5)
    ]
    ours, copy = median([turn[0] for turn in turns]), median([turn[1] for turn in turns])
    copy.megabytes = 0
    work, ratio = "`fix`, the same with 5 faults", ours.seconds / copy.seconds
    yield work, ours, f"`cp` and `sync`: {copy}", f"{ratio:.2f} times as long"
    theirs = peer("copy", model, output)
    yield "", ours, f"`onnx.load` and `save`: {theirs}", lead(ours, theirs)
    model.unlink()
    output.unlink()


def external(bench: Bench) -> Iterator[Row]:
    model, output = bench.make("external", 20_000, faults=5), bench.folder / "beside.onnx"
    before = set(bench.folder.iterdir())
    ours = bench.ours("fix", model, "-o", output)
    written = sum(path.stat().st_size for path in {output, *set(bench.folder.iterdir()) - before})
    yield "`fix`, 20 GB of external data", ours, "", f"{written / 1e6:.1f} MB written"


def growth(bench: Bench, work: str, small: Path, large: Path, job: str = "fix") -> Row:
    little, much = (bench.ours(job, m, "-o", bench.folder / "out.onnx") for m in (small, large))
    ratio = much.seconds / little.seconds
    return (
        f"`{job}`, {work}",
        much,
        f"a quarter of the size: {little}",
        f"{ratio:.1f} times as long",
    )


def faults(bench: Bench) -> Iterator[Row]:
    small, large = (bench.make("nodes", 1, faults=count) for count in (2_500, 10_000))
    yield growth(bench, "10,000 faults in 440,000 nodes", small, large)


def loops(bench: Bench) -> Iterator[Row]:
    small, large = (bench.make("loops", count) for count in (5_000, 20_000))
    yield growth(bench, "a chain of 20,000 Loops", small, large)


def calls(bench: Bench) -> Iterator[Row]:
    small, large = (bench.make("calls", count) for count in (24, 96))
    yield growth(bench, "96 functions that each call the next twice", small, large)


def ring(bench: Bench) -> Iterator[Row]:
    small, large = (bench.make("ring", count) for count in (300, 1_200))
    yield growth(bench, "a cycle through 1,200 functions", small, large, "repro")


def folder(bench: Bench) -> Iterator[Row]:
    many = bench.folder / "many"
    many.mkdir(exist_ok=True)
    for index in range(200):
        shutil.copy(bench.make("nodes", 10_000), many / f"{index}.onnx")
    os.sync()
    ours = bench.ours("check", many, runs=3)
    work = "`check`, a folder of 200 models of 10,000 nodes"
    if not hasattr(os, "sched_setaffinity"):
        yield work, ours, "", ""
        return
    alone = bench.ours("check", many, runs=3, cores={min(os.sched_getaffinity(0))})
    if alone.output != ours.output:
        sys.exit("the report on a folder depends on the number of cores")
    ratio = alone.seconds / ours.seconds
    yield work, ours, f"on one core: {alone}", f"{ratio:.1f} times faster, same output"


PARTS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    part.__name__: part
    for part in (nodes, million, weights, external, faults, loops, calls, ring, folder)
}


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return (
        f"{os.cpu_count()} cores of {names[0] if names else platform.machine()}, "
        f"{platform.system()}, onnx {version('onnx')}, Python {platform.python_version()}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, required=True, help="a Release build of onnxmend")
    parser.add_argument("--only", action="append", choices=PARTS, help="run this part; may repeat")
    parser.add_argument("--keep", type=Path, help="keep the models in this folder, for reuse")
    args = parser.parse_args()
    # Beside the tool, since the usual temporary folder may lie in memory.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=args.tool.parent) as scratch:
        bench = Bench(args.tool.resolve(), args.keep or Path(scratch))
        bench.folder.mkdir(parents=True, exist_ok=True)
        print(f"{machine()}\n\n| Work | onnxmend | Compared with | Result |\n|---|---|---|---|")
        for name in args.only or PARTS:
            for row in PARTS[name](bench):
                print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    main()
