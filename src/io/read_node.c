// Nodes and their attributes.
#include "base/limits.h"
#include "io/attr_fields.h"
#include "io/reader.h"
#include "ir/edit.h"

// Per kind of value: how many the attribute holds, and the last field that held one.
typedef struct attr_values {
    size_t counts[OM_ATTR_TYPES + 1];
    om_field last[OM_ATTR_TYPES + 1];
} attr_values;

static void survey_attr(om_reading *reading, om_attr *attr, attr_values *values) {
    om_reader reader = om_reader_of(attr->source);
    for (om_field field; om_wire_next(&reader, &field);) {
        om_attr_kind kind = om_attr_kind_of_tag(field.tag);
        if (kind != OM_ATTR_UNSET) {
            int64_t count = 1;
            if (kind == OM_ATTR_INTS || kind == OM_ATTR_FLOATS)
                count = om_wire_count(field.bytes,
                                      kind == OM_ATTR_INTS ? OM_WIRE_VARINT : OM_WIRE_FIXED32);
            if (count < 0)
                om_read_damaged(reading, "a list of numbers", om_reader_of(field.bytes));
            if (om_attr_holds_messages(kind))
                om_read_part(reading, field.bytes);
            if (count == 0)
                continue;
            values->counts[kind] += (size_t)count;
            values->last[kind] = field;
            attr->present |= (uint16_t)(1U << kind);
        } else if (field.tag == OM_TAG(OM_PB_ATTR_NAME, OM_WIRE_BYTES)) {
            attr->name = field.bytes;
        } else if (field.tag == OM_TAG(OM_PB_ATTR_REF, OM_WIRE_BYTES)) {
            attr->ref = field.bytes;
        } else if (field.tag == OM_TAG(OM_PB_ATTR_KIND, OM_WIRE_VARINT) &&
                   (uint32_t)field.value <= OM_ATTR_TYPES) {
            attr->stated = (uint8_t)field.value;
        }
    }
    om_read_end(reading, "an attribute", reader);
}

static void read_numbers(om_reading *reading, om_attr *attr) {
    bool floats = attr->kind == OM_ATTR_FLOATS;
    void *items = om_alloc(reading->ctx, attr->count, floats ? sizeof(float) : sizeof(int64_t));
    om_scalars scalars = om_scalars_of(attr->source, om_attr_field(attr->kind),
                                       floats ? OM_WIRE_FIXED32 : OM_WIRE_VARINT);
    uint64_t bits;
    for (size_t i = 0; i < attr->count && om_scalars_next(&scalars, &bits); i++) {
        if (floats)
            ((float *)items)[i] = om_wire_float(bits);
        else
            ((int64_t *)items)[i] = (int64_t)bits;
    }
    if (floats)
        attr->floats = items;
    else
        attr->ints = items;
}

static void read_list(om_reading *reading, om_attr *attr, om_node *owner, om_function *function) {
    om_str *strings = NULL;
    if (attr->kind == OM_ATTR_STRINGS)
        attr->strings = strings = OM_ARRAY(reading->ctx, om_str, attr->count);
    else if (attr->kind == OM_ATTR_GRAPHS)
        attr->graphs = OM_ARRAY(reading->ctx, om_graph *, attr->count);
    else if (attr->kind != OM_ATTR_TYPES)
        attr->tensors = OM_ARRAY(reading->ctx, om_tensor *, attr->count);
    om_reader reader = om_reader_of(attr->source);
    size_t index = 0;
    for (om_field field; om_wire_next(&reader, &field);) {
        if (om_attr_kind_of_tag(field.tag) != attr->kind)
            continue;
        if (strings)
            strings[index++] = field.bytes;
        else if (attr->kind == OM_ATTR_GRAPHS)
            attr->graphs[index++] = om_read_graph(reading, field.bytes, owner, function);
        else if (attr->kind == OM_ATTR_TYPES)
            om_read_type(reading, &(om_decl){0}, field.bytes);
        else
            attr->tensors[index++] =
                om_read_tensor(reading, field.bytes, attr->kind == OM_ATTR_SPARSE_TENSORS);
    }
}

static void read_message(om_reading *reading, om_attr *attr, om_str source, om_node *owner,
                         om_function *function) {
    if (attr->kind == OM_ATTR_GRAPH) {
        attr->g = om_read_graph(reading, source, owner, function);
    } else if (attr->kind == OM_ATTR_TYPE) {
        attr->type = OM_NEW(reading->ctx, om_decl);
        om_read_type(reading, attr->type, source);
    } else {
        attr->t = om_read_tensor(reading, source, attr->kind == OM_ATTR_SPARSE_TENSOR);
    }
}

// Values of other kinds than the one that counts stay out of the overlay, but must be well-formed.
static void check_other_values(om_reading *reading, const om_attr *attr) {
    om_reader reader = om_reader_of(attr->source);
    for (om_field field; om_wire_next(&reader, &field);) {
        om_attr_kind kind = om_attr_kind_of_tag(field.tag);
        if (kind != attr->kind && om_attr_holds_messages(kind))
            om_read_opaque(reading, "an attribute", field.bytes);
    }
}

