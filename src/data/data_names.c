// Decides which input or output each array of an .npz file or .npy folder stands for.
#include "data/data.h"

#include "data/convert.h"

#include <ctype.h>

// The inputs or the outputs, with the values found for them so far.
typedef struct side {
    om_ports ports;
    const om_datum **values;
} side;

size_t om_data_number(om_str name, const char *prefix, const char *suffix) {
    size_t from = strlen(prefix), to = name.len - strlen(suffix), number = 0;
    if (!om_str_starts(name, prefix) || !om_str_ends(name, suffix) || to <= from || to - from > 9)
        return SIZE_MAX;
    for (size_t i = from; i < to; i++) {
        if (!isdigit((unsigned char)name.ptr[i]))
            return SIZE_MAX;
        number = number * 10 + (size_t)(name.ptr[i] - '0');
    }
    return number;
}

size_t om_data_port_at(om_ports ports, size_t position) {
    for (size_t i = 0; i < ports.count; i++)
        if (!ports.items[i].has_default && position-- == 0)
            return i;
    return SIZE_MAX;
}

// A file cannot be called "/encoder/out:0.npy", so "_" may stand for any punctuation.
static bool spells(om_str key, om_str name) {
    for (size_t i = 0; i < key.len && key.len == name.len; i++)
        if (key.ptr[i] != name.ptr[i] && (key.ptr[i] != '_' || isalnum((unsigned char)name.ptr[i])))
            return false;
    return key.len == name.len;
}

// numpy.savez stacks a list of arrays of one shape.
static const om_datum *unstack(om_ctx *ctx, const om_datum *array) {
    enum { MOST_EMPTY_ITEMS = 1 << 16 };
    if (!array->rank || !om_datum_width(array) ||
        (!array->count && array->dims[0] > MOST_EMPTY_ITEMS))
        return array;
    om_datum *sequence = om_datum_container(ctx, OM_DATUM_SEQUENCE, (size_t)array->dims[0]);
    for (size_t i = 0; i < sequence->count; i++) {
        om_datum *item = om_datum_tensor(ctx, array->elem, array->rank - 1, array->dims + 1);
        if (array->elem == OM_STRING)
            item->strings = array->strings + i * item->count;
        else
            item->bytes = array->bytes + i * om_datum_size(item);
        sequence->items[i] = item;
    }
    return sequence;
}

static void give(om_ctx *ctx, side to, size_t index, const om_datum *array) {
    om_type type = om_port_content(&to.ports.items[index]);
    array = om_datum_of_opaque(ctx, array, om_type_elem(type));
    to.values[index] = om_type_wrapper(type) == OM_WRAP_SEQUENCE ? unstack(ctx, array) : array;
}

// Takes NAME.0, NAME.1 and so on out of `unused`, as a sequence; or NAME.none. NULL if neither.
static const om_datum *take_parts(om_ctx *ctx, const om_port *port, om_map *unused) {
    OM_VEC(const om_datum *) items = {0};
    for (bool more = om_type_wrapper(om_port_content(port)) == OM_WRAP_SEQUENCE; more;) {
        om_str key = om_str_of(om_format(ctx, "%.*s.%zu", OM_S(port->name), items.count));
        const om_named_datum *part = om_map_get(unused, key);
        more = part != NULL;
        if (more) {
            OM_PUSH(ctx, items, part->datum);
            *om_map_slot(ctx, unused, key) = NULL;
        }
    }
    if (items.count) {
        om_datum *sequence = om_datum_container(ctx, OM_DATUM_SEQUENCE, 0);
        sequence->items = items.items;
        sequence->count = items.count;
        return sequence;
    }
    om_str key = om_str_of(om_format(ctx, "%.*s.none", OM_S(port->name)));
    if (!om_map_get(unused, key))
        return NULL;
    *om_map_slot(ctx, unused, key) = NULL;
    return om_datum_container(ctx, OM_DATUM_NONE, 0);
}

static bool give_by_name(om_ctx *ctx, side to, om_named_datum array,
                         bool (*fits)(om_str key, om_str name)) {
    for (size_t i = 0; i < to.ports.count; i++) {
        if (!to.values[i] && fits(array.name, to.ports.items[i].name)) {
            give(ctx, to, i, array.datum);
            return true;
        }
    }
    return false;
}

