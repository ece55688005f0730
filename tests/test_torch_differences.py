"""onnxmend.torch.export names the line where an export departs from the model, and only then."""

import inspect
import io
import random
import sys

import numpy as np
import pytest
from exporting import FILTERS, ExportError, export, module, torch

from helpers import ROOT

sys.path += [str(ROOT / "corpus"), str(ROOT / "tools")]
from score_torch import RIGHT, outcome
from wrong_programs import PROGRAMS, SmallLog1p, StatefulCounter, TrainModeDropout

pytestmark = FILTERS
nn, F = torch.nn, torch.nn.functional


class Program(nn.Module):
    """In a wrong one, the line at fault ends in `# here`, and the report has the words `says`."""

    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(8, 8), nn.BatchNorm1d(8)
        self.table = nn.Embedding(100, 8, max_norm=1.0)
        self.register_buffer("kept", torch.zeros(8))
        self.calls, self.log = 0, []

    def example(self):
        return (torch.rand(3, 8),)


class Dropout(Program):
    says = "dropout is still on"

    def forward(self, x):
        x = F.dropout(self.linear(x), 0.3)  # here
        return x.tanh()


class RunningMean(Program):
    says = "later calls"

    def forward(self, x):
        x = self.linear(x)
        self.kept.lerp_(x.detach().mean(0), 0.5)  # here
        return x - self.kept


class Counter(Program):
    says = "return x * self.calls"

    def forward(self, x):
        self.log.append(x.shape)
        self.calls += 1  # here
        return x * self.calls


class Noise(Program):
    says = "random numbers"

    def forward(self, x):
        gain = random.random()  # here
        return x * gain


class OwnGenerator(Program):
    says = "random numbers"

    def forward(self, x):
        x = x.sin()
        return x + torch.from_numpy(np.random.default_rng().random(8, "f"))  # here


class NothingFound(Program):
    says = "a branch"

    def forward(self, x):
        found = x[x > 0.5]
        if found.numel() == 0:  # here
            return x.sum()
        return found.sum()


class Rewrapped(Program):
    says = "a new tensor"

    def forward(self, x):
        ends = torch.tensor([x.min(), x.max()])  # here
        return (x - ends[0]) / ends[1]


class Branch(Program):
    says = "a branch"

    def forward(self, x):
        self.log.append(x.mean().item())
        if x.max() > 1:  # here
            x = x / 255
        return x - 0.5


class DroppedMask(Program):
    says = "a branch"

    def forward(self, x, keep):
        if not keep.all():  # here
            x = x * keep
        return x.sum(1)

    def example(self):
        return torch.rand(3, 8), torch.ones(3, 8, dtype=torch.bool)


class Peak(Program):
    says = "a Python number"

    def forward(self, x):
        peak = float(x.max())  # here
        return x / peak


class Median(Program):
    says = "a NumPy array"

    def forward(self, x):
        median = np.median(x.numpy(), 1, keepdims=True)  # here
        return x - torch.from_numpy(median)


class MaxNorm(Program):
    says = "renorm"

    def forward(self, ids):
        rows = self.table(ids)  # here
        return rows.sum(1)

    def example(self):
        return (torch.zeros(2, 4, dtype=torch.long),)


class EditedView(Program):
    says = "neg_"

    def forward(self, x):
        x = self.norm(self.linear(x))
        x.view(-1)[:5].neg_()  # here
        return x.softmax(1)


class EditedArray(Program):
    says = "through this NumPy array"

    def forward(self, x):
        x = x * 2
        x.numpy()[:, 0] = 5  # here
        return x + 1


class EachLabel(Program):
    says = "number of rows"

    def forward(self, labels):
        return sum(label.sin() for label in labels.unique())  # here

    def example(self):
        return (torch.tensor([1.0, 2, 2, 3]),)


class FastPath(Program):
    says = "enable_nested_tensor=False"

    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 1)

    def forward(self, x, padding):
        return self.encoder(x, src_key_padding_mask=padding)  # here

    def example(self):
        return torch.rand(1, 3, 8), torch.tensor([[False, False, True]])


class OffsetView(Program):
    says = "as_strided"

    def forward(self, x):
        x = self.linear(x).t().contiguous().t()
        x = x.as_strided((3, 4), (2, 3))  # here
        return x.t().sin()


class TinyLog(Program):
    says = "log1p"

    def forward(self, x):
        rates = self.norm(self.linear(x)).sigmoid() * 1e-7
        rates = rates.log1p()  # here
        return self.linear(rates * 1e7).t() @ x


def marked_line(program):
    lines, first = inspect.getsourcelines(program)
    return next(first + number for number, line in enumerate(lines) if line.endswith("# here\n"))


def built(program):
    torch.manual_seed(0)
    model = program().eval()
    return model, model.example()


def assert_names_line(report, program):
    location = report.json["differences"][0]["location"]
    assert (location["file"], location["line"]) == (__file__, marked_line(program))
    assert program.says in str(report)


