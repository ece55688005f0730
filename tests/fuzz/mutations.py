"""Random damage to a model's graph, for differential.py. Each mutation takes (rng, model).

One that finds nothing to choose from raises IndexError.
"""

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, helper, numpy_helper

TYPES = [1, 1, 2, 3, 4, 5, 6, 6, 7, 7, 8, 9, 10, 11, 12, 13, 16]
INTS = [-3, -2, -1, -1, 0, 0, 1, 1, 2, 2, 3, 4, 5, 7, 100]
FLOATS = [-1.0, 0.0, 0.5, 1.0, 2.0, 1e30]
WORDS = ["", "none", "NONE", "linear", "SAME_UPPER", "VALID", "mean", "add", "tanh", "Relu", "foo"]
OPERATORS = sorted({(schema.domain, schema.name) for schema in onnx.defs.get_all_schemas()})


def bodies(model):
    found = [model.graph, *model.functions]
    for body in found:
        found.extend(a.g for node in body.node for a in node.attribute if a.HasField("g"))
    return found


def graphs(model):
    return [body for body in bodies(model) if isinstance(body, onnx.GraphProto)]


def nodes(model):
    return [node for body in bodies(model) for node in body.node]


def pick_node(rng, model):
    """Each operator is as likely as any other, or most choices would be a Constant."""
    found = nodes(model)
    op_type = rng.choice(sorted({node.op_type for node in found}))
    return rng.choice([node for node in found if node.op_type == op_type])


def pick_attribute(rng, model):
    holders = [node for node in nodes(model) if node.attribute and node.op_type != "Constant"]
    node = rng.choice(holders)
    return node, rng.choice(node.attribute)


def pick_tensor(rng, model):
    stored = [tensor for graph in graphs(model) for tensor in graph.initializer]
    held = [a.t for node in nodes(model) for a in node.attribute if a.HasField("t")]
    return rng.choice(stored + held)


def pick_declaration(rng, model):
    """The tensor type of an input, an output or an inner value."""
    lists = [part for g in graphs(model) for part in (g.input, g.output, g.value_info) if part]
    kind = rng.choice(rng.choice(lists)).type
    while (case := kind.WhichOneof("value")) in ("sequence_type", "optional_type"):
        kind = getattr(kind, case).elem_type
    return kind.tensor_type


def pick_name(rng, model):
    names = [name for node in nodes(model) for name in node.output]
    return rng.choice(names + [value.name for value in (*model.graph.input,)])


def schema_of(model, node):
    opset = next((i.version for i in model.opset_import if i.domain == node.domain), 1)
    try:
        return onnx.defs.get_schema(node.op_type, opset, node.domain)
    except onnx.defs.SchemaError:
        raise IndexError from None


def alter_list(rng, items, choices):
    """Change, drop or add an entry, or drop all."""
    how = rng.randrange(6) if items else 0
    if how == 0:
        items.append(rng.choice([*choices, *items[-1:] * len(choices)]))
    elif how == 1:
        del items[rng.randrange(len(items))]
    elif how == 2 and rng.random() < 0.5:
        del items[:]
    else:
        items[rng.randrange(len(items))] = rng.choice(choices)


def change_attribute(rng, model):
    attribute = pick_attribute(rng, model)[1]
    words = [word.encode() for word in WORDS]
    if attribute.type == AttributeProto.INT:
        attribute.i = rng.choice(INTS + TYPES)
    elif attribute.type == AttributeProto.FLOAT:
        attribute.f = rng.choice(FLOATS)
    elif attribute.type == AttributeProto.STRING:
        attribute.s = rng.choice([*words, attribute.s.swapcase(), attribute.s[:-1]])
    elif attribute.type == AttributeProto.INTS:
        alter_list(rng, attribute.ints, INTS)
    elif attribute.type == AttributeProto.FLOATS:
        alter_list(rng, attribute.floats, FLOATS)
    elif attribute.type == AttributeProto.STRINGS:
        alter_list(rng, attribute.strings, words)


def add_attribute(rng, model):
    """One that the operator has, with any value of the right kind."""
    node = pick_node(rng, model)
    given = {attribute.name for attribute in node.attribute}
    specs = schema_of(model, node).attributes
    name = rng.choice(sorted(specs.keys() - given))
    kind = int(specs[name].type)
    single = {AttributeProto.INT: INTS, AttributeProto.FLOAT: FLOATS, AttributeProto.STRING: WORDS}
    if kind in single:
        node.attribute.append(helper.make_attribute(name, rng.choice(single[kind])))
    elif kind - 5 in single:
        values = rng.choices(rng.choice([single[kind - 5], single[kind - 5][-9:]]), k=4)
        node.attribute.append(helper.make_attribute(name, values[: rng.choice([1, 2, 2, 3, 4])]))


