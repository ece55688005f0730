"""`infer` against the shapes that values really have."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from helpers import (
    SANITIZED,
    assert_sound,
    checker_error,
    data_sets,
    fix,
    ort_error,
    parse,
    run,
    session,
)


def infer(path, *arguments):
    output = path.with_suffix(".inferred.onnx")
    result = run("infer", path, "-o", output, "--target", "onnx", *arguments)
    assert result.returncode == 0, result
    return onnx.load(output)


def sizes(info):
    """Numbers, names and None; or None for no shape."""
    tensor = info.type.tensor_type
    if not tensor.HasField("shape"):
        return None
    return [
        d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in tensor.shape.dim
    ]


def declared(model):
    return {info.name: sizes(info) for info in [*model.graph.value_info, *model.graph.output]}


def contradicts(inferred, real):
    return inferred is not None and (
        len(inferred) != len(real)
        or any(isinstance(a, int) and a != b for a, b in zip(inferred, real, strict=True))
    )


def with_constant_inputs(path):
    model = onnx.load(path)
    graph, data = model.graph, path.parent / "test_data_set_0"
    inputs = list(graph.input)
    del graph.input[:]
    for i, info in enumerate(inputs):
        if info.type.HasField("tensor_type"):
            graph.initializer.append(onnx.load_tensor(str(data / f"input_{i}.pb")))
            graph.initializer[-1].name = info.name
        else:
            graph.input.append(info)
    real = {}
    for i, info in enumerate(graph.output):
        if info.type.HasField("tensor_type"):
            info.type.tensor_type.ClearField("shape")
            real[info.name] = list(onnx.load_tensor(str(data / f"output_{i}.pb")).dims)
    del graph.value_info[:]
    return model, real


def test_output_shapes_of_the_node_tests(onnx_models, save):
    paths = [path for path in onnx_models if path.parent.parent.name == "node"]
    if not paths:
        pytest.skip("this onnx package ships no node tests")

    def measure(path):
        model, real = with_constant_inputs(path)
        return path, real, declared(infer(save(model, f"{path.parent.name}.onnx")))

    with ThreadPoolExecutor(8) as pool:  # most of the time goes into waiting for the disk
        results = list(pool.map(measure, paths[:: 5 if SANITIZED else 1]))
    total, missed, wrong = 0, [], []
    for path, real, inferred in results:
        for name, shape in real.items():
            total += 1
            if inferred[name] != shape:
                found = wrong if contradicts(inferred[name], shape) else missed
                found.append((path.parent.name, inferred[name], shape))
    print(f"{total - len(missed) - len(wrong)} of {total} full output shapes")
    assert wrong == []
    assert SANITIZED or len(missed) <= 0.025 * total, missed


def broadcast(a, b):
    return b if a == 1 else a


def assert_true_to_runs(model, runs):
    """Each declared shape, with its expressions worked out, is the one that the value gets."""
    inferred = declared(model)
    tensors = [info for info in model.graph.value_info if info.type.HasField("tensor_type")]
    outputs = {info.name for info in model.graph.output}
    model.graph.output.extend(info for info in tensors if info.name not in outputs)
    del model.graph.value_info[:]
    for info in model.graph.output:
        if info.type.HasField("tensor_type"):
            info.type.tensor_type.ClearField("shape")
    loaded = session(model, optimize=False)
    for inputs in runs:
        names = {"broadcast": broadcast, "min": min, "max": max}
        for info in model.graph.input:
            names.update(zip(sizes(info), inputs[info.name].shape, strict=True))
        for info, value in zip(model.graph.output, loaded.run(None, inputs), strict=True):
            shape = inferred[info.name]
            if shape is None or info.name in outputs:
                continue
            scope = {"__builtins__": {}, **{k: v for k, v in names.items() if isinstance(k, str)}}
            worked_out = [eval(size, scope) if isinstance(size, str) else size for size in shape]
            assert not contradicts(worked_out, value.shape), (info.name, shape, value.shape)


def test_symbolic_shapes_hold_on_the_corpus_data(corpus, case):
    checked = 0
    for folder in sorted(
        [*corpus.glob("core-*"), *corpus.glob("net-*"), *corpus.glob("op-shape-*")]
    ):
        if not json.loads((folder / "case.json").read_text()).get("decidable", True):
            continue
        result, fixed = fix(case(folder.name) / "model.onnx")
        if result.returncode != 0 or result.json["grade"] == "guess" or ort_error(fixed):
            continue
        model = onnx.load(fixed)
        del model.graph.value_info[:]
        onnx.save(model, fixed)
        model = infer(fixed)
        assert checker_error(model) is None, folder.name
        assert_true_to_runs(model, [inputs for inputs, _ in data_sets(folder)])
        checked += 1
    assert checked >= 50


LOOP = """Loop({}) <body = b (int64 i, bool c, {} v) => (bool d, {}) {{ d = Identity(c) {} }}>"""
SYMBOLIC = {
    "flatten": ("float[n,3,h] x", "r = Flatten(x)", ["n", "3*h"]),
    "conv": (
        "float[n,1,h] x, float[4,1,3] w",
        "r = Conv<strides=[2], pads=[1,1]>(x, w)",
        ["n", 4, "(h + 1)//2"],
    ),
    "heads": (
        "float[n,t,8] x",
        """s = Shape<end=2>(x) k = Constant<value_ints=[2,-1]>()
           u = Concat<axis=0>(s, k) r = Reshape(x, u)""",
        ["n", "t", 2, 4],
    ),
    "half-by-float": (
        "float[n] x",
        """s = Shape(x) f = Cast<to=1>(s) two = Constant<value_float=2.0>() h = Div(f, two)
           k = Cast<to=7>(h) r = ConstantOfShape(k)""",
        ["n//2"],
    ),
    "einsum": (
        "float[n,t,4] x, float[4,5] w",
        'r = Einsum<equation="...i,ij->...j">(x, w)',
        ["n", "t", 5],
    ),
    "loop-rows": (
        "float[n,4] x",
        "s = Shape(x) z = Constant<value_int=0>() m = Gather(s, z) q, r = "
        + LOOP.format('m, "", x', "float[]", "float[] w, float[] o", "w = Neg(v) o = Gather(v, i)"),
        ["n", 4],
    ),
    "loop-grows": (
        "float[n,4] x",
        "m = Constant<value_int=3>() r = "
        + LOOP.format('m, "", x', "float[]", "float[] w", "w = Concat<axis=0>(v, x)"),
        [None, 4],
    ),
    "loop-appends": (
        "float[n,4] x",
        "m = Constant<value_int=3>() e = SequenceEmpty() q = "
        + LOOP.format('m, "", e', "seq(float[])", "seq(float[]) w", "w = SequenceInsert(v, x)")
        + " r = ConcatFromSequence<axis=1, new_axis=1>(q)",
        ["n", 3, 4],
    ),
    "sequence-map": (
        "float[n,4] x",
        """s = SplitToSequence<keepdims=0>(x)
           t = SequenceMap(s) <body = b (float[] v) => (float[] w) { w = Concat<axis=0>(v, v) }>
           r = ConcatFromSequence<axis=0, new_axis=1>(t)""",
        ["n", 8],
    ),
    "optional": ("float[n,4] x", "o = Optional(x) r = OptionalGetElement(o)", ["n", 4]),
}


def random_inputs(model, size):
    shapes = {
        i.name: [s if isinstance(s, int) else size for s in sizes(i)] for i in model.graph.input
    }
    return {name: np.ones(shape, "f") for name, shape in shapes.items()}


@pytest.mark.parametrize("name", SYMBOLIC)
def test_symbolic_shape(name, save):
    inputs, body, shape = SYMBOLIC[name]
    model = infer(save(f"g ({inputs}) => (int64[?] y) {{ {body}\n y = Shape(r) }}"))
    assert declared(model)["r"] == shape
    assert_sound(model)
    assert_true_to_runs(model, [random_inputs(model, size) for size in (4, 7)])


def test_slices_of_any_size(save):
    """Bounds from the front, from the end and beyond, with steps both ways."""
    bounds = [-(2**63), -7, -2, -1, 0, 1, 3, 2**63 - 1]
    cuts = [(a, b, step) for a in bounds for b in bounds for step in (1, 2, -1, -3)]
    numbers = {n: f"k{i}" for i, n in enumerate({*bounds, 2, -3})}
    constants = ", ".join(f"int64[1] {name} = {{{n}}}" for n, name in numbers.items())
    body = " ".join(
        f"r{i} = Slice(x, {numbers[a]}, {numbers[b]}, {numbers[0]}, {numbers[step]})"
        for i, (a, b, step) in enumerate(cuts)
    )
    for size, runs in [("n", range(10)), ("5", [5])]:
        model = infer(
            save(f"g (float[{size}] x) => (float[?] y) <{constants}> {{ {body} y = Neg(x) }}")
        )
        assert sum(shape != [None] for shape in declared(model).values()) > 0.9 * len(cuts)
        assert_true_to_runs(model, [{"x": np.ones(n, "f")} for n in runs])


@pytest.mark.parametrize("seed", range(4))
def test_folded_arithmetic_on_sizes(seed, save):
    """Random programs over two sizes, each result made visible as a tensor's length."""
    random = np.random.default_rng(seed)
    lines = ["a = Shape(x)", "b = Shape(z)", "zero = Constant<value_ints=[0]>()"]
    lines += [f"k{n} = Constant<value_ints=[{n}]>()" for n in range(1, 7)]
    for chain in range(60):
        known = ["a", "b"]
        for step in range(5):
            op = random.choice(["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"])
            by_constant = op in ("Div", "Mod", "Mul") or random.random() < 0.4
            other = f"k{random.integers(1, 7)}" if by_constant else random.choice(known)
            name = f"v{chain}_{step}"
            lines.append(f"{name} = {op}({known[-1]}, {other})")
            lines.append(f"{name}p = Max({name}, zero) {name}t = ConstantOfShape({name}p)")
            known.append(name)
    model = infer(
        save(f"g (float[m] x, float[n] z) => (float[m] y) {{ {' '.join(lines)} y = Neg(x) }}")
    )
    assert (
        sum(name.endswith("t") and shape != [None] for name, shape in declared(model).items()) > 240
    )
    pairs = [(m, n) for m in (0, 1, 2, 7, 12) for n in (0, 1, 3, 8, 13)]
    assert_true_to_runs(model, [{"x": np.ones(m, "f"), "z": np.ones(n, "f")} for m, n in pairs])


