"""Write a model of a form that tempts a tool into quadratic or exponential work.

The first two have one fault, at the start, whose repair changes a type all the way to the end.

loops  a chain of N Loops, each carrying the last one's result
calls  N functions, each calling the next one twice
ring   a cycle through calls of N functions, of which a repro needs every one
"""

import argparse
from pathlib import Path

import onnx.parser

HEADER = '<ir_version: 10, opset_import: ["": 17, "f": 1]>'


def loops(count: int) -> str:
    body = "\n".join(
        f"""v{i + 1} = Loop (trips, "", v{i}) <body = b{i} (int64 n{i}, bool c{i}, int64[4] a{i})
            => (bool d{i}, int64[4] r{i}) {{
            d{i} = Identity (c{i})
            r{i} = Add (a{i}, {"v0" if i else "x"})
        }}>"""
        for i in range(count)
    )
    return f"""{HEADER} main_graph (int64[4] v0, float[4] x, int64 trips) => (float[4] v{count}) {{
        {body} }}"""


def calls(count: int) -> str:
    levels = "\n".join(
        f"""<domain: "f", opset_import: ["f": 1]>
        F{i} (a, b) => (r) {{ t = f.F{i + 1} (a, b) r = f.F{i + 1} (t, b) }}"""
        for i in range(count)
    )
    return f"""{HEADER} g (int64[4] k, float[4] x) => (float[4] y) {{ y = f.F0 (k, x) }}
        {levels}
        <domain: "f", opset_import: ["": 17]> F{count} (a, b) => (r) {{ r = Add (a, b) }}"""


def ring(count: int) -> str:
    body = " ".join(f"v{(i + 1) % count} = f.F{i} (v{i})" for i in range(count))
    functions = "\n".join(
        f'<domain: "f", opset_import: ["": 17]> F{i} (a) => (r) {{ r = Neg (a) }}'
        for i in range(count)
    )
    return f"{HEADER} g (float[4] x) => (float[4] y) {{ {body} y = Add (x, v0) }} {functions}"


def main() -> None:
    forms = {"loops": loops, "calls": calls, "ring": ring}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("form", choices=forms)
    parser.add_argument("out", type=Path)
    parser.add_argument("--size", type=int, required=True, metavar="N")
    args = parser.parse_args()
    args.out.write_bytes(onnx.parser.parse_model(forms[args.form](args.size)).SerializeToString())


if __name__ == "__main__":
    main()
