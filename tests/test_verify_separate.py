"""Two repairs that match the same data are told apart on inputs that the data lacks."""

import numpy as np

from helpers import fix

# zeros(int(n / 2) * 4) or zeros(int(n / 2 * 4)): the same for an even n.
HALF_TIMES_FOUR = """g (float[{size}] x) => (float[m] y) <float two = {{2}}, float four = {{4}}> {{
    n = Shape(x) real = Cast <to = 1> (n) half = Div(real, two) count = Mul(half, four)
    y = ConstantOfShape(count) }}"""


def repair(save, tmp_path, size, *lengths):
    for n in lengths:
        np.savez(tmp_path / f"{n}.npz", x=np.ones(n, "f"), y=np.zeros(n // 2 * 4, "f"))
    model = save(HALF_TIMES_FOUR.format(size=size), producer="pytorch")
    result, _ = fix(model, "--data", tmp_path)
    assert result.json["verification"]["matches"]
    return result.json["grade"], " ".join(result.json["faults"][0]["notes"])


def test_even_sizes_leave_a_guess_and_an_odd_one_is_asked_for(save, tmp_path):
    grade, notes = repair(save, tmp_path, "n", 4, 8)
    assert grade == "guess"
    assert "x of shape [5]" in notes


def test_an_odd_size_settles_it(save, tmp_path):
    assert repair(save, tmp_path, "n", 4, 5)[0] == "verified"


def test_a_fixed_size_leaves_nothing_to_tell_apart(save, tmp_path):
    assert repair(save, tmp_path, 4, 4)[0] == "verified"
