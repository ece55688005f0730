#!/usr/bin/env python3
"""Hold each case of corpus/ to its outcome in corpus/outcomes.tsv, and name those that got worse.

A case is worse if `check` gives a wrong answer that it did not, if the outcome of `fix` moves down
score.py's list, or if a right repair gets a weaker grade.
"""

import argparse
import sys
from pathlib import Path

from score import OUTCOMES, Result, opened, score

CORPUS = Path(__file__).resolve().parent.parent / "corpus"
TABLE = CORPUS / "outcomes.tsv"
COLUMNS = ("case", "check", "file alone", "with data")
GRADES = ("exact", "verified", "inferred", "lossy", "guess", "")
Row = list[str]


def cell(result: Result) -> str:
    return f"{result.outcome} {result.grade}".strip()


def rank(text: str) -> tuple[int, int]:
    outcome, _, grade = text.partition(" ")
    if outcome == "wrong":
        return len(OUTCOMES), 0
    return OUTCOMES.index(outcome), GRADES.index(grade) if outcome == "right" else 0


def measure(folder: Path, tool: str, with_data: bool, scratch: Path) -> Row:
    alone = score(folder, tool, False, scratch)
    row = ["right" if alone.check_ok else "wrong", cell(alone)]
    return [*row, cell(score(folder, tool, True, scratch))] if with_data else row


def read_table() -> dict[str, Row]:
    rows = (line.split("\t") for line in TABLE.read_text().splitlines()[1:])
    return {name: cells for name, *cells in rows}


def write_table(table: dict[str, Row]) -> None:
    rows = [COLUMNS, *([name, *table[name]] for name in sorted(table))]
    TABLE.write_text("".join("\t".join(row) + "\n" for row in rows))


def regressions(name: str, before: Row, now: Row) -> list[str]:
    return [
        f"{name}, {column}: {new}, not {old}"
        for column, old, new in zip(COLUMNS[1:], before, now, strict=False)
        if rank(new) > rank(old)
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="a folder with the archives of corpus/, unpacked")
    parser.add_argument("--tool", default="onnxmend", help="the command to score")
    parser.add_argument("--part", default="0/1", metavar="I/N", help="each Nth case, from the Ith")
    parser.add_argument("--no-data", action="store_true", help="only from the file alone")
    parser.add_argument("--write", action="store_true", help="record the outcomes instead")
    args = parser.parse_args()
    first, step = map(int, args.part.split("/"))
    with opened(args.cases) as (cases, scratch):
        # The float16, quantized and differing models have scorers of their own.
        folders = [
            file.parent
            for file in sorted(cases.glob("*/case.json"))
            if not file.parent.name.startswith(("half-", "quant-", "diverge-"))
        ]
        with_data = args.write or not args.no_data
        measured = {f.name: measure(f, args.tool, with_data, scratch) for f in folders[first::step]}
    table = read_table()
    if args.write:
        write_table(table | measured)
        return 0
    worse = [line for name, row in measured.items() for line in regressions(name, table[name], row)]
    print("\n".join(worse) or f"none of {len(measured)} cases got worse")
    return int(bool(worse) or not measured)


if __name__ == "__main__":
    sys.exit(main())
