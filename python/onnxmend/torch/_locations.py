"""Source locations: where the running model is, and taking them out of an exported one."""

import inspect
import itertools
import os
import traceback

import onnx

from ._graph import all_nodes

STACK_TRACE = "pkg.torch.onnx.stack_trace"
_HERE = os.path.dirname(__file__)

Stack = tuple[tuple[str, int, str], ...]
"""File, line and function of each frame, outermost first."""


def model_stack() -> Stack:
    """For an observer: the frames between it and this package's call of the model."""
    walk = traceback.walk_stack(inspect.currentframe())
    frames = ((frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in walk)
    outside = itertools.dropwhile(lambda frame: frame[0].startswith(_HERE), frames)
    return tuple(itertools.takewhile(lambda frame: not frame[0].startswith(_HERE), outside))[::-1]


def stack_text(stack: Stack) -> str:
    return "".join(traceback.format_list([traceback.FrameSummary(*frame) for frame in stack]))


def without_locations(encoded: bytes) -> bytes:
    """Locations hold local paths and source text."""
    model = onnx.load_model_from_string(encoded)
    for node in all_nodes(model):
        node.ClearField("doc_string")
        for entry in [entry for entry in node.metadata_props if entry.key == STACK_TRACE]:
            node.metadata_props.remove(entry)
    return bytes(model.SerializeToString())
