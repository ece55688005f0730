"""Seeded damage to the structure of sound models, judged by onnx.checker and ONNX Runtime."""

import contextlib
import random

import numpy as np
import onnx
import pytest

from helpers import assert_same, check, checker_error, fix, ort_error, parse, session

SEEDS = [
    """
    <ir_version: 8, opset_import: ["": 11]>
    plain (float[2,3,4] x, bool c) => (float[2,?] y, float[2,3,4] z)
        <float[4] w = {1, 2, 3, 4}, float[4,2] m = {1, 2, 3, 4, 5, 6, 7, 8}> {
        [add] a = Add(x, w)
        [leaky] b = LeakyRelu<alpha = 0.25>(a)
        [sum] d = ReduceSum<axes = [1], keepdims = 1>(b)
        [squeeze] e = Squeeze<axes = [1]>(d)
        [gemm] f = Gemm<alpha = 2.0>(e, m)
        [concat] y = Concat<axis = 1>(f, e)
        [softmax] z = Softmax<axis = -1>(b)
    }""",
    """
    <ir_version: 8, opset_import: ["": 17]>
    nested (float[2,3,4] x, bool c) => (float[2,3,4] y, float[?,2,3,4] z) <int64 n = {2}> {
        a = Tanh(x)
        b = If(c) <
            then_branch = t () => (float[2,3,4] t2) <float k = {3}> { t1 = Mul(a, k) t2 = Elu(t1) },
            else_branch = e () => (float[2,3,4] e1) { e1 = Neg(a) }>
        y, z = Loop(n, c, b) <body = l (int64 i, bool go, float[2,3,4] v)
            => (bool again, float[2,3,4] l2, float[2,3,4] l3) {
            again = Identity(go)
            l1 = Add(v, a)
            l2 = HardSigmoid<alpha = 0.5>(l1)
            l3 = Abs(l1)
        }>
    }""",
    """
    <ir_version: 9, opset_import: ["": 18, "own": 1]>
    calls (float[2,3,4] x, bool c) => (float[2,3,4] y) {
        a, b = own.Outer<slope = 0.5>(x)
        y = Add(a, b)
    }
    <domain: "own", opset_import: ["": 18, "own": 1]>
    Outer <slope> (p) => (q, r) {
        s = own.Inner<rate: float = @slope>(p, p)
        axes = Constant<value_ints = [1]>()
        t = ReduceMean(s, axes)
        q = Sub(s, t)
        r = Relu(p)
    }
    <domain: "own", opset_import: ["": 18]>
    Inner <rate> (u, v) => (w) {
        e = Elu<alpha: float = @rate>(u)
        w = Mul(e, v)
    }""",
]
FEED = {"x": np.linspace(-2, 2, 24, dtype="f4").reshape(2, 3, 4), "c": np.array(True)}


def bodies(model):
    found = [model.graph, *model.functions]
    for body in found:
        found.extend(a.g for node in body.node for a in node.attribute if a.HasField("g"))
    return found


def pick_node(rng, model):
    return rng.choice([node for body in bodies(model) for node in body.node])


def pick_graph(rng, model):
    return rng.choice([body for body in bodies(model) if isinstance(body, onnx.GraphProto)])


def pick_attribute(rng, model):
    nodes = [node for body in bodies(model) for node in body.node]
    return rng.choice([(node, attribute) for node in nodes for attribute in node.attribute])


def shuffle_nodes(rng, model):
    body = rng.choice(bodies(model))
    nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in body.node]
    rng.shuffle(nodes)
    del body.node[:]
    body.node.extend(nodes)


def repeat_node(rng, model):
    body = rng.choice(bodies(model))
    index = rng.choice(range(len(body.node)))
    body.node.insert(index, body.node[index])


def share_node_names(rng, model):
    for node in rng.choice(bodies(model)).node:
        node.name = "same"


def clear_graph_name(rng, model):
    pick_graph(rng, model).name = ""


def repeat_input_or_initializer(rng, model):
    entries = rng.choice([model.graph.input, pick_graph(rng, model).initializer])
    entries.extend(entries[:1])


def clear_attribute_type(rng, model):
    pick_attribute(rng, model)[1].ClearField("type")


def misstate_attribute_type(rng, model):
    pick_attribute(rng, model)[1].type = rng.choice([1, 2, 3, 4, 6, 7])


def repeat_attribute(rng, model):
    node, attribute = pick_attribute(rng, model)
    node.attribute.append(attribute)


