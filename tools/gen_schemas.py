"""Generates src/ops/op.gen.h and src/ops/schemas.gen.c from the installed onnx package."""

from collections.abc import Sequence

import onnx
from gen_common import (
    Schema,
    SchemaWriter,
    braces,
    c_array,
    quoted,
    standard_schemas,
    write_generated,
)

ORIGIN = f"tools/gen_schemas.py from onnx {onnx.__version__}"
SLOT_COUNT = 1024  # OM_OP_SLOTS


def name_hash(name: str) -> int:
    """The same as `name_hash` in src/ops/schema.c."""
    first, middle, last = name[0], name[len(name) // 2], name[-1]
    return ((ord(first) * 31 + ord(middle)) * 31 + ord(last)) * 31 + len(name)


def hash_slots(names: Sequence[str]) -> list[str]:
    slots: dict[int, str] = {}
    for name in names:
        slot = name_hash(name) % SLOT_COUNT
        while slot in slots:
            slot = (slot + 1) % SLOT_COUNT
        slots[slot] = name
    return [f"[{slot}] = OM_OP_{name}" for slot, name in sorted(slots.items())]


def write_enum(names: Sequence[str], schema_count: int) -> None:
    members = "".join(f"    OM_OP_{name},\n" for name in ["OTHER", *names, "COUNT"])
    parts = [
        "#ifndef OM_OPS_OP_GEN_H\n#define OM_OPS_OP_GEN_H\n",
        f"typedef enum om_op {{\n{members}}} om_op;\n",
        f"enum {{ OM_SCHEMA_COUNT = {schema_count} }};\n",
        "#endif\n",
    ]
    write_generated("op.gen.h", ORIGIN, parts)


def write_tables(names: Sequence[str], schemas: Sequence[Schema]) -> None:
    writer = SchemaWriter()
    rows = [writer.row(schema, runtime_only=False) for schema in schemas]
    row_names = [schema.name for schema in schemas]
    operators = [braces(0, 0, 0)] + [
        braces(row_names.index(name), row_names.count(name), len(name)) for name in names
    ]
    ranges = onnx.defs.C.schema_version_map()
    domains = [braces(quoted(domain), ranges[domain][1]) for domain in sorted(ranges)]
    parts = [
        '#include "ops/tables.h"\n',
        *writer.definitions(),
        c_array("const om_schema om_schemas[]", rows),
        c_array("const om_op_versions om_ops[OM_OP_COUNT]", operators),
        c_array("const uint16_t om_op_slots[OM_OP_SLOTS]", hash_slots(names)),
        c_array("const om_domain_limit om_standard_domains[]", [*domains, braces("NULL", 0)]),
        f"const int64_t om_newest_ir = {onnx.IR_VERSION};\n",
    ]
    write_generated("schemas.gen.c", ORIGIN, parts)


def main() -> None:
    schemas = standard_schemas()
    names = sorted({schema.name for schema in schemas})
    if len(names) != len({(schema.domain, schema.name) for schema in schemas}):
        raise SystemExit("two domains share an operator name, which om_op cannot express")
    write_enum(names, len(schemas))
    write_tables(names, schemas)


if __name__ == "__main__":
    main()