def drop_attribute(rng, model):
    node, attribute = pick_attribute(rng, model)
    node.attribute.remove(attribute)


def store(tensor, array):
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(array), tensor.name))


def change_constant(rng, model):
    tensor = pick_tensor(rng, model)
    array = numpy_helper.to_array(tensor).copy()
    if array.dtype.kind not in "fiub" or not array.size:
        raise IndexError
    array.flat[rng.randrange(array.size)] = np.array(rng.choice(INTS)).astype(array.dtype)
    store(tensor, array)


def reshape_constant(rng, model):
    tensor = pick_tensor(rng, model)
    array = numpy_helper.to_array(tensor)
    flat = array.reshape(-1)
    shapes = [array[None], array.T, flat, flat[:1], flat[1:], flat[:0], np.tile(flat, 2)]
    store(tensor, rng.choice([*shapes, *flat[:1]]))


def retype_constant(rng, model):
    tensor = pick_tensor(rng, model)
    array = numpy_helper.to_array(tensor)
    if array.dtype.kind not in "fiub":
        raise IndexError
    store(tensor, array.astype(rng.choice(["f2", "f4", "f8", "i4", "i8", "u1", "?"])))


def retype_declaration(rng, model):
    pick_declaration(rng, model).elem_type = rng.choice(TYPES)


def retype_all_inputs(rng, model):
    old, new = rng.choice(model.graph.input).type.tensor_type.elem_type, rng.choice(TYPES)
    for value in (*model.graph.input, *model.graph.output):
        if value.type.tensor_type.elem_type == old != 0:
            value.type.tensor_type.elem_type = new


def change_dimension(rng, model):
    dim = rng.choice(pick_declaration(rng, model).shape.dim)
    if rng.random() < 0.2:
        dim.dim_param = "n"
    else:
        dim.dim_value = rng.choice([-1, 0, 1, 1, 2, 3, 4, 5, 7, 8])


def open_first_axes(rng, model):
    """As exporters do that write a number for a size that varies."""
    size, graph = rng.choice([-1, -1, 0]), model.graph
    for value in (
        *graph.input,
        *rng.choice([[], graph.output, [*graph.output, *graph.value_info]]),
    ):
        for dim in value.type.tensor_type.shape.dim[:1]:
            dim.dim_value = size


def change_rank(rng, model):
    declared = pick_declaration(rng, model)
    how = rng.randrange(5)
    if how == 0:
        declared.ClearField("shape")
    elif how < 3:
        declared.shape.dim.add().dim_value = rng.choice([1, 2, 3])
    else:
        declared.shape.dim.remove(rng.choice(declared.shape.dim))


def declare_value(rng, model):
    graph = rng.choice(graphs(model))
    name = rng.choice(rng.choice(graph.node).output)
    shape = rng.choices([1, 2, 3, 4, "n"], k=rng.randrange(4))
    graph.value_info.append(helper.make_tensor_value_info(name, rng.choice(TYPES), shape))


def rewire_input(rng, model):
    node = pick_node(rng, model)
    node.input[rng.choice(range(len(node.input)))] = rng.choice([pick_name(rng, model)] * 4 + [""])


def swap_inputs(rng, model):
    inputs = pick_node(rng, model).input
    a, b = (rng.choice(range(len(inputs))) for _ in range(2))
    inputs[a], inputs[b] = inputs[b], inputs[a]


def add_operand(rng, model):
    node = pick_node(rng, model)
    if rng.random() < 0.7:
        node.input.append(rng.choice([*node.input[:2], "", pick_name(rng, model)]))
    else:
        node.output.append(rng.choice(["extra", ""]))


def drop_operand(rng, model):
    node = pick_node(rng, model)
    del rng.choice([node.input, node.input, node.output])[-1:]


def change_operator(rng, model):
    node = pick_node(rng, model)
    node.domain, node.op_type = rng.choice(OPERATORS)
    if rng.random() < 0.7:
        del node.attribute[:]


