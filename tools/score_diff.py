#!/usr/bin/env python3
"""Score `onnxmend diff model.onnx original.onnx` on pairs whose culprits are known.

It is right on a differing pair when it exits with 1 and its first "differences" name the culprits,
and on a sound pair when it exits with 0.
"""

import json
import sys
from pathlib import Path

from score import call, common_arguments, data_options, opened, select


def mistake(folder: Path, tool: str) -> str:
    case = json.loads((folder / "case.json").read_text())
    culprits = set(case["culprits"])
    data = data_options(sorted(folder.glob("test_data_set_*")), case)
    status, report = call(
        tool, "diff", folder / "model.onnx", folder / "original.onnx", "--format", "json", *data
    )
    if status != int(bool(culprits)):
        return f"exit {status}"
    if not culprits:
        return ""
    named = [difference["value"] for difference in json.loads(report)["differences"]][
        : len(culprits)
    ]
    if len(set(named)) == len(culprits) and set(named) <= culprits | set(
        case.get("also_accept", [])
    ):
        return ""
    return f"named {named}, not {sorted(culprits)}"


def main() -> int:
    args = common_arguments(__doc__).parse_args()
    with opened(args.corpus) as (corpus, _):
        mistakes = {
            f.name: mistake(f, args.tool) for f in select(corpus, args.only or ["diverge-*"], False)
        }
    wrong = {name: text for name, text in mistakes.items() if text}
    for name, text in wrong.items():
        print(name, text)
    right = len(mistakes) - len(wrong)
    print(f"{right} of {len(mistakes)} pairs right")
    return int(100 * right < args.min_right * len(mistakes))


if __name__ == "__main__":
    sys.exit(main())
