"""Measures `diff` beside `verify` and Polygraphy, and prints the table of docs/diff.md.

The published models need transformers and onnxslim, and the peer needs polygraphy. A row or a
column whose package is missing is left out. Linux only.
"""

# Importing onnx here would count against every child: each starts with this process's peak memory.
import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).resolve().parent
# What each row is called, the arguments of diff_models.py, and the packages that it needs.
PAIRS = {
    "t5": ("flan-t5-small's encoder, one weight edited", ["t5"], ["transformers", "onnxslim"]),
    "minilm": ("all-MiniLM-L6-v2, quantized", ["minilm"], ["transformers"]),
    "values": ("200 nodes whose values add up to 840 MB", ["chain", "50", "16384"], []),
    "1000": ("1,000 nodes", ["chain", "250", "8"], []),
    "4000": ("4,000 nodes", ["chain", "1000", "8"], []),
}


@dataclass
class Cost:
    seconds: float
    megabytes: float
    lines: int

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.megabytes + other.megabytes, 0)

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def note_peaks(process: int, peaks: dict[int, int]) -> None:
    with suppress(OSError):  # it has just ended
        if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text()):
            peaks[process] = int(peak[1])
        for child in Path(f"/proc/{process}/task/{process}/children").read_text().split():
            note_peaks(int(child), peaks)


def measure(*command: str | Path) -> Cost:
    """Processor time, and the sum of the peak memory of the process and of its children."""
    peaks: dict[int, int] = {}
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(command, stdout=output, stderr=output)
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            note_peaks(child.pid, peaks)
            time.sleep(0.02)
        child.returncode = os.waitstatus_to_exitcode(ended[1])
        output.seek(0)
        lines = output.read().decode(errors="replace").splitlines()
    if child.returncode not in (0, 1) or "Traceback (most recent call last):" in lines:
        sys.exit("\n".join([f"failed: {' '.join(map(str, command))}", *lines[-20:]]))
    usage = ended[2]
    kilobytes = max(sum(peaks.values()), usage.ru_maxrss)
    return Cost(usage.ru_utime + usage.ru_stime, kilobytes / 1e3, len(lines))


def row(tool: str, folder: Path, with_peer: bool) -> list[str]:
    files, data = [folder / "model.onnx", folder / "original.onnx"], folder / "inputs.npz"
    first, second = (measure(tool, "verify", file, "--data", data) for file in files)
    both, ours = first + second, measure(tool, "diff", *files, "--data", data)
    ratios = f"{ours.seconds / both.seconds:.1f}, {ours.megabytes / both.megabytes:.1f}"
    cells = [str(both), f"{ours}, {ours.lines} lines", ratios]
    if with_peer:
        theirs = measure(sys.executable, HERE / "diff_peer.py", *files, data)
        return [*cells, f"{theirs}, {theirs.lines:,} lines"]
    return [*cells, ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", default="build/onnxmend")
    parser.add_argument("--folder", type=Path, help="keeps the models for the next run")
    parser.add_argument("--only", nargs="+", choices=PAIRS, default=list(PAIRS))
    parser.add_argument("--no-peer", action="store_true")
    args = parser.parse_args()
    with_peer = not args.no_peer and find_spec("polygraphy") is not None
    print("| Pair | `verify` on both | `diff` | Ratios of time, memory | Polygraphy |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.only:
            title, recipe, packages = PAIRS[name]
            folder = Path(args.folder or scratch) / name
            if not all(map(find_spec, packages)):
                print(f"left out: {title}, which needs {' and '.join(packages)}", file=sys.stderr)
                continue
            if not (folder / "model.onnx").exists():
                maker = [sys.executable, HERE / "diff_models.py", folder, *recipe]
                subprocess.run(list(map(str, maker)), check=True, stdout=sys.stderr)
            print(f"| {' | '.join([title, *row(args.tool, folder, with_peer)])} |", flush=True)


if __name__ == "__main__":
    main()