STATEFUL = [Dropout, RunningMean, Counter, Noise, OwnGenerator, MaxNorm]
FROZEN = [Branch, NothingFound, DroppedMask, EachLabel, Peak, Median, Rewrapped]
MISTRANSLATED = [EditedView, EditedArray, OffsetView, TinyLog, FastPath]


@pytest.mark.filterwarnings("ignore:ONNX")
@pytest.mark.parametrize("program", [*STATEFUL, *FROZEN, *MISTRANSLATED])
def test_a_wrong_export_is_refused_with_its_line(program):
    with pytest.raises(ExportError) as caught:
        export(*built(program), dynamo=False)
    assert_names_line(caught.value.report, program)
    assert f"{__file__}:{marked_line(program)}" in str(caught.value)


# The dynamo exporter takes seconds, so it gets one program of each kind.
EXPORTS = [(program, "trace") for program in PROGRAMS if "trace" in program.differs]
EXPORTS += [(program, "dynamo") for program in (TrainModeDropout, StatefulCounter, SmallLog1p)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("program", "exporter"), EXPORTS)
def test_the_wrong_programs_of_the_corpus(program, exporter):
    assert ("wrong", outcome(program, exporter)[0]) in RIGHT


def test_what_the_optimizer_of_dynamo_drops_is_exported_without_it():
    model = module(lambda self, x: (x * 1e-9 + 1e-9) * 1e9)
    assert export(model, (torch.rand(8),), dynamo=True).matches


def test_the_global_random_generators_are_left_as_they_were():
    model = module(lambda self, x: x + 0 * random.random() * np.random.rand())
    draws = []
    for function in (export, torch.onnx.export):
        random.seed(0), np.random.seed(0)
        function(model, (torch.rand(8),), io.BytesIO(), dynamo=False)
        draws.append((random.random(), np.random.rand()))
    assert draws[0] == draws[1]


class Training(Program):
    says = "training mode"

    def forward(self, x):
        x = self.linear(x)
        x = self.norm(x)  # here
        return x.relu()


class Head(Program):
    says = "training mode"

    def forward(self, x):
        if not self.training:
            x = x.softmax(1)  # here
        return x + 1


class NanGuard(Program):
    says = "holds NaN"

    def forward(self, x):
        if x.isnan().any():  # here
            x = x.nan_to_num()
        return x + 1


class Sampling(Program):
    says = "not compared"

    def forward(self, x):
        noise = torch.randn(3, 8)  # here
        return x.relu(), x + noise


@pytest.mark.parametrize("program", [Training, Head, NanGuard, Sampling])
def test_what_the_caller_may_mean_is_a_difference_but_no_failure(program):
    model, args = built(program)
    with pytest.warns(UserWarning, match=f"py:{marked_line(program)}: .*{program.says}"):
        report = export(model.train(), args, dynamo=False)
    assert report.matches
    assert_names_line(report, program)


@pytest.mark.parametrize("program", [Branch, MaxNorm])
def test_without_probing_the_example_decides(program):
    assert export(*built(program), dynamo=False, probe=False).matches


class Guarded(Program):
    def forward(self, x):
        assert x.min() >= 0
        if x.max() > 1:
            self.log.append(float(x.max()))
        return x.sqrt()


class Shortcut(Program):
    def forward(self, x):
        return x * (x > 0.5) if (x > 0.5).any() else x * 0


class Bookkeeping(Program):
    def forward(self, x):
        self.calls += 1
        self.kept += 1
        with torch.no_grad():
            self.linear.weight.clamp_(-0.1, 0.1)
        return F.dropout(self.linear(x), 0.5, self.training) * float(self.norm.weight[0])


@torch.jit.script
def rescaled(x):
    return x / 255 if x.max() > 1 else x


class ScriptedBranch(Program):
    def forward(self, x):
        return rescaled(x) + 1


class EndlessOnZeros(Program):
    def forward(self, x):
        size = x.abs().max()
        while size < 1:
            size = size * 2
        return x + 1


class Stretched(Program):
    def forward(self, x):
        frames = x.flatten().repeat_interleave((x.flatten() * 9).long() + 1)
        assert frames.size(0) > 0
        near = frames[:, None] * frames
        SIZES.append(len(near))
        return near.mean()


SIZES = []


def test_probes_do_not_blow_a_model_up():
    export(*built(Stretched), dynamo=False)
    assert max(SIZES) < 1000


@pytest.mark.filterwarnings("ignore:ONNX")
@pytest.mark.parametrize(
    "program", [Guarded, Shortcut, Bookkeeping, ScriptedBranch, EndlessOnZeros]
)
def test_a_sound_export_that_looks_alike_is_delivered(program):
    model, args = built(program)
    report = export(model, args, dynamo=False)
    assert (report.matches, report.json["differences"]) == (True, [])
    # Only the exporter's own call has left a trace.
    assert max(model.calls, len(model.log), *model.kept) <= 1
