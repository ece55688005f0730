"""The order of the layers, and what only base/ may do."""

import re

from helpers import ROOT

SOURCES = [
    path
    for folder in ("src", "cli")
    for path in sorted((ROOT / folder).rglob("*"))
    if path.suffix in (".c", ".h", ".def")
]
# C11's own, but for those that reach the system in ways that differ.
PORTABLE = {
    *("assert", "ctype", "errno", "float", "inttypes", "limits", "math", "setjmp", "stdarg"),
    *("stdatomic", "stdbool", "stddef", "stdint", "stdio", "stdlib", "string", "onnxmend"),
}


def layer_of(path):
    top, folder, *_ = path.relative_to(ROOT).parts
    return folder if top == "src" else top


def offences(pattern, is_allowed):
    return [
        f"{path.relative_to(ROOT)}: {found}"
        for path in SOURCES
        for found in re.findall(pattern, path.read_text(), re.MULTILINE)
        if not is_allowed(layer_of(path), found)
    ]


def test_a_layer_includes_only_those_above_it_in_the_manual():
    layers = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs" / "architecture.md").read_text(), re.M)
    assert set(layers) == {layer_of(path) for path in SOURCES} - {"cli"}

    def is_allowed(layer, used):
        return used == "base" if layer == "cli" else layers.index(used) <= layers.index(layer)

    assert offences(r'^#include "(\w+)/', is_allowed) == []


def test_only_base_knows_the_system_and_the_compiler():
    def in_base(layer, _):
        return layer == "base"

    assert offences(r"^#include <(.*)\.h>", lambda at, name: at == "base" or name in PORTABLE) == []
    assert offences(r"^#(?:if |ifdef |ifndef (?!\w+_H$)).*", in_base) == []
    assert offences(r"\b__(?:builtin|attribute|declspec|int128|typeof)\w*", in_base) == []
