"""Chooses the samples that an export must match, and finds the line at fault if it does not."""

import itertools
from dataclasses import dataclass
from typing import Any

import torch

from ._call import Call, tensors_in
from ._differences import Difference, encode_recording, first_parting
from ._eager import Eager, in_mode, same
from ._escapes import Escapes
from ._recording import record
from ._reference import DataSet, Reference, Sample
from ._variants import Values, Variants

_MOST_DROPOUT_DRAWS = 32
_MOST_EDITING_PROBES = 2

_DROPOUT = (
    "dropout is still on in eval mode, so every call gives another result; "
    "pass it training=self.training"
)
_STATE = (
    "this gives another result on a later call, through state that the model keeps or random "
    "numbers that are not PyTorch's, and the file has neither; make them inputs"
)
_TRAINING = (
    "the model is in training mode, where this computes something else; "
    "the file computes eval mode, so call eval() before you compare them"
)
_ESCAPE = "a tensor becomes {} here, and tracing keeps what the example gave; {}"
_BRANCH_ADVICE = "use torch.where, or script this part"
_VALUE_ADVICE = "keep it a tensor"


def training_difference(model: Any, call: Call) -> Difference | None:
    """Where the model, in its present mode, first departs from itself in eval mode."""
    try:
        result = tensors_in(Eager(model).run(call))
    except Exception:  # training may need targets, or a larger batch
        return None
    with in_mode(model, False):
        eager = Eager(model)
        if same(result, tensors_in(eager.run(call))):
            return None
        in_eval = record(eager, call)
    step = first_parting(record(Eager(model), call), in_eval)
    return Difference(step.stack if step else (), _TRAINING)


@dataclass(frozen=True)
class Circumstances:
    probe: bool
    """Look for what a file cannot hold: state, dropout, and what tracing froze of the data."""
    traced: bool
    training: bool
    random_graph: bool


class Examination:
    def __init__(self, reference: Reference, variants: Variants, given: Circumstances) -> None:
        self._reference, self._variants, self._given = reference, variants, given
        self._eager, values = reference.eager, reference.arguments.values
        call = reference.arguments.call_with(values)
        # This comes first, since it also finds the weights that a call edits.
        self._steps = record(self._eager, call, keep_values=False).steps
        self._escapes = Escapes(self._eager, call) if given.traced else None
        self._samples = [reference.sample(values)]
        self._samples += reference.accepted([variants.with_other_values()], 1)
        self._repeated: Sample | None = None
        """A later call on the example, if its result is another one and should not be."""
        self.random_outputs = self._repeat(values)
        if given.probe:
            self._samples += self._probes()
        resized = reference.resized(variants)
        self._samples += resized
        self.lacks_other_sizes = bool(variants.axes) and not resized

    def data_sets(self) -> list[DataSet]:
        return [
            {name: value for name, value in sample.data.items() if name not in self.random_outputs}
            for sample in self._samples
        ]

    def recording(self, failed: int) -> bytes | None:
        """What tells the library where the sample of that index went wrong."""
        sample = self._samples[failed]
        difference = self._unrepeatable() or self._frozen_value(sample)
        return difference.encoded() if difference else self._recorded_values(sample)

    def _repeat(self, values: Values) -> list[str]:
        """Call the model again. Returns the outputs that are random by design."""
        example, earlier = self._samples[0], self._samples[-1].call
        dropout = not self._given.training and any(step.is_dropout for step in self._steps)
        # Dropping whole rows may well leave a small example alone.
        for seed in range(1, 1 + (_MOST_DROPOUT_DRAWS if dropout else 1)):
            try:
                later = self._reference.sample(values, [earlier], seed)
            except Exception:  # such as a cache that is full
                return []
            if differing := self._reference.differing_outputs(example, later):
                if not self._given.probe or (self._given.random_graph and not dropout):
                    return differing
                self._samples.append(later)
                self._repeated = later
                break
        return []

    def _probes(self) -> list[Sample]:
        found = []
        if any(step.edits_model and step.follows_inputs for step in self._steps):
            # Such as max_norm, which edits just the rows that are looked up.
            found += self._reference.accepted(self._variants.probes(False), _MOST_EDITING_PROBES)
        if escapes := self._escapes:
            call_with = self._reference.arguments.call_with
            probes = itertools.chain(self._variants.probes(True), self._variants.probes(False))
            telling = (probe for probe in probes if escapes.first_that_matters(call_with(probe)))
            found += self._reference.accepted(telling, 1)
        return found

    def _unrepeatable(self) -> Difference | None:
        if (later := self._repeated) is None:
            return None
        first = record(self._eager, later.call)
        step = first_parting(record(self._eager, later.call, later.earlier, later.seed), first)
        return Difference(step.stack, _DROPOUT if step.is_dropout else _STATE) if step else None

    def _frozen_value(self, sample: Sample) -> Difference | None:
        escape = self._escapes.first_that_matters(sample.call) if self._escapes else None
        if escape is None:
            return None
        advice = _BRANCH_ADVICE if escape.use == "a branch" else _VALUE_ADVICE
        return Difference(escape.stack, _ESCAPE.format(escape.use, advice))

    def _recorded_values(self, sample: Sample) -> bytes | None:
        if any(value is None or isinstance(value, list) for value in sample.data.values()):
            return None  # a recording holds only tensors
        recording = record(self._eager, sample.call, sample.earlier, sample.seed)
        data = {name: torch.as_tensor(value) for name, value in sample.data.items()}
        inputs = {port.name: data[port.name] for port in self._reference.inputs.values()}
        outputs = {
            port.name: (data[port.name], recording.step_of(result))
            for port, result in self._reference.paired(recording.result)
            if port.name not in self.random_outputs
        }
        return encode_recording(recording.needed_steps(), inputs, outputs) if outputs else None
