"""Chooses the samples that an export must match, and finds the line at fault if it does not."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from torch.overrides import BaseTorchFunctionMode

from ._axes import Axes
from ._call import Call, same, tensors_in
from ._differences import Difference, first_parting, with_statements, with_steps
from ._eager import Eager, in_mode
from ._escapes import Escape, Escapes
from ._recording import Step, record
from ._reference import DataSet, Reference, Sample
from ._variants import Values, Variants

_MOST_DROPOUT_DRAWS = 32
_MOST_EDITING_PROBES, _MOST_TELLING_PROBES = 2, 4

_DROPOUT = (
    "dropout is still on in eval mode, so every call gives another result; "
    "pass it training=self.training, or export with probe=False if you mean it"
)
_STATE = (
    "this changes state that later calls depend on, or draws random numbers that are not "
    "PyTorch's, and the file has neither; make them inputs, or export with probe=False"
)
_LATER_CALL = "this gives another result on a later call, and the file cannot"
_TRAINING = (
    "the model is in training mode, where this computes something else; "
    "the file computes eval mode, so call eval() before you compare them"
)
_FAST_PATH = (
    "this takes a fast path that writes zeros at padded positions, and the file does not; "
    "make the encoder with enable_nested_tensor=False, or mask its result"
)
_EDITED_ARRAY = "a tensor is changed through this NumPy array, which tracing cannot see"
_ONLY_FOR_NAN = "this branch goes the other way if an input holds NaN, and the file's does not"
_RANDOM = "these outputs are not compared, since they differ from call to call: {}"
_ESCAPE = "a tensor or a size becomes {} here, and tracing keeps what the example gave; {}"


def training_differences(model: Any, call: Call) -> list[Difference]:
    """Where the model, in its present mode, first departs from itself in eval mode."""
    try:
        result = tensors_in(Eager(model).run(call))
    except Exception:  # training may need targets, or a larger batch
        return []
    with in_mode(model, False):
        eager = Eager(model)
        if same(result, tensors_in(eager.run(call))):
            return []
        in_eval = record(eager, call)
    step = first_parting(record(Eager(model), call), in_eval)
    return [Difference(step.stack if step else (), _TRAINING)]


def _observed(call: Call, model: Any) -> Any:
    with BaseTorchFunctionMode():
        return call.apply(model)


@dataclass(frozen=True)
class Circumstances:
    probe: bool
    """Look for what a file cannot hold: state, dropout, and what tracing froze of the data."""
    traced: bool
    training: bool
    random_graph: bool
    other_calls: Sequence[Call]


class Examination:
    def __init__(self, reference: Reference, variants: Variants, given: Circumstances) -> None:
        self._reference, self._variants, self._given = reference, variants, given
        self._eager, arguments = reference.eager, reference.arguments
        call = arguments.call_with(arguments.values)
        # This comes first, since it also finds the weights that a call edits.
        recording = record(self._eager, call, keep_values=False)
        self._steps, self._selects = recording.steps, recording.selects
        self._escapes = Escapes(self._eager, call) if given.traced else None
        self._samples = [reference.sample(arguments.values)]
        self._samples += reference.accepted([variants.with_other_values()], 1)
        self._repeated: Sample | None = None
        """A later call on the example, if its result is another one and should not be."""
        self._random_outputs: list[str] = []
        self.remarks: list[Difference] = []
        """Differences that are no reason to refuse the export."""
        self._repeat(arguments.values)
        self._samples += [reference.sample(arguments.values_of(c)) for c in given.other_calls]
        if given.probe:
            self._samples += self._probes()
        self._samples += reference.resized(variants)
        self.lacks_other_sizes = bool(variants.axes) and not any(
            self._is_resized(reference.inputs[index].name, axis) for index, axis in variants.axes
        )

    def has_resized(self, axes: Axes) -> bool:
        """Whether the model has taken another size along each of these."""
        return all(self._is_resized(name, axis) for name in axes for axis in axes[name])

    def _is_resized(self, name: str, axis: int) -> bool:
        return len({sample.data[name].shape[axis] for sample in self._samples}) > 1

    def data_sets(self, remarks: Sequence[Difference] = ()) -> list[DataSet | bytes]:
        """The report will hold the `remarks` as differences."""
        first, *rest = map(self._data_of, self._samples)
        remarks = [*remarks, *self.remarks]
        return [with_statements(first, remarks, fails=False) if remarks else first, *rest]

    def explaining(self, failed: int) -> list[DataSet | bytes]:
        """The data sets, with what tells the library where the one of that index went wrong."""
        sample = self._samples[failed]
        data_sets: list[DataSet | bytes] = list(map(self._data_of, self._samples))
        if (
            stated := self._unrepeatable()
            or self._lost_by_tracing(sample)
            or self._fast_path(sample)
        ):
            data_sets[failed] = with_statements(self._data_of(sample), stated, fails=True)
            return data_sets
        recording = record(self._eager, sample.call, sample.earlier, sample.seed)
        pairs = self._reference.paired(recording.result)
        outputs = {port.name: recording.step_of(result) for port, result in pairs}
        data_sets[failed] = with_steps(self._data_of(sample), recording.needed_steps(), outputs)
        return data_sets

    def _data_of(self, sample: Sample) -> DataSet:
        return {name: v for name, v in sample.data.items() if name not in self._random_outputs}

    def _repeat(self, values: Values) -> None:
        """Call the model again, after another call and with other random numbers."""
        example, earlier, given = self._samples[0], self._samples[-1].call, self._given
        dropout = any(step.is_dropout for step in self._steps)
        by_design = not given.probe or given.training or (given.random_graph and not dropout)
        # Dropping whole rows may well leave a small example alone.
        for seed in range(1, 1 + (_MOST_DROPOUT_DRAWS if dropout else 1)):
            try:
                later = self._reference.sample(values, [earlier], seed)
            except Exception:  # such as a cache that is full
                return
            if not (differing := self._reference.differing_outputs(example, later)):
                continue
            if by_design:
                self._random_outputs, step = differing, self._first_unlike_example(later)
                reason = _RANDOM.format(", ".join(differing))
                self.remarks.append(Difference(step.stack if step else (), reason))
            else:
                self._samples.append(later)
                self._repeated = later
            return

    def _probes(self) -> list[Sample]:
        found = []
        if any(step.edits_model and step.follows_inputs for step in self._steps):
            # Such as max_norm, which edits just the rows that are looked up.
            found += self._reference.accepted(self._variants.probes(False), _MOST_EDITING_PROBES)
        escapes = self._escapes
        if escapes and (self._selects or escapes.of_tensors()):
            found += self._reference.accepted(self._telling(escapes), _MOST_TELLING_PROBES)
        return found

    def _telling(self, escapes: Escapes) -> Iterator[Values]:
        """For each value that tracing froze, inputs on which that changes the result."""
        told: set[Escape] = set()
        for probe in itertools.chain(self._variants.probes(True), self._variants.probes(False)):
            call = self._reference.arguments.call_with(probe)
            if escape := escapes.first_that_matters(call, but=told):
                told.add(escape)
                yield probe
        # Most callers never pass NaN, so a guard against it is no reason to refuse.
        call = self._reference.arguments.call_with(self._variants.with_nan())
        if (escape := escapes.first_that_matters(call, but=told)) and escape.is_branch:
            self.remarks.append(Difference(escape.stack, _ONLY_FOR_NAN))

    def _first_unlike_example(self, later: Sample) -> Step | None:
        first = record(self._eager, later.call)
        return first_parting(record(self._eager, later.call, later.earlier, later.seed), first)

    def _unrepeatable(self) -> list[Difference]:
        later = self._repeated
        if later is None or (step := self._first_unlike_example(later)) is None:
            return []
        if step.is_dropout:
            return [Difference(step.stack, _DROPOUT)]
        writer = self._eager.writer_of_state(later.call, later.earlier[0]) or step.stack
        reader = [] if step.stack == writer[: len(step.stack)] else [step.stack]
        return [Difference(writer, _STATE), *(Difference(stack, _LATER_CALL) for stack in reader)]

    def _lost_by_tracing(self, sample: Sample) -> list[Difference]:
        if self._escapes is None:
            return []
        if escape := self._escapes.first_edited_array():
            return [Difference(escape.stack, _EDITED_ARRAY)]
        if escape := self._escapes.first_that_matters(sample.call):
            return [Difference(escape.stack, _ESCAPE.format(escape.use, escape.advice))]
        return []

    def _fast_path(self, sample: Sample) -> list[Difference]:
        """nn.TransformerEncoder leaves it under any observer of functions, as under an exporter."""
        steps = [step for step in self._steps if step.operator == "aten::_nested_tensor_from_mask"]
        if not steps:
            return []
        slow = self._eager.run(sample.call, _observed)
        same_result = same(tensors_in(slow), tensors_in(self._eager.run(sample.call)))
        return [] if same_result else [Difference(steps[0].stack, _FAST_PATH)]
