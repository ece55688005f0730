"""Source locations: where the running model is, and taking them out of an exported one."""

import inspect
import itertools
import os
import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any

import onnx

from ._graph import all_nodes

STACK_TRACE = "pkg.torch.onnx.stack_trace"
_HERE = os.path.dirname(__file__)

Frame = tuple[str, int, str]
"""File, line and function."""
Stack = tuple[Frame, ...]
"""Outermost first."""


def model_stack() -> Stack:
    """For an observer: the frames between it and this package's call of the model."""
    walk = traceback.walk_stack(inspect.currentframe())
    frames = ((frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in walk)
    outside = itertools.dropwhile(lambda frame: frame[0].startswith(_HERE), frames)
    return tuple(itertools.takewhile(lambda frame: not frame[0].startswith(_HERE), outside))[::-1]


def line_that_makes(is_true: Callable[[], bool], run: Callable[[], Any]) -> Stack:
    """The line of the model after which the condition first holds, or nothing."""
    found: Stack = ()
    current: Stack = ()

    def hear(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal found, current
        if found or frame.f_code.co_filename.startswith(_HERE):
            return None
        if is_true():
            found = current
        current = model_stack()[: -1 if event == "return" else None]
        return hear

    debugger = sys.gettrace()
    sys.settrace(hear)
    try:
        run()
    finally:
        sys.settrace(debugger)
    return found


def stack_text(stack: Stack) -> str:
    return "".join(traceback.format_list([traceback.FrameSummary(*frame) for frame in stack]))


def remove_locations(model: onnx.ModelProto) -> None:
    """Locations hold local paths and source text."""
    for node in all_nodes(model):
        node.ClearField("doc_string")
        for entry in [entry for entry in node.metadata_props if entry.key == STACK_TRACE]:
            node.metadata_props.remove(entry)