def insert_node(rng, model):
    body = rng.choice(bodies(model))
    index = rng.choice(range(len(body.node)))
    user = body.node[index]
    place, name = rng.choice(range(len(user.input))), f"inserted{rng.randrange(1000)}"
    op_type = rng.choice(["Cast", "Cast", "Identity", "Transpose", "Relu", "Flatten", "Shape"])
    settings = {"to": rng.choice(TYPES)} if op_type == "Cast" else {}
    node = helper.make_node(op_type, [user.input[place]], [name], **settings)
    user.input[place] = name
    body.node.insert(index, node)


def bypass_node(rng, model):
    body = rng.choice(bodies(model))
    node = rng.choice(body.node)
    old, new = node.output[0], node.input[0]
    body.node.remove(node)
    for user in nodes(model):
        user.input[:] = [new if name == old else name for name in user.input]


def repeat_or_move_node(rng, model):
    body = rng.choice(bodies(model))
    index = rng.choice(range(len(body.node)))
    node = onnx.NodeProto.FromString(body.node[index].SerializeToString())
    if rng.random() < 0.5:
        del body.node[index]
    body.node.insert(rng.randrange(len(body.node) + 1), node)


def change_opset(rng, model):
    entry = rng.choice(rng.choice([model, model, *model.functions]).opset_import)
    entry.version = rng.choice([rng.randrange(1, 27), entry.version + rng.choice([-2, -1, 1, 2])])


def change_ir_version(rng, model):
    model.ir_version = rng.randrange(2, 15)


def change_interface(rng, model):
    """Drop, repeat or add an input or an output of any graph."""
    graph = rng.choice(graphs(model))
    values = rng.choice([graph.input, graph.output])
    how = rng.randrange(3)
    if how == 0:
        values.remove(rng.choice(values))
    elif how == 1:
        values.append(rng.choice(values))
    else:
        graph.output.add().name = rng.choice(rng.choice(graph.node).output)


def move_into_function(rng, model):
    """The call passes some of the node's attributes."""
    node = pick_node(rng, model)
    if any(attribute.HasField("g") for attribute in node.attribute):
        raise IndexError
    inner = onnx.NodeProto.FromString(node.SerializeToString())
    passed = [attribute for attribute in inner.attribute if rng.random() < 0.5]
    for attribute in passed:
        attribute.CopyFrom(helper.make_attribute_ref(attribute.name, attribute.type))
        attribute.ref_attr_name = attribute.name
    inputs, outputs = list(dict.fromkeys(filter(None, node.input))), list(filter(None, node.output))
    name, names = f"F{len(model.functions)}", [attribute.name for attribute in passed]
    if not any(entry.domain == "own" for entry in model.opset_import):
        for holder in (model, *model.functions):
            holder.opset_import.append(helper.make_opsetid("own", 1))
    function = helper.make_function(
        "own", name, inputs, outputs, [inner], model.opset_import, names
    )
    call = helper.make_node(name, inputs, outputs, domain="own")
    call.attribute.extend(attribute for attribute in node.attribute if attribute.name in names)
    node.CopyFrom(call)
    model.functions.append(function)
    model.ir_version = max(model.ir_version, 8)


def move_into_branches(rng, model):
    node = rng.choice(model.graph.node)
    number, branches = rng.randrange(1000), {}
    for branch in ("then_branch", "else_branch"):
        inner = onnx.NodeProto.FromString(node.SerializeToString())
        inner.output[:] = [name and f"{branch}{number}_{name}" for name in node.output]
        outputs = [onnx.ValueInfoProto(name=name) for name in inner.output if name]
        branches[branch] = helper.make_graph([inner], branch, [], outputs)
    model.graph.input.append(helper.make_tensor_value_info(f"if{number}", TensorProto.BOOL, []))
    node.CopyFrom(helper.make_node("If", [f"if{number}"], filter(None, node.output), **branches))


MUTATIONS = [
    *[change_attribute, add_attribute] * 3,
    *[change_constant, reshape_constant, change_dimension, change_rank, change_opset] * 2,
    drop_attribute,
    open_first_axes,
    retype_constant,
    retype_declaration,
    retype_all_inputs,
    declare_value,
    rewire_input,
    swap_inputs,
    add_operand,
    drop_operand,
    change_operator,
    insert_node,
    bypass_node,
    repeat_or_move_node,
    change_ir_version,
    change_interface,
    move_into_function,
    move_into_branches,
]
