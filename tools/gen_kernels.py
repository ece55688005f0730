"""Generates src/ops/kernels.gen.c by installing and probing each release of ONNX Runtime."""

import argparse
import functools
import pickle
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import onnx
from gen_common import (
    Pool,
    Schema,
    SchemaWriter,
    braces,
    c_array,
    quoted,
    standard_schemas,
    write_generated,
)
from gen_probes import Prober, Setting, node_test_examples
from gen_runtime import Runtime
from gen_survey import Box, Support, Survey

# The last patch of each minor release, oldest first. A row's mask has room for 32.
RELEASES = (
    *("1.16.3", "1.17.3", "1.18.1", "1.19.2", "1.20.1", "1.21.1", "1.22.1", "1.23.2"),
    *("1.24.4", "1.25.1", "1.26.0", "1.27.0", "1.28.0", "1.29.0", "1.30.0", "1.31.1", "1.32.0"),
)
VERDICTS = {"": "OM_RUNS", "run": "OM_ONLY_LOADS", "load": "OM_REFUSED"}
STANDARD = standard_schemas()
STANDARD_BY_KEY = {(schema.domain, schema.name, schema.since): schema for schema in STANDARD}


class Findings(NamedTuple):
    """Of one release."""

    newest_ir: int
    newest_opsets: dict[str, int]
    support: dict[Schema, Support]


class Row(NamedTuple):
    """An `om_kernel`, but for its releases."""

    box: Box
    setting: Setting
    gaps: int
    stage: str  # that fails, if any


@functools.cache
def prober_for(schema: Schema, cache: Path) -> Prober:
    standard = (schema.domain, schema.name, schema.since) in STANDARD_BY_KEY
    examples = node_test_examples(cache).get(schema.name, []) if standard else []
    return Prober(schema, examples, standard=standard)


def survey_release(version: str, cache: Path) -> Findings:
    """Failures other than a missing kernel go to a log in the cache, with how each was taken."""
    runtime = Runtime(version, cache)
    domains = {schema.domain for schema in runtime.schemas} | set(onnx.defs.C.schema_version_map())
    newest = {domain: runtime.newest_opset(domain) for domain in sorted(domains)}
    versions = defaultdict(list)
    for schema in runtime.schemas:
        versions[schema.domain, schema.name].append(schema.since)
    support = {}
    log = []
    for own in runtime.schemas:
        schema = STANDARD_BY_KEY.get((own.domain, own.name, own.since), own)
        later = [since for since in versions[own.domain, own.name] if since > own.since]
        end = min([*later, (newest[own.domain] or own.since) + 1])
        if own.since < end:
            survey = Survey(runtime, prober_for(schema, cache))
            support[schema] = survey.support(range(own.since, end))
            log += [f"{own.domain} {own.name}-{own.since} {e}\n" for e in survey.log]
    (cache / f"failures-{version}.log").write_text("".join(sorted(log)))
    findings = Findings(runtime.newest_ir(), newest, support)
    runtime.stop()
    return findings


def findings_of(version: str, cache: Path) -> Findings:
    path = cache / f"findings-{version}-{onnx.__version__}.pickle"
    if not path.exists():
        print(f"probing onnxruntime {version}", flush=True)
        path.write_bytes(pickle.dumps(tuple(survey_release(version, cache))))
    return Findings(*pickle.loads(path.read_bytes()))


def boxes_with_opsets(support: Support) -> dict[Box, int]:
    """Each with a mask of the opsets at which it does not hold."""
    boxes = {box for boxes in support.boxes.values() for box in boxes}
    return {
        box: sum(1 << opset for opset, held in support.boxes.items() if box not in held)
        for box in boxes
    }


