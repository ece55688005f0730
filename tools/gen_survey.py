"""Finds the types on which one release of ONNX Runtime loads and runs each operator.

The kernel registry proposes, and probes decide: the registry knows nothing of inserted Casts and
function bodies, and some kernels refuse types that they are registered for.
"""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gen_common import Schema, parse_type
from gen_probes import SETTINGS, Prober, Setting
from gen_runtime import Kernel, Outcome, Runtime
from onnx import AttributeProto

Combination = tuple[str, ...]  # a type for each variable
Box = tuple[frozenset[str], ...]  # every combination of these

FLOAT, FLOAT16 = "tensor(float)", "tensor(float16)"
OLDEST_SUPPORTED_OPSET = 7
MOST_COMBINATIONS = 4096
# The runtime does not say which of its own operators have a function body: try the simple ones.
MOST_BLIND_COMBINATIONS = 16

NO_KERNEL = re.compile(
    r"Could not find an implementation|Kernel not found|Failed to find kernel|MLDataType for"
    r"|Failed to find args for kernel type"
)
REFUSAL = re.compile(
    r"unsupported|not (yet |currently |been )?(support|implement)|NOT_IMPLEMENTED|no implementation"
    r"|unimplemented|only support|invalid (data ?)?type|type mismatch|cannot be enabled",
    re.IGNORECASE,
)


class Support(NamedTuple):
    boxes: dict[int, list[Box]]  # by opset
    refusals: dict[tuple[Setting, str], list[Box]]  # by setting, and the stage that fails


def registered_boxes(schema: Schema, kernels: Iterable[Kernel]) -> list[Box]:
    # A kernel names a type variable, or an operand.
    var_named = {formal.name: formal.var for formal in schema.inputs + schema.outputs}
    var_named |= {name: var for var, (name, _) in enumerate(schema.vars)}
    boxes = []
    for first, last, constraints in kernels:
        # An open range does not cover a later version of the schema.
        if schema.since == first or first < schema.since <= last < 2**31 - 1:
            box = [frozenset(allowed) for _, allowed in schema.vars]
            for name, types in constraints.items():
                if name in var_named:
                    # The registry and the schemas spell maps differently.
                    given = set(map(parse_type, types))
                    var = var_named[name]
                    box[var] = frozenset(t for t in box[var] if parse_type(t) in given)
            boxes.append(tuple(box))
    return boxes


def with_float16(box: Box, schema: Schema) -> Box:
    """What the Casts that the runtime inserts add to a kernel."""
    return tuple(
        types | {FLOAT16} if FLOAT in types and FLOAT16 in allowed else types
        for types, (_, allowed) in zip(box, schema.vars, strict=True)
    )


def combinations(boxes: Iterable[Box]) -> set[Combination]:
    return {combination for box in boxes for combination in itertools.product(*box)}


def pack(found: Iterable[Combination]) -> list[Box]:
    """Few boxes that hold exactly these combinations."""
    boxes = [tuple(frozenset([text]) for text in combination) for combination in found]
    for var in range(len(boxes[0]) if boxes else 0):
        merged: dict[tuple[Box, Box], frozenset[str]] = defaultdict(frozenset)
        for box in boxes:
            merged[box[:var], box[var + 1 :]] |= box[var]
        boxes = [(*before, types, *after) for (before, after), types in merged.items()]
    return boxes


