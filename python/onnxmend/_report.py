"""What a job returns or raises. docs/reports.md describes the fields."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import onnx


class Error(Exception):
    """A job could not be done: the cases in which the command line exits with 2."""


@dataclass(frozen=True)
class Fault:
    """A root cause, or a warning."""

    code: str
    message: str
    node: str | None
    location: str | None
    repair: str | None
    grade: str | None
    details: Mapping[str, Any] = field(repr=False)


@dataclass(frozen=True)
class Difference:
    """A place where running the model goes wrong."""

    code: str
    message: str
    value: str | None
    node: str | None
    op_type: str | None
    error: float | None
    location: str | None
    details: Mapping[str, Any] = field(repr=False)


def _faults(entries: list[dict[str, Any]]) -> list[Fault]:
    return [
        Fault(
            code=entry["code"],
            message=entry["message"],
            node=entry["node"],
            location=entry["location"] and entry["location"]["text"],
            repair=entry["repair"],
            grade=entry["grade"],
            details=entry,
        )
        for entry in entries
    ]


@dataclass(frozen=True, repr=False)
class Report:
    """The outcome of a job. It is true where the command line would exit with 0."""

    renderings: Mapping[str, str]
    model: bytes | None = None
    """The repaired model, if `fix` was given no output path."""

    @cached_property
    def json(self) -> dict[str, Any]:
        return dict(json.loads(self.render("json")))

    @property
    def ok(self) -> bool:
        return bool(self.json["ok"])

    @property
    def faults(self) -> list[Fault]:
        return _faults(self.json["faults"])

    @property
    def warnings(self) -> list[Fault]:
        return _faults(self.json["warnings"])

    @property
    def differences(self) -> list[Difference]:
        """Worst first."""
        return [
            Difference(
                code=entry["code"],
                message=entry["message"],
                value=entry["value"],
                node=entry["node"],
                op_type=entry["op_type"],
                error=entry["error"],
                location=entry["location"] and entry["location"]["text"],
                details=entry,
            )
            for entry in self.json.get("differences", [])
        ]

    @property
    def nodes_to_exclude(self) -> list[str]:
        """From `diff` of a quantized model: the argument for ONNX Runtime's quantizer."""
        return list(self.json.get("quantization", {}).get("nodes_to_exclude", []))

    @property
    def grade(self) -> str | None:
        """The weakest grade among the edits of `fix`."""
        return self.json.get("grade")

    @property
    def loads(self) -> bool | None:
        """Like `runs` and `matches`: what ONNX Runtime showed, or None if it was not tried."""
        return self._claim("loads")

    @property
    def runs(self) -> bool | None:
        return self._claim("runs")

    @property
    def matches(self) -> bool | None:
        return self._claim("matches")

    def _claim(self, name: str) -> bool | None:
        claim: bool | None = self.json.get("verification", {}).get(name)
        return claim

    def render(self, format: str = "text") -> str:
        """The report as "text", "json", "sarif", "github" or "html"."""
        if format not in self.renderings:
            raise ValueError(f"unknown format {format!r}: use one of {', '.join(self.renderings)}")
        return self.renderings[format]

    def to_proto(self) -> "onnx.ModelProto":
        """`model` as a ModelProto. Needs the onnx package."""
        import onnx

        if self.model is None:
            raise ValueError("only a report from fix without an output path holds a model")
        return onnx.load_model_from_string(self.model)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return self.render().rstrip("\n")

    def _repr_html_(self) -> str:
        return self.render("html_fragment")
