"""Generates src/targets/*.gen.c by probing the installed OpenVINO, OpenCV and TensorRT-RTX."""

import argparse
import re
from pathlib import Path
from typing import Any

import numpy as np
from gen_common import Schema, braces, quoted, standard_schemas, write_generated
from gen_judge import Judge
from gen_probes import Example, Prober, formal_at, node_test_examples
from gen_trials import Limits, Trait, Trials
from score_target import LOADERS

TABLES = Path(__file__).resolve().parent.parent / "src" / "targets"
OPSET = 24
ROW = re.compile(r" +(?:OM_REFUSES\(|\[OM_OP_)(\w+)")
# All three have these, and their descriptors say with what limits.
UNPROBED = ("Dropout", "If", "Loop")
IMAGE = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)
SHAPED: dict[str, Any] = {"shape": [2, 3]}
# For operators of which ONNX has no node test that could be adapted.
EXAMPLES = {
    "CastLike": Example({0: IMAGE, 1: IMAGE}, (0,), {}),
    "MaxRoiPool": Example(
        {0: IMAGE, 1: np.array([[0, 0, 0, 3, 3]], np.float32)}, (0,), {"pooled_shape": [2, 2]}
    ),
    "Multinomial": Example({0: IMAGE[0, 0]}, (0,), {}),
    "RandomNormal": Example({}, (0,), SHAPED),
    "RandomNormalLike": Example({0: IMAGE}, (0,), {}),
    "RandomUniform": Example({}, (0,), SHAPED),
    "RandomUniformLike": Example({0: IMAGE}, (0,), {}),
}
WORDING = {
    "has_output": "the output {output}",
    "has_input": "the input {input}",
    "is_constant": "a constant for {input}",
    "is_data": "{input} computed from the model's inputs",
    "text_is": "{name}={value}",
    "int_is": "{name}={value}",
    "has_attribute": "the attribute {name}",
    "lacks_attribute": "{name} left out",
    "is_dilated": "dilations",
    "rank_is": "a {value}-d input",
}


def probed_schemas() -> list[tuple[Schema, int]]:
    """Each operator's last version up to OPSET, or its first, and an opset that has it."""
    last: dict[str, Schema] = {}
    for schema in standard_schemas():
        if not schema.deprecated and (schema.since <= OPSET or schema.name not in last):
            last[schema.name] = schema
    ended = {
        s.name for s in standard_schemas() if s.deprecated and s.since > last.get(s.name, s).since
    }
    return [
        (s, s.since if s.domain or s.name in ended else max(s.since, OPSET)) for s in last.values()
    ]


def restriction_row(schema: Schema, trait: Trait) -> str:
    test, name, value = trait
    index = value if isinstance(value, int) and not name else 0
    operands = {
        role: formal_at(formals, index).name
        for role, formals in (("input", schema.inputs), ("output", schema.outputs))
        if formals
    }
    fields = [quoted(WORDING[test].format(name=name, value=value, **operands))]
    fields += [f".name = {quoted(name)}"] if name else []
    fields += [f".text = {quoted(value)}" if isinstance(value, str) else f".number = {value}"]
    return f"    OM_REFUSES({schema.name}, om_{test}, {', '.join(fields)}),\n"


def kept_rows(name: str, probed: list[str]) -> list[str]:
    """Of the present table, those for the operators that were not probed again."""
    lines = (TABLES / f"{name}.gen.c").read_text().splitlines(keepends=True)
    return [line for line in lines if (row := ROW.match(line)) and row[1] not in probed]


def in_order(rows: list[str]) -> str:
    return "".join(sorted(rows, key=lambda row: ROW.findall(row)[0]))


def write_table(judge: Judge, found: dict[Schema, Limits], only: list[str]) -> None:
    name = judge.name.replace("-", "_")
    restrictions = [restriction_row(s, t) for s, limits in found.items() for t in limits.refused]
    rows = []
    for schema, limits in found.items():
        masks = [hex(sum(1 << element for element in elements)) for elements in limits.lacking]
        rows.append(f"    [OM_OP_{schema.name}] = {braces('true', braces(*masks))},\n")
    for row in kept_rows(name, only) if only else []:
        (restrictions if "OM_REFUSES" in row else rows).append(row)
    parts = [
        '#include "targets/probed.h"\n',
        "static const om_restriction restrictions[] = {\n"
        f"{in_order(restrictions)}    {{0}},\n}};\n",
        f"const om_probed om_{name}_probed = {{{{\n{in_order(rows)}}}, restrictions}};\n",
    ]
    origin = f"tools/gen_targets.py from {judge.name} {judge.version}"
    write_generated(f"{name}.gen.c", origin, parts, "targets")


def survey(judge: Judge, standard: Judge, cache: Path, only: list[str]) -> dict[Schema, Limits]:
    """Each failure goes to a log in the cache."""
    found, log = {}, []
    for schema, opset in probed_schemas():
        if only and schema.name not in only:
            continue
        examples = node_test_examples(cache).get(schema.name, [])
        examples = [EXAMPLES[schema.name]] if schema.name in EXAMPLES else examples
        trials = Trials(judge, standard, Prober(schema, examples, standard=True), opset)
        if limits := Limits([set()], []) if schema.name in UNPROBED else trials.limits():
            found[schema] = limits
        log += trials.log
    (cache / f"failures-{judge.name}.log").write_text("\n".join(log))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="a folder for the runtimes' verdicts")
    parser.add_argument("--only", choices=list(LOADERS), action="append")
    parser.add_argument(
        "--operator", nargs="+", default=[], help="probe only these, and keep the other rows"
    )
    arguments = parser.parse_args()
    cache = arguments.cache.resolve()
    cache.mkdir(parents=True, exist_ok=True)
    standard = Judge("ort", cache)
    for name in arguments.only or LOADERS:
        judge = Judge(name, cache)
        write_table(judge, survey(judge, standard, cache, arguments.operator), arguments.operator)
        judge.stop()
    standard.stop()


if __name__ == "__main__":
    main()
