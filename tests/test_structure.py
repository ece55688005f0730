"""Names, order, subgraphs, calls, operands and attributes."""

import numpy as np
import onnx
import pytest

from helpers import (
    assert_same,
    assert_sound,
    check,
    checker_error,
    fix,
    ort_error,
    outputs,
    parse,
    run,
)

X = np.array([-1, 2], "f4")
HEAD = "g (float[2] x, bool c) => (float[2] y) "
ELSE = "else_branch = e () => (float[2] other) { other = Neg(x) }"
LOOP = HEAD + "<int64 n = {3}> { y = Loop(n, c, x) <body = b %s> }"


def branch(then):
    return f"If(c) <then_branch = t () => {then}, {ELSE}>"


def calling(call, *functions):
    header = '<domain: "own", opset_import: ["": 17, "own": 1]>'
    return "\n".join(
        [
            '<ir_version: 8, opset_import: ["": 17, "own": 1]>',
            f"{HEAD}{{ {call} }}",
            *(f"{header} {function}" for function in functions),
        ]
    )


def mended(save, model, code, grade, *arguments):
    """Fix the one fault, and return the sound result's path."""
    result, path = fix(save(model), *arguments)
    assert (result.returncode, result.codes, result.json["grade"]) == (0, [code], grade)
    assert_sound(path)
    again, unchanged = fix(path)
    assert again.codes == []
    assert unchanged.read_bytes() == path.read_bytes()
    return path


def y_of(path):
    return outputs(path, x=X, c=np.array(True))[0]


def assert_rejecters_are_true(path):
    (fault,) = check(path).json["faults"]
    judges = {"onnx.checker": checker_error, "onnxruntime": ort_error}
    assert set(fault["rejected_by"]) == {name for name, error in judges.items() if error(path)}