class Survey:
    """Of one schema in one release."""

    def __init__(self, runtime: Runtime, prober: Prober) -> None:
        self.runtime = runtime
        self.prober = prober
        self.schema = prober.schema
        self.outcomes: dict[bytes, Outcome] = {}
        self.log: set[str] = set()

    def outcome(self, types: Combination, opset: int, setting: Setting) -> Outcome | None:
        probe = self.prober.probe(types, opset, setting)
        if probe is None:
            return None
        if probe.model not in self.outcomes:
            self.outcomes[probe.model] = self.runtime.attempt(probe.model, run=probe.runnable)
        return self.outcomes[probe.model]

    def verdicts(
        self, candidates: Iterable[Combination], opset: int, setting: Setting = ()
    ) -> dict[Combination, bool | None]:
        """Whether each runs, or None where the probe may be at fault rather than the types."""
        outcomes = {types: self.outcome(types, opset, setting) for types in candidates}
        example_works = any(not outcome.stage for outcome in self.outcomes.values())
        verdicts: dict[Combination, bool | None] = {}
        for types, outcome in outcomes.items():
            if outcome is None:
                verdicts[types] = None
            elif not outcome.stage:
                verdicts[types] = True
            elif NO_KERNEL.search(outcome.error):
                verdicts[types] = False
            else:
                telling = REFUSAL.search(outcome.error) or (outcome.stage == "load" and not setting)
                refused = telling and example_works and self.prober.standard
                verdicts[types] = False if refused else None
                verdict = "refused" if refused else "unexplained"
                self.log.add(f"{verdict} at {outcome.stage}: {outcome.error[-200:]!r}")
        return verdicts

    def settings(self) -> list[Setting]:
        """Those that this version of the operator can have."""
        known = {name for name, _, _ in self.schema.attrs} | set(range(len(self.schema.inputs)))
        # An attribute that this version does not have yet counts as 0.
        settings = [
            tuple((name, value) for name, value in listed if value or name in known)
            for listed in SETTINGS.get(self.schema.name, [])
        ]
        return [s for s in settings if self.prober.standard and dict(s).keys() <= known]

    def refusals(
        self, candidates: Iterable[Combination], opset: int, setting: Setting
    ) -> dict[tuple[Setting, str], list[Box]]:
        by_stage = defaultdict(list)
        for types, runs in self.verdicts(candidates, opset, setting).items():
            outcome = self.outcome(types, opset, setting)
            # Without a setting, what is not listed at all is taken to fail on loading.
            if runs is False and outcome and (setting or outcome.stage == "run"):
                by_stage[outcome.stage].append(types)
        return {(setting, stage): pack(found) for stage, found in by_stage.items()}

    def support(self, opsets: Sequence[int]) -> Support:
        """`opsets` are those that have this version of the schema."""
        schema = self.schema
        registered = registered_boxes(schema, self.runtime.kernels[schema.domain, schema.name])
        widened = [with_float16(box, schema) for box in registered]
        everything = tuple(frozenset(allowed) for _, allowed in schema.vars)
        count = math.prod(map(len, everything))
        # The runtime turns a Constant into an initializer.
        has_body = schema.has_function or schema.name == "Constant"
        needs_graph = any(k == AttributeProto.GRAPH and needed for _, k, needed in schema.attrs)
        if needs_graph or count > MOST_COMBINATIONS or not schema.outputs:
            boxes = [everything] if has_body else registered if needs_graph else widened
            return Support(dict.fromkeys(opsets, boxes), {})

        usual = next((opset for opset in opsets if opset >= OLDEST_SUPPORTED_OPSET), opsets[-1])
        by_kernel = combinations(registered if has_body else widened)
        running = {t for t, runs in self.verdicts(by_kernel, usual).items() if runs is not False}
        blind = not self.prober.standard and count <= MOST_BLIND_COMBINATIONS
        rest = combinations([everything]) - by_kernel if has_body or blind else set()
        by_opset = {}
        # A body's nodes take the model's opset, and may have kernels at one but not the next.
        for opset in opsets:
            verdicts = self.verdicts(rest, opset if schema.has_function else usual)
            by_body = {t for t, runs in verdicts.items() if runs or (runs is None and has_body)}
            by_opset[opset] = pack(running | by_body)
        refusals = self.refusals(by_kernel | rest, usual, ())
        for setting in self.settings():
            refusals |= self.refusals(combinations(by_opset[usual]), usual, setting)
        return Support(by_opset, refusals)
