"""onnxmend.torch.export on dynamic axes: it repairs frozen sizes, or says why not."""

import pytest
from exporting import FILTERS, ROWS, ExportError, assert_computes, export, module, torch

pytestmark = FILTERS
nn = torch.nn
LENGTHS = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch", 1: "length"}}}


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)

    def forward(self, x):
        return self.attention(x, x, x)[0] / len(x)


class Positions(nn.Module):
    """Folding keeps only the first rows of the table."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(32, 8)

    def forward(self, x):
        return x + self.table(torch.arange(int(x.size(1))))


@pytest.mark.parametrize("program", [Attention, Positions])
def test_a_size_that_tracing_froze_is_repaired(program):
    torch.manual_seed(0)
    model = program().eval()
    report = export(model, (torch.randn(3, 5, 8),), dynamo=False, **LENGTHS)
    assert ("frozen-size", "verified") in [(fault.code, fault.grade) for fault in report.faults]
    assert_computes(report.to_proto(), model, torch.randn(4, 21, 8))


def unrolled(self, x):
    state = x[:, 0]
    for step in range(1, x.size(1)):
        state = (state + x[:, step]).tanh()
    return state


def by_parity(self, x):
    if x.size(1) % 2:
        x = x.sin()
    return x + 1


@pytest.mark.parametrize(
    ("forward", "line"), [(unrolled, "for step in"), (by_parity, "if x.size(1) % 2")]
)
def test_control_flow_on_a_size_is_refused_with_its_line(forward, line):
    with pytest.raises(ExportError) as caught:
        export(module(forward), (torch.randn(2, 5),), dynamo=False, **LENGTHS)
    assert line in caught.value.report.differences[0].details["location"]["excerpt"]


def test_a_size_that_dynamo_rules_out_is_tried_all_the_same():
    with pytest.raises(ExportError, match="does not match"):
        export(module(by_parity), (torch.randn(2, 5),), dynamo=True, **LENGTHS)


def test_an_axis_that_dynamo_fixes_is_made_dynamic_again():
    model = module(lambda self, x: x.reshape(int(x.size(0)), 12).sum(1))
    shapes = {"x": {0: torch.export.Dim("batch")}}
    report = export(model, (torch.randn(2, 3, 4),), dynamo=True, dynamic_shapes=shapes)
    assert_computes(report.to_proto(), model, torch.randn(7, 3, 4))


def test_an_axis_that_weights_fix_for_dynamo_is_a_warning():
    shapes = ({0: torch.export.Dim("batch", max=3), 1: torch.export.Dim("width")},)
    with pytest.warns(UserWarning, match="fixes 'width' of input"):
        export(nn.Linear(4, 2).eval(), (torch.randn(2, 4),), dynamo=True, dynamic_shapes=shapes)


def test_sizes_that_the_model_refuses_are_left_out():
    model = module(lambda self, x: x.reshape(-1, 4, 3).sum(1))
    report = export(model, torch.randn(4, 3), dynamo=False, **ROWS)
    assert report.json["verification"]["data_sets"] > 2


def test_it_says_when_no_other_size_could_be_tried():
    model = module(lambda self, x: x * torch.arange(4.0)[:, None])
    with pytest.warns(UserWarning, match="only at the example's sizes"):
        export(model, (torch.randn(4, 3),), dynamo=False, **ROWS)