REPAIRS = {
    "reversed": (
        "unsorted-nodes",
        "exact",
        HEAD + "{ y = Neg(b) b = Abs(a) a = Add(x, x) }",
        [-2, -4],
    ),
    "late capture": (
        "unsorted-nodes",
        "exact",
        HEAD + "{ y = " + branch("(float[2] o) { o = Abs(a) }") + " a = Add(x, x) }",
        [2, 4],
    ),
    "unsorted branch": (
        "unsorted-nodes",
        "exact",
        HEAD + "{ y = " + branch("(float[2] o) { o = Abs(a) a = Add(x, x) }") + "}",
        [2, 4],
    ),
    "unsorted function": (
        "unsorted-nodes",
        "exact",
        calling("y = own.F(x)", "F (a) => (b) { b = Neg(t) t = Abs(a) }"),
        [-1, -2],
    ),
    "in place": (
        "redefined-name",
        "inferred",
        HEAD + "{ x = Abs(x) x = Add(x, x) y = Neg(x) y = Add(y, y) }",
        [-4, -8],
    ),
    "defined twice alike": (
        "redefined-name",
        "exact",
        HEAD + "{ a = Abs(x) a = Abs(x) y = Neg(a) }",
        [-1, -2],
    ),
    "defined twice": (
        "redefined-name",
        "guess",
        HEAD + "{ a = Abs(x) a = Relu(x) y = Neg(a) }",
        [0, -2],
    ),
    "shadow": (
        "shadowed-name",
        "inferred",
        HEAD + "{ a = Relu(x) b = " + branch("(float[2] a) { a = Add(a, x) }") + " y = Mul(a, b) }",
        [0, 8],
    ),
    "shadow in the runtime's order": (
        "shadowed-name",
        "exact",
        HEAD
        + "{ d = And(c, c) b = "
        + branch("(float[2] a) { a = Abs(x) }").replace("(c)", "(d)")
        + " a = Relu(x) y = Add(b, a) }",
        [1, 4],
    ),
    "node names": (
        "duplicate-node-name",
        "exact",
        HEAD + "{ [n] a = Abs(x) [n] y = Neg(a) }",
        [-1, -2],
    ),
    "input twice": (
        "duplicate-input",
        "exact",
        "g (float[2] x, bool c, float[2] x) => (float[2] y) { y = Abs(x) }",
        [1, 2],
    ),
    "initializer twice": (
        "duplicate-initializer",
        "guess",
        HEAD + "<float w = {2}, float w = {3}> { y = Mul(x, w) }",
        [-3, 6],
    ),
    "outer value": (
        "returns-outer-value",
        "exact",
        HEAD + "{ y = " + branch("(float[2] x) {}") + "}",
        X,
    ),
    "node outside its branch": (
        "node-outside-subgraph",
        "inferred",
        HEAD
        + "{ y = "
        + branch("(float[2] o) { a = Abs(x) o = Neg(d) }")
        + " b = Add(a, x) d = Add(b, b) }",
        [0, -8],
    ),
    "function returns its input": (
        "aliased-output",
        "exact",
        calling("y = own.F(x)", "F (a) => (a) { t = Neg(a) }"),
        X,
    ),
    "forgotten condition": (
        "subgraph-mismatch",
        "inferred",
        LOOP % "(int64 i, bool go, float[2] v) => (float[2] o) { o = Add(v, v) }",
        [-8, 16],
    ),
    "initializer among a body's inputs": (
        "subgraph-mismatch",
        "exact",
        LOOP % "(int64 i, bool go, float[2] v, float w = {2}) => (bool go, float[2] o) "
        "{ o = Mul(v, w) }",
        [-8, 16],
    ),
    "surplus result of a call": (
        "call-mismatch",
        "exact",
        calling("y, unused = own.F(x)", "F (a) => (b) { b = Abs(a) }"),
        [1, 2],
    ),
    "attribute of a call": (
        "attribute-kind",
        "exact",
        calling("y = own.F<k = 2>(x)", "F <k> (a) => (b) { b = LeakyRelu<alpha: float = @k>(a) }"),
        [-2, 2],
    ),
    "function among standard operators": (
        "function-in-standard-domain",
        "exact",
        calling("y = F(x)", "F (a) => (b) { b = Abs(a) }").replace('domain: "own"', 'domain: ""'),
        [1, 2],
    ),
    "empty input": ("operand-count", "exact", HEAD + '{ y = Abs(x, "") }', [1, 2]),
    "surplus output": ("operand-count", "exact", HEAD + "{ y, unused = Abs(x) }", [1, 2]),
    "int for float": ("attribute-kind", "exact", HEAD + "{ y = LeakyRelu<alpha = 2>(x) }", [-2, 2]),
    "list for int": ("attribute-kind", "exact", HEAD + "{ y = Hardmax<axis = [0]>(x) }", [0, 1]),
    "attribute twice": (
        "duplicate-attribute",
        "guess",
        HEAD + "{ y = LeakyRelu<alpha = 2.0, alpha = 3.0>(x) }",
        [-3, 2],
    ),
    "misspelt attribute": (
        "unknown-attribute",
        "guess",
        HEAD + "{ y = LeakyRelu<alhpa = 2.0>(x) }",
        [-2, 2],
    ),
    "foreign attribute": (
        "unknown-attribute",
        "guess",
        HEAD + "{ y = Relu<inplace = 1>(x) }",
        [0, 2],
    ),
    "foreign mode": (
        "attribute-value",
        "inferred",
        HEAD + '<int64[2] p = {1, -1}> { y = Pad<mode = "replicate">(x, p) }',
        [-1, -1],
    ),
    "cast without a type": ("missing-attribute", "inferred", HEAD + "{ y = Cast(x) }", X),
    "two values": (
        "conflicting-attributes",
        "guess",
        HEAD + "{ k = Constant<value_float = 2.0, value = float {3}>() y = Mul(x, k) }",
        [-2, 4],
    ),
    "operator in lower case": ("unknown-operator", "inferred", HEAD + "{ y = relu(x) }", [0, 2]),
    "operator of another domain": (
        "unknown-operator",
        "inferred",
        HEAD + "{ y = Scaler<scale = [2.0], offset = [0.0]>(x) }",
        [-2, 4],
    ),
}


@pytest.mark.parametrize("name", REPAIRS)
def test_repair(save, name):
    code, grade, text, expected = REPAIRS[name]
    assert_rejecters_are_true(save(text))
    assert_same(y_of(mended(save, text, code, grade)), np.array(expected, "f4"))