void om_read_attr(om_reading *reading, om_attr *attr, om_str source, om_node *owner,
                  om_function *function) {
    attr_values values; // `last` is read only where `counts` is not 0
    memset(values.counts, 0, sizeof values.counts);
    om_read_part(reading, source);
    attr->source = source;
    survey_attr(reading, attr, &values);
    attr->kind = attr->stated;
    if (!attr->present)
        return;
    if (!(attr->present >> attr->stated & 1))
        attr->kind = (uint8_t)om_lowest_bit(attr->present);
    if (attr->present != 1U << attr->kind)
        check_other_values(reading, attr);
    const om_field *last = &values.last[attr->kind];
    size_t count = values.counts[attr->kind];
    switch (attr->kind) {
    case OM_ATTR_FLOAT:
        attr->f = om_wire_float(last->value);
        break;
    case OM_ATTR_INT:
        attr->i = (int64_t)last->value;
        break;
    case OM_ATTR_STRING:
        attr->s = last->bytes;
        break;
    case OM_ATTR_TENSOR:
    case OM_ATTR_SPARSE_TENSOR:
    case OM_ATTR_GRAPH:
    case OM_ATTR_TYPE:
        source = count == 1 ? last->bytes : om_wire_message(reading->ctx, source, last->tag >> 3);
        read_message(reading, attr, source, owner, function);
        break;
    case OM_ATTR_FLOATS:
    case OM_ATTR_INTS:
        attr->count = count;
        read_numbers(reading, attr);
        break;
    default:
        attr->count = count;
        read_list(reading, attr, owner, function);
    }
    if (owner && (attr->kind == OM_ATTR_GRAPH || attr->kind == OM_ATTR_GRAPHS))
        owner->has_graphs = true;
}

// Reads the singular fields, and makes room for the repeated ones.
static om_str *survey_node(om_reading *reading, om_node *node) {
    size_t inputs = 0, outputs = 0, attrs = 0;
    om_reader reader = om_reader_of(node->source);
    for (om_field field; om_wire_next(&reader, &field);) {
        switch (field.tag) {
        case OM_TAG(OM_PB_NODE_INPUT, OM_WIRE_BYTES):
            inputs++;
            break;
        case OM_TAG(OM_PB_NODE_OUTPUT, OM_WIRE_BYTES):
            outputs++;
            break;
        case OM_TAG(OM_PB_NODE_ATTR, OM_WIRE_BYTES):
            attrs++;
            break;
        case OM_TAG(OM_PB_NODE_NAME, OM_WIRE_BYTES):
            node->name = field.bytes;
            break;
        case OM_TAG(OM_PB_NODE_OP_TYPE, OM_WIRE_BYTES):
            node->op_type = field.bytes;
            break;
        case OM_TAG(OM_PB_NODE_DOMAIN, OM_WIRE_BYTES):
            node->domain = field.bytes;
            break;
        case OM_TAG(OM_PB_NODE_METADATA, OM_WIRE_BYTES):
        case OM_TAG(OM_PB_NODE_CONFIGURATION, OM_WIRE_BYTES):
            om_read_opaque(reading, "a node's metadata", field.bytes);
            break;
        }
    }
    om_read_end(reading, "a node", reader);
    if (inputs + outputs > OM_MAX_OPERANDS)
        om_read_past_limit(reading, "a node has too many inputs and outputs", OM_MAX_OPERANDS);
    if (attrs > OM_MAX_ATTRIBUTES)
        om_read_past_limit(reading, "a node has too many attributes", OM_MAX_ATTRIBUTES);
    if (attrs)
        node->attrs = OM_ARRAY(reading->ctx, om_attr, attrs);
    // A node without outputs, such as a bare LSTM, still has a first one to look at: NULL.
    node->inputs = OM_ARRAY(reading->ctx, om_value *, inputs + (outputs ? outputs : 1));
    node->outputs = node->inputs + inputs;
    node->input_count = (uint32_t)inputs;
    node->output_count = (uint32_t)outputs;
    return OM_ARRAY(reading->ctx, om_str, inputs + outputs);
}

void om_read_node(om_reading *reading, om_str source, om_graph *graph) {
    om_node *node = om_node_new(graph);
    node->source = source;
    om_node_link(node, graph, NULL);
    om_str *input = survey_node(reading, node), *output = input + node->input_count;
    node->names = input;
    om_reserve_name(reading->model, node->name);
    size_t left = (size_t)node->input_count + node->output_count;
    om_reader reader = om_reader_of(source);
    for (om_field field; (left || node->attrs) && om_wire_next(&reader, &field);) {
        if (field.tag == OM_TAG(OM_PB_NODE_INPUT, OM_WIRE_BYTES)) {
            *input++ = field.bytes;
            left--;
        } else if (field.tag == OM_TAG(OM_PB_NODE_OUTPUT, OM_WIRE_BYTES)) {
            *output++ = field.bytes;
            left--;
            om_reserve_name(reading->model, field.bytes);
        } else if (field.tag == OM_TAG(OM_PB_NODE_ATTR, OM_WIRE_BYTES)) {
            om_read_attr(reading, &node->attrs[node->attr_count++], field.bytes, node,
                         graph->function);
        }
    }
}

om_str om_node_doc(const om_node *node) {
    return om_wire_string(node->source, OM_PB_NODE_DOC);
}

om_str om_node_overload(const om_node *node) {
    return om_wire_string(node->source, OM_PB_NODE_OVERLOAD);
}

om_str om_node_metadata(const om_node *node, const char *key) {
    om_reader reader = om_reader_of(node->source);
    for (om_field field; om_wire_next(&reader, &field);)
        if (field.tag == OM_TAG(OM_PB_NODE_METADATA, OM_WIRE_BYTES) &&
            om_str_is(om_wire_string(field.bytes, OM_PB_ENTRY_KEY), key))
            return om_wire_string(field.bytes, OM_PB_ENTRY_VALUE);
    return (om_str){0};
}