def test_pinned_dimension(save):
    path = save("g (float[n,t] x) => (float[?,?] y) { y = Concat<axis=0>(x, x) }")
    assert declared(infer(path, "--dim", "n=3"))["y"] == [6, "t"]


def test_dead_branch_stays_hidden_from_loaders(save):
    model = infer(
        save("""g (float[n,3] x, bool c) => (int64[?] y) <int64[1] k = {1}> {
        s = Shape(x) a = Reshape(x, s) b = Relu(a)
        r = If(c) <then_branch = t () => (float[] p) { p = Squeeze(b, k) },
                   else_branch = e () => (float[] q) { q = Neg(b) }>
        y = Shape(r) }""")
    )
    assert_sound(model)


def test_functions_that_call_twice_over(save):
    """2**40 calls, each with shapes of its own."""
    header = '<domain: "f", opset_import: ["": 17, "f": 1]>'
    functions = [
        f"{header} f0 (v) => (w) {{ w = Pad(v, k) }}".replace(
            "w = Pad", "k = Constant<value_ints=[1,0,0,0]>() w = Pad"
        )
    ]
    functions += [
        f"{header} f{i} (v) => (w) {{ u = f.f{i - 1}(v) w = f.f{i - 1}(u) }}" for i in range(1, 41)
    ]
    main = "g (float[1,4] x) => (float[?,?] y, float[?,?] z) { z = f.f3(x) y = f.f40(x) }"
    model = infer(
        save(parse('<ir_version: 8, opset_import: ["": 17, "f": 1]>' + main + " ".join(functions)))
    )
    assert declared(model)["z"] == [9, 4]
    assert not contradicts(declared(model)["y"], [2**40 + 1, 4])


def test_deeply_nested_loops(save):
    """Each level grows its value, so each takes several rounds to settle."""
    depth, body = 25, "w0 = Concat<axis=0>(v0, v0)"
    for i in range(depth):
        body = f"""w{i + 1} = Loop(m, "", x) <body = b (int64 i{i}, bool c{i}, float[] v{i})
            => (bool d{i}, float[] w{i}) {{ d{i} = Identity(c{i}) {body} }}>"""
    path = save(f"g (float[2,4] x, int64 m) => (float[?,4] w{depth}) {{ {body} }}")
    assert run("check", path, "--target", "onnx").returncode == 0
