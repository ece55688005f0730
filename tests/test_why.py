"""Tracing a value's type and shape, and writing them down with infer."""

import onnx

from helpers import assert_sound, run

MODEL = """g (float[n, 4] x, int64[3] ids) => (float[n, 4] y, float[3] z) {
    half = Cast <to = 10> (x)
    [activation] act = Relu(half)
    size = Shape(act)
    zeros = ConstantOfShape(size)
    y = Neg(zeros)
    f = Cast <to = 1> (ids)
    z = Add(f, ids)
}"""


def why(model, value, *arguments):
    return run("why", model, value, "--format", "json", *arguments).json


def values(chain):
    return [link["value"] for link in chain]


def test_the_type_stops_at_a_cast_and_the_shape_goes_on(save):
    answer = why(save(MODEL), "act")
    assert (answer["type"], answer["shape"]) == ("float16", "[n, 4]")
    assert values(answer["type_from"]) == ["act", "half"]
    assert "attribute 'to'" in answer["type_from"][-1]["because"]
    assert values(answer["shape_from"]) == ["act", "half", "x"]


def test_a_computed_shape_is_followed_to_where_it_was_read(save):
    answer = why(save(MODEL), "y", "--dim", "n=5")
    assert answer["shape"] == "[5, 4]"
    assert values(answer["shape_from"]) == ["y", "zeros", "act", "half", "x"]


def test_operands_that_disagree_are_named(save):
    assert "although ids is int64" in run("why", save(MODEL), "z").stdout


def test_a_node_stands_for_its_result(save):
    assert why(save(MODEL), "activation")["value"] == "act"


def test_a_misspelt_name_gets_the_nearest(save):
    result = run("why", save(MODEL), "zeroes")
    assert result.returncode == 2
    assert "did you mean 'zeros'?" in result.stderr


def test_the_trace_leaves_a_function_by_the_call_that_it_came_in(save):
    model = save("""<ir_version: 8, opset_import: ["": 17, "local": 1]>
        g (float[2] a, float[2] b) => (float[2] p, float[2] q) { p = local.F(a) q = local.F(b) }
        <domain: "local", opset_import: ["": 17]>
        F (v) => (w) { w = Neg(v) }""")
    assert values(why(model, "p")["type_from"]) == ["p", "w", "v", "a"]
    assert values(why(model, "q")["type_from"]) == ["q", "w", "v", "b"]


def test_the_trace_goes_through_a_loop(save):
    model = save("""g (int64 n, bool go, float[2] x) => (float[2] y) {
        y = Loop(n, go, x) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t) {
            d = Identity(c)
            t = Neg(s)
        }>
    }""")
    assert values(why(model, "y")["type_from"]) == ["y", "t", "s", "x"]
    assert "counter" in why(model, "i")["type_from"][0]["because"]


def test_a_long_chain_shows_its_two_ends(save):
    nodes = "\n".join(f"v{i + 1} = Neg(v{i})" for i in range(5000))
    chain = why(save(f"g (float[2] v0) => (float[2] v5000) {{ {nodes} }}"), "v5000")["type_from"]
    assert (chain[0]["value"], chain[-1]["value"]) == ("v5000", "v0")
    assert len(chain) < 30


def test_infer_declares_what_it_finds(save, tmp_path):
    model = save("g (float[n, 4] x) => (float[?, ?] y) { t = Transpose(x) y = Relu(t) }")
    output = tmp_path / "out.onnx"
    result = run("infer", model, "-o", output, "--dim", "n=3", "--format", "json")
    assert result.returncode == 0
    assert result.json["inferred"] == {"values": 2, "types": 2, "ranks": 2, "shapes": 2}
    assert_sound(output)
    graph = onnx.load(output).graph
    for declared in (graph.value_info[0], graph.output[0]):
        assert [dim.dim_value for dim in declared.type.tensor_type.shape.dim] == [4, 3]