def spell_domain(rng, model):
    node = pick_node(rng, model)
    node.domain = node.domain or "ai.onnx"


def add_empty_input(rng, model):
    node = pick_node(rng, model)
    if node.op_type not in ("Concat", "Loop"):
        node.input.append("")


def change_ir_version(rng, model):
    model.ir_version = rng.choice([0, 2, 3, 40])


def change_an_opset(rng, model):
    entry = rng.choice(rng.choice([model, *model.functions]).opset_import)
    entry.version = rng.choice([9, 11, 13, 14, 18, 21, 40])


def drop_import(rng, model):
    imports = rng.choice([model, *model.functions]).opset_import
    imports.remove(rng.choice(imports))


def add_import(rng, model):
    domain = rng.choice(["", "ai.onnx", "ai.onnx.ml", "com.microsoft"])
    entry = onnx.helper.make_opsetid(domain, rng.choice([1, 13, 40]))
    model.opset_import.insert(rng.choice([0, len(model.opset_import)]), entry)


def rename_value(rng, model):
    """Give a result, and its uses, the name of another."""
    old, new = (rng.choice(pick_node(rng, model).output) for _ in range(2))
    for body in bodies(model):
        for node in body.node:
            node.input[:] = [new if name == old else name for name in node.input]
            node.output[:] = [new if name == old else name for name in node.output]
        for index, output in enumerate(body.output):
            if output == old:
                body.output[index] = new
            elif getattr(output, "name", None) == old:
                output.name = new


def drop_node(rng, model):
    body = rng.choice(bodies(model))
    body.node.remove(rng.choice(body.node))


def drop_operand(rng, model):
    node = pick_node(rng, model)
    del rng.choice([node.input, node.output])[-1:]


def add_output(rng, model):
    pick_node(rng, model).output.append("extra")


def drop_attribute(rng, model):
    node, attribute = pick_attribute(rng, model)
    node.attribute.remove(attribute)


def add_attribute(rng, model):
    name = rng.choice(["axes", "axis", "inplace", "alhpa"])
    pick_node(rng, model).attribute.append(onnx.helper.make_attribute(name, rng.choice([0, [1]])))


def drop_subgraph_operand(rng, model):
    graph = pick_graph(rng, model)
    if graph is not model.graph:
        del rng.choice([graph.input, graph.output])[-1:]


# These lose nothing, so an exact repair gives the first model's results.
HARMLESS = [
    shuffle_nodes,
    repeat_node,
    share_node_names,
    clear_graph_name,
    repeat_input_or_initializer,
    clear_attribute_type,
    misstate_attribute_type,
    repeat_attribute,
    spell_domain,
    add_empty_input,
    change_ir_version,
    change_an_opset,
    drop_import,
    add_import,
]
HARMFUL = [
    rename_value,
    drop_node,
    drop_operand,
    add_output,
    drop_attribute,
    add_attribute,
    drop_subgraph_operand,
]


def judge(save, seed, mutations, count):
    """Damage a model, and hold the verdict and the repair against the checker and the runtime."""
    rng = random.Random(seed)
    model = parse(rng.choice(SEEDS))
    expected = session(model).run(None, FEED)
    applied = [rng.choice(mutations) for _ in range(count)]
    for mutation in applied:
        with contextlib.suppress(IndexError):  # earlier damage left nothing to choose from
            mutation(rng, model)
    path = save(model)
    result, repaired = fix(path)
    story = f"seed {seed}: {[mutation.__name__ for mutation in applied]} {result.codes}"
    if result.returncode == 0:
        assert (checker_error(repaired), ort_error(repaired)) == (None, None), story
        assert check(repaired).codes == [], story
    if mutations is HARMLESS:
        assert result.returncode == 0, story
        for got, want in zip(session(repaired).run(None, FEED), expected, strict=True):
            assert_same(got, want)
        # The runtime may crash on the other kind of damage, so only this kind is shown to it.
        assert bool(result.codes) == bool(checker_error(path) or ort_error(path)), story
    return result


@pytest.mark.parametrize("seed", range(40))
def test_damage_that_loses_nothing_is_found_and_undone(save, seed):
    judge(save, seed, HARMLESS, 1 + seed % 3)


@pytest.mark.parametrize("seed", range(40))
def test_other_damage_is_reported_or_repaired_to_a_model_that_loads(save, seed):
    judge(save, seed, HARMFUL + HARMLESS, 1 + seed % 3)