class KernelWriter(SchemaWriter):
    def __init__(self, releases: Sequence[Findings]) -> None:
        super().__init__()
        self.releases = releases
        self.boxes = Pool("om_type_set *const", "boxes")
        self.settings = Pool("om_setting", "settings")
        self.kernels = Pool("om_kernel", "kernels")
        self.limits = Pool("om_domain_limit", "limits")

    def setting(self, setting: Setting) -> str:
        rows = []
        for name, value in setting:
            if isinstance(name, int):
                rows.append(braces(quoted(""), "NULL", name))
            elif isinstance(value, str):
                rows.append(braces(quoted(name), quoted(value), 0))
            else:
                rows.append(braces(quoted(name), "NULL", value))
        return self.settings.add([*rows, braces("NULL", "NULL", 0)] if rows else [])

    def kernel_list(self, schema: Schema) -> str:
        masks: dict[Row, int] = defaultdict(int)
        for bit, release in enumerate(self.releases):
            support = release.support.get(schema, Support({}, {}))
            for box, gaps in boxes_with_opsets(support).items():
                masks[Row(box, (), gaps, "")] |= 1 << bit
            for (setting, stage), boxes in support.refusals.items():
                for box in boxes:
                    masks[Row(box, setting, 0, stage)] |= 1 << bit

        def order(row: Row) -> tuple[object, ...]:
            """The first row to match decides: settings, then what runs, then what only loads."""
            types = [sorted(types) for types in row.box]
            return not row.setting, row.stage, -masks[row], repr(row.setting), types, row.gaps

        rows = [
            braces(
                self.boxes.add(map(self.type_set, row.box)),
                self.setting(row.setting),
                hex(row.gaps),
                hex(masks[row]),
                VERDICTS[row.stage],
            )
            for row in sorted(masks, key=order)
        ]
        return braces(self.kernels.add(rows), len(rows))

    def own_schema(self, schema: Schema) -> str:
        mask = sum(1 << bit for bit, found in enumerate(self.releases) if schema in found.support)
        return braces(self.row(schema, runtime_only=True), self.kernel_list(schema), hex(mask))

    def release(self, version: str, findings: Findings) -> str:
        major, minor, _ = version.split(".")
        limits = [braces(quoted(domain), v) for domain, v in findings.newest_opsets.items() if v]
        return braces(
            quoted(f"ort:{major}.{minor}"),
            quoted(f"ONNX Runtime {major}.{minor}"),
            self.limits.add([*limits, braces("NULL", 0)]),
            major,
            minor,
            findings.newest_ir,
        )

    def definitions(self) -> list[str]:
        pools = (self.boxes, self.settings, self.kernels, self.limits)
        return super().definitions() + [pool.definition() for pool in pools]


def write_tables(releases: Sequence[Findings]) -> None:
    writer = KernelWriter(releases)
    own = {schema for release in releases for schema in release.support} - set(STANDARD)
    own_rows = [writer.own_schema(s) for s in sorted(own, key=lambda s: (s.name, -s.since, s))]
    lists = [writer.kernel_list(schema) for schema in STANDARD]
    release_rows = list(map(writer.release, RELEASES, releases))
    parts = [
        '#include "ops/tables.h"\n',
        f'_Static_assert(OM_SCHEMA_COUNT == {len(STANDARD)}, "run tools/gen_kernels.py again");\n',
        *writer.definitions(),
        c_array("const om_kernel_list om_ort_kernels[OM_SCHEMA_COUNT]", lists),
        c_array("const om_ort_schema om_ort_schemas[]", own_rows),
        f"const size_t om_ort_schema_count = {len(own_rows)};\n",
        c_array("const om_ort_release om_ort_releases[]", release_rows),
        f"const size_t om_ort_release_count = {len(release_rows)};\n",
    ]
    origin = f"tools/gen_kernels.py from onnxruntime {RELEASES[0]} to {RELEASES[-1]}"
    write_generated("kernels.gen.c", origin, parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="a folder for the releases and their findings")
    cache = parser.parse_args().cache.resolve()
    cache.mkdir(parents=True, exist_ok=True)
    write_tables([findings_of(version, cache) for version in RELEASES])


if __name__ == "__main__":
    main()