REPORTS = {
    "cycle": ("cycle", HEAD + "{ a = Add(x, b) b = Add(a, y) y = Neg(b) }", "cycle of"),
    "dangling input": (
        "dangling-input",
        HEAD + "{ hidden = Abs(x) a = Neg(hiden) y = Add(a, hiden) }",
        "the nearest existing name is 'hidden'",
    ),
    "dangling output": ("dangling-output", HEAD + "{ Y = Abs(x) }", "nearest existing name is 'Y'"),
    "name from a branch": (
        "dangling-input",
        HEAD + "{ b = " + branch("(float[2] o) { o = Abs(x) }") + " y = Add(b, o) }",
        "it exists inside the then_branch",
    ),
    "input redefined as output": (
        "redefined-name",
        "g (float[2] x) => (float[2] x) { x = Abs(x) }",
        "both an input and an output",
    ),
    "missing input": ("operand-count", HEAD + "{ y = Add(x) }", "lacks its input 2, B"),
    "missing shape input": (
        "operand-count",
        HEAD + "{ y = Reshape(x) }",
        "lacks its input 2, shape",
    ),
    "missing attribute": ("missing-attribute", HEAD + "{ y = LRN(x) }", "lacks its attribute size"),
    "fraction for an int": (
        "attribute-kind",
        HEAD + "{ y = Softmax<axis = 0.5>(x) }",
        "holds a float",
    ),
    "number out of range": ("attribute-value", HEAD + "{ y = Mod<fmod = 2>(x, x) }", "from 0 to 1"),
    "no such type": ("attribute-value", HEAD + "{ y = Cast<to = 0>(x) }", "to=0"),
    "short body": (
        "subgraph-mismatch",
        LOOP % "(int64 i, bool go) => (bool go, float[2] o) { o = Abs(x) }",
        "takes 2 inputs, and is given 3",
    ),
    "input left out of a call": (
        "call-mismatch",
        calling(
            "y = own.F(x)",
            "F (a, k) => (b) { b = own.G(a, k) }",
            "G (a, k) => (b) { b = Add(a, k) }",
        ),
        "leaves out input 'k', which F needs",
    ),
    "attribute left out of a call": (
        "call-mismatch",
        calling("y = own.F(x)", "F <k> (a) => (b) { b = Cast<to: int = @k>(a) }"),
        "leaves out attribute k",
    ),
    "misspelt operator": ("unknown-operator", HEAD + "{ y = Sigmod(x) }", "operator is Sigmoid"),
    "fault in a function that nothing calls": (
        "dangling-input",
        calling("y = Abs(x)", "F (a) => (b) { b = Abs(q) }"),
        "uses 'q'",
    ),
}


@pytest.mark.parametrize("name", REPORTS)
def test_what_the_file_cannot_tell_is_reported_and_left(save, name):
    code, text, words = REPORTS[name]
    path = save(text)
    result, written = fix(path)
    assert (result.returncode, result.codes) == (1, [code])
    assert words in result.stdout
    assert written.read_bytes() == path.read_bytes()
    assert_rejecters_are_true(path)


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "{ y = " + branch("(float[2] y) { y = Abs(x) }") + "}",
        HEAD + "{ b = " + branch("(float[2] a) { a = Abs(x) }") + " a = Relu(b) y = Neg(a) }",
        HEAD + "{ [n] y = " + branch("(float[2] a) { [n] a = Abs(x) }") + "}",
        LOOP % "(int64 i, bool c, float[2] x) => (bool c, float[2] o) { o = Abs(x) }",
        "g (float[2] x) => (float[2] x, float[2] y, float[2] y) { y = Abs<__note = 1>(x) }",
        calling(
            "y = own.F(x)",
            "F <k> (a, low) => (b) { t = Clip(a, low) b = Elu<alpha: float = @k>(t) }",
        ),
    ],
)
def test_odd_but_sound_models_are_left_alone(save, text):
    path = save(text)
    assert_sound(path)
    result, written = fix(path)
    assert result.codes == []
    assert written.read_bytes() == path.read_bytes()


def test_the_other_reading_of_a_name_can_be_chosen(save):
    text = REPAIRS["defined twice"][2]
    assert fix(save(text), "--strict")[0].returncode == 1
    assert_same(y_of(mended(save, text, "redefined-name", "inferred", "--choose", "2")), -abs(X))


def test_outputs_that_the_runtime_leaves_unwritten_are_copied(save):
    twice = "(float[2] o, float[2] o) { o = Abs(x) }"
    text = HEAD + f"{{ a, b = If(c) <then_branch = t () => {twice}, else_branch = e () => {twice}>"
    path = mended(save, text + " y = Add(a, b) }", "aliased-output", "exact")
    assert_same(y_of(path), 2 * abs(X))
    scan = """g (float[2] x, bool c) => (float[2] y) <float[3] s = {1, 2, 3}> {
        y, z = Scan(x, s) <num_scan_inputs = 1,
            body = b (float[2] v, float e) => (float[2] v, float o) { o = Neg(e) }> }"""
    assert_same(y_of(mended(save, scan, "aliased-output", "exact")), X)
    assert check(save(scan), "--target", "onnx").codes == []


