"""What the table generators share: ONNX's type names, and schemas written as C."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import onnx

SOURCES = Path(__file__).resolve().parent.parent / "src"

ELEMENTS: dict[str, int] = {
    name.lower(): number for name, number in onnx.TensorProto.DataType.items()
}
WRAPPERS = {"seq": 1, "optional": 2, "sparse_tensor": 3}
WRAP_OPAQUE = 4
WRAP_MAP = 0x80
LARGEST_TENSOR_TYPE = 0xFF
VARIADIC, VARIADIC_MIXED = 2, 3
UNLIMITED = 2**31 - 1


def wrap(inner: int, wrapper: int) -> int:
    return inner | wrapper << 8 * max(1, (inner.bit_length() + 7) // 8)


def parse_type(text: str) -> int:
    """The om_type of a name such as `seq(tensor(float))`."""
    head, _, rest = text.replace(" ", "").partition("(")
    inner = rest[:-1]
    if not rest:
        return ELEMENTS[head]
    if head == "tensor":
        return ELEMENTS[inner]
    if head == "opaque":
        return wrap(0, WRAP_OPAQUE)
    if head == "map":
        key, _, value = inner.partition(",")
        return wrap(parse_type(value), WRAP_MAP + ELEMENTS[key])
    return wrap(parse_type(inner), WRAPPERS[head])


class Formal(NamedTuple):
    name: str
    var: int
    arity: int


class Schema(NamedTuple):
    """An operator's signature, in the terms of `om_schema`."""

    domain: str
    name: str
    since: int
    inputs: tuple[Formal, ...]
    outputs: tuple[Formal, ...]
    vars: tuple[tuple[str, tuple[str, ...]], ...]
    attrs: tuple[tuple[str, int, bool], ...]
    counts: tuple[int, int, int, int]
    deprecated: bool
    has_function: bool


def read_schema(source: Any) -> Schema:
    """Converts an OpSchema, or anything with the same attributes."""
    constraints = {c.type_param_str: c.allowed_type_strs for c in source.type_constraints}
    variables = [(name, tuple(sorted(types))) for name, types in constraints.items()]

    def formal(operand: Any) -> Formal:
        if operand.type_str in constraints:
            var = list(constraints).index(operand.type_str)
        else:
            var = len(variables)
            variables.append((operand.type_str, (operand.type_str,)))
        arity = int(getattr(operand.option, "value", operand.option))
        mixed = arity == VARIADIC and not operand.is_homogeneous
        return Formal(operand.name, var, VARIADIC_MIXED if mixed else arity)

    inputs = tuple(map(formal, source.inputs))
    outputs = tuple(map(formal, source.outputs))
    attrs = sorted(
        (name, int(getattr(attr.type, "value", attr.type)), attr.required)
        for name, attr in source.attributes.items()
    )
    return Schema(
        source.domain,
        source.name,
        source.since_version,
        inputs,
        outputs,
        tuple(variables),
        tuple(attrs),
        (source.min_input, source.max_input, source.min_output, source.max_output),
        source.deprecated,
        source.has_function or source.has_context_dependent_function,
    )


def standard_schemas() -> list[Schema]:
    """Every version of every operator, in the order of `om_schemas`."""
    schemas = map(read_schema, onnx.defs.get_all_schemas_with_history())
    return sorted(schemas, key=lambda schema: (schema.name, schema.since))


def braces(*fields: object) -> str:
    return "{" + ", ".join(str(int(f) if isinstance(f, bool) else f) for f in fields) + "}"


def quoted(text: str) -> str:
    return f'"{text}"'


def c_array(declaration: str, items: Iterable[str]) -> str:
    """An array definition, with as many items to the line as fit."""
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) > 94:
            lines.append("")
        lines[-1] += f" {item},"
    return f"{declaration} = {{\n" + "".join(f"   {line}\n" for line in lines) + "};\n"


class Pool:
    """A C array in which equal runs of items are stored once."""

    def __init__(self, c_type: str, name: str) -> None:
        self.c_type = c_type
        self.name = name
        self.items: list[str] = []
        self.offsets: dict[tuple[str, ...], int] = {}

    def add(self, run: Iterable[str]) -> str:
        """A C expression that points to the run."""
        key = tuple(run)
        if not key:
            return "NULL"
        if key not in self.offsets:
            self.offsets[key] = len(self.items)
            self.items += key
        return f"{self.name} + {self.offsets[key]}"

    def definition(self) -> str:
        return c_array(f"static const {self.c_type} {self.name}[]", self.items)


class SchemaWriter:
    """Writes `om_schema` rows, and the arrays that they point into."""

    def __init__(self) -> None:
        self.types = Pool("om_type", "types")
        self.sets = Pool("om_type_set", "sets")
        self.vars = Pool("om_type_var", "vars")
        self.formals = Pool("om_formal", "formals")
        self.attrs = Pool("om_attr_spec", "attrs")

    def type_set(self, names: Iterable[str]) -> str:
        types = sorted(set(map(parse_type, names)))
        tensors = sum(1 << t for t in types if t <= LARGEST_TENSOR_TYPE)
        others = [hex(t) for t in types if t > LARGEST_TENSOR_TYPE]
        return self.sets.add([braces(hex(tensors), self.types.add(others), len(others))])

    def operands(self, formals: Sequence[Formal]) -> str:
        return self.formals.add(braces(quoted(f.name), f.var, f.arity) for f in formals)

    def row(self, schema: Schema, *, runtime_only: bool) -> str:
        return braces(
            quoted(schema.name),
            quoted(schema.domain),
            self.operands(schema.inputs),
            self.operands(schema.outputs),
            self.vars.add(braces(quoted(n), self.type_set(types)) for n, types in schema.vars),
            self.attrs.add(braces(quoted(n), kind, needed) for n, kind, needed in schema.attrs),
            *("INT32_MAX" if count == UNLIMITED else count for count in schema.counts),
            "OM_OP_OTHER" if runtime_only else f"OM_OP_{schema.name}",
            schema.since,
            *map(len, (schema.inputs, schema.outputs, schema.vars, schema.attrs)),
            schema.deprecated,
            schema.has_function,
            runtime_only,
        )

    def definitions(self) -> list[str]:
        pools = (self.types, self.sets, self.vars, self.formals, self.attrs)
        return [pool.definition() for pool in pools]


def write_generated(name: str, origin: str, parts: Iterable[str], layer: str = "ops") -> None:
    banner = f"// Generated by {origin}. Do not edit.\n// clang-format off\n"
    (SOURCES / layer / name).write_text(banner + "\n".join(parts))