static bool give_by_number(om_ctx *ctx, side to, om_named_datum array, const char *prefix) {
    size_t index = om_data_port_at(to.ports, om_data_number(array.name, prefix, ""));
    if (index == SIZE_MAX || to.values[index])
        return false;
    give(ctx, to, index, array.datum);
    return true;
}

static bool give_to_first_open(om_ctx *ctx, side to, const om_datum *array) {
    for (size_t i = 0; i < to.ports.count; i++) {
        if (!to.values[i] && !to.ports.items[i].has_default) {
            give(ctx, to, i, array);
            return true;
        }
    }
    return false;
}

// A model's nodes have `names` until those are resolved, and operands from then on.
static om_str find_result(const om_graph *graph, om_str key, bool (*fits)(om_str, om_str)) {
    OM_EACH_NODE (node, graph) {
        for (uint32_t i = 0; i < node->output_count; i++) {
            om_str name = node->outputs[i]               ? node->outputs[i]->name
                          : node->names && !node->edited ? node->names[node->input_count + i]
                                                         : (om_str){0};
            if (name.len && fits(key, name))
                return name;
        }
        om_str name = {0};
        for (size_t i = 0; !name.len && om_node_graph(node, i); i++)
            name = find_result(om_node_graph(node, i), key, fits);
        if (name.len)
            return name;
    }
    return (om_str){0};
}

bool om_data_assign_inner(om_ctx *ctx, om_named_datum array, const om_model *model,
                          om_data_set *set) {
    om_str name = find_result(model->graph, array.name, om_str_eq);
    if (!name.len)
        name = find_result(model->graph, array.name, spells);
    if (name.len)
        OM_PUSH(ctx, set->inner, ((om_named_datum){om_str_of(om_cstr(ctx, name)), array.datum}));
    return name.len > 0;
}

void om_data_assign(om_ctx *ctx, om_named_data arrays, const om_model *model,
                    const om_interface *interface, om_data_set *set) {
    side inputs = {interface->inputs, set->inputs}, outputs = {interface->outputs, set->expected};
    om_map unused = {0};
    for (size_t i = 0; i < arrays.count; i++) {
        // One name can be an input and an output.
        bool is_input = give_by_name(ctx, inputs, arrays.items[i], om_str_eq);
        if (!give_by_name(ctx, outputs, arrays.items[i], om_str_eq) && !is_input)
            *om_map_slot(ctx, &unused, arrays.items[i].name) = &arrays.items[i];
    }
    const side both[] = {inputs, outputs};
    for (const side *to = both; to < both + OM_COUNT(both); to++)
        for (size_t i = 0; i < to->ports.count; i++)
            if (!to->values[i])
                to->values[i] = take_parts(ctx, &to->ports.items[i], &unused);

    const om_datum **positional = OM_ARRAY(ctx, const om_datum *, arrays.count);
    for (size_t i = 0; i < arrays.count; i++) {
        om_named_datum array = arrays.items[i];
        size_t position = om_data_number(array.name, "arr_", "");
        if (!om_map_get(&unused, array.name))
            continue;
        if (position < arrays.count)
            positional[position] = array.datum;
        else if (!give_by_name(ctx, inputs, array, spells) &&
                 !give_by_name(ctx, outputs, array, spells) &&
                 !give_by_number(ctx, inputs, array, "input_") &&
                 !give_by_number(ctx, outputs, array, "output_") &&
                 !om_data_assign_inner(ctx, array, model, set))
            om_fail(ctx, OM_ERROR_USAGE,
                    "'%.*s' is neither an input nor an output, nor a value in the model; %s",
                    OM_S(array.name), om_interface_describe(ctx, interface));
    }
    for (size_t i = 0; i < arrays.count; i++)
        if (positional[i] && !give_to_first_open(ctx, inputs, positional[i]) &&
            !give_to_first_open(ctx, outputs, positional[i]))
            om_fail(ctx, OM_ERROR_USAGE, "'arr_%zu' is one array too many; %s", i,
                    om_interface_describe(ctx, interface));
}