def test_a_repeated_function_keeps_the_definition_that_the_runtime_runs(save):
    text = calling("y = own.F(x)", "F (a) => (b) { b = Neg(a) }", "F (a) => (b) { b = Abs(a) }")
    path = mended(save, text, "duplicate-function", "guess")
    assert len(onnx.load(path).functions) == 1
    assert_same(y_of(path), abs(X))


def test_overloads_are_different_functions(save):
    model = parse(
        calling("y = own.F(x)", "F (a, k) => (b) { b = Add(a, k) }", "F (a) => (b) { b = Abs(a) }")
    )
    model.ir_version = 10
    model.functions[1].overload = model.graph.node[0].overload = "one"
    assert check(save(model), "--target", "onnx").codes == []
    model.graph.node[0].overload = ""
    assert check(save(model), "--target", "onnx").codes == ["call-mismatch"]


def test_recursion_is_one_fault(save):
    text = calling(
        "y = own.F(x)",
        "F (a) => (b) { b = own.G(a) }",
        "G (a) => (b) { t = own.F(a) b = own.F(t) }",
    )
    assert check(save(text)).codes == ["recursive-function"]


def test_calls_nested_past_the_limit_are_refused(save):
    functions = [f"F{i} (a) => (b) {{ b = own.F{i + 1}(a) }}" for i in range(300)]
    result = run(
        "check", save(calling("y = own.F0(x)", *functions, "F300 (a) => (b) { b = Abs(a) }"))
    )
    assert result.returncode == 2
    assert "nested too deeply" in result.stderr


def test_a_long_reversed_chain_is_one_fault(save):
    model = parse(HEAD + "{ y = Abs(v30000) }")
    names = ["x", *(f"v{i + 1}" for i in range(30000))]
    model.graph.node.extend(
        onnx.helper.make_node("Neg", [names[i]], [names[i + 1]]) for i in reversed(range(30000))
    )
    result, path = fix(save(model))
    assert result.codes == ["unsorted-nodes"]
    assert [node.output[0] for node in onnx.load(path).graph.node] == [*names[1:], "y"]


def test_one_number_stands_for_every_axis_of_a_pool(save):
    text = """g (float[1,1,4,4] x) => (float[1,1,2,2] y) {
        y = MaxPool<kernel_shape = [2, 2], strides = 2>(x) }"""
    image = np.arange(16, dtype="f4").reshape(1, 1, 4, 4)
    (y,) = outputs(mended(save, text, "attribute-kind", "inferred"), x=image)
    assert_same(y, image[:, :, 1::2, 1::2])


def test_a_concat_gets_the_axis_that_its_shapes_leave(save):
    text = "g (float[2,3] x, float[1,3] w) => (float[?,?] y) { y = Concat(x, w) }"
    path = mended(save, text, "missing-attribute", "inferred")
    assert outputs(path, x=np.ones((2, 3), "f4"), w=np.ones((1, 3), "f4"))[0].shape == (3, 3)
    assert fix(save(text.replace("[1,3]", "[2,3]")))[0].returncode == 1


CUSTOM = """<ir_version: 8, opset_import: ["": 17, "ai.onnx.contrib": 1]>
g (float[2] x) => (float[2] y) {
    a = ai.onnx.contrib.Inverse(x) b = ai.onnx.contrib.Inverse(a) y = Add(b, x) }"""


def test_a_custom_operator_names_its_library_and_blames_no_neighbour(save):
    result = check(save(CUSTOM))
    assert result.codes == ["custom-operator"]
    assert "onnxruntime-extensions" in result.stdout
    result = check(save(CUSTOM), "--target", "onnx")
    assert (result.returncode, result.warning_codes) == (0, ["custom-operator"])


def test_an_operator_of_the_runtime_in_the_default_domain_is_a_warning_there(save):
    path = save(HEAD + "{ y = SimplifiedLayerNormalization(x, x) }")
    result = check(path)
    assert (result.returncode, result.warning_codes) == (0, ["runtime-operator"])
    result = check(path, "--target", "onnx")
    assert result.codes == ["unknown-operator"]
    assert "ONNX Runtime" in result.stdout
