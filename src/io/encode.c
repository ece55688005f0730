// Models, functions, graphs, nodes and attributes. A part that is unchanged, and holds no graph or
// tensor, is copied. Any other is written from the overlay, followed by the rest of its fields.
#include "io/encode.h"

#include "io/attr_fields.h"
#include "ir/tensor_stream.h"

static void encode_graph(om_encoder *encoder, uint32_t number, const om_graph *graph);

static void put_unless_empty(om_writer *writer, uint32_t number, om_str text) {
    if (text.len)
        om_put_bytes(writer, number, text);
}

static bool attr_is_intact(const om_encoder *encoder, const om_attr *attr) {
    if (attr->edited || !attr->source.ptr)
        return false;
    if (attr->kind == OM_ATTR_TENSOR && attr->t)
        return !encoder->place && !attr->t->edited && attr->t->source.ptr &&
               (uintptr_t)attr->t->source.ptr - (uintptr_t)attr->source.ptr < attr->source.len;
    // Tensors, graphs and types keep their own record of edits.
    return !om_attr_holds_messages(attr->kind);
}

static void encode_attr_entry(om_encoder *encoder, const om_attr *attr, size_t i) {
    uint32_t number = om_attr_field(attr->kind);
    if (attr->kind == OM_ATTR_FLOATS)
        om_put_float(&encoder->writer, number, attr->floats[i]);
    else if (attr->kind == OM_ATTR_INTS)
        om_put_int(&encoder->writer, number, attr->ints[i]);
    else if (attr->kind == OM_ATTR_STRINGS)
        om_put_bytes(&encoder->writer, number, attr->strings[i]);
    else if (attr->kind == OM_ATTR_GRAPHS)
        encode_graph(encoder, number, attr->graphs[i]);
    else
        om_encode_tensor(encoder, number, attr->tensors[i], attr->tensors[i]->name);
}

static void encode_attr_value(om_encoder *encoder, const om_attr *attr) {
    om_writer *writer = &encoder->writer;
    uint32_t number = om_attr_field(attr->kind);
    switch (attr->kind) {
    case OM_ATTR_UNSET:
    case OM_ATTR_TYPES: // the overlay does not hold these, so they stay as they are
        break;
    case OM_ATTR_FLOAT:
        om_put_float(writer, number, attr->f);
        break;
    case OM_ATTR_INT:
        om_put_int(writer, number, attr->i);
        break;
    case OM_ATTR_STRING:
        om_put_bytes(writer, number, attr->s);
        break;
    case OM_ATTR_TENSOR:
    case OM_ATTR_SPARSE_TENSOR:
        if (attr->t)
            om_encode_tensor(encoder, number, attr->t, attr->t->name);
        break;
    case OM_ATTR_GRAPH:
        if (attr->g)
            encode_graph(encoder, number, attr->g);
        break;
    case OM_ATTR_TYPE: {
        om_str source = om_wire_message(writer->ctx, attr->source, number);
        if (attr->type && (attr->edited || attr->type->edited || !source.ptr))
            om_encode_type(encoder, number, attr->type, source);
        else if (attr->type)
            om_put_bytes(writer, number, source);
        break;
    }
    default:
        for (size_t i = 0; i < attr->count; i++)
            encode_attr_entry(encoder, attr, i);
    }
}

// What an edit replaces: the name, the type, the reference and every value field.
static om_tags edited_attr_tags(const om_attr *attr) {
    om_tags tags = {.varint =
                        OM_BIT(OM_PB_ATTR_KIND) | OM_BIT(OM_PB_ATTR_INT) | OM_BIT(OM_PB_ATTR_INTS),
                    .fixed32 = OM_BIT(OM_PB_ATTR_FLOAT) | OM_BIT(OM_PB_ATTR_FLOATS),
                    .bytes = OM_BIT(OM_PB_ATTR_NAME) | OM_BIT(OM_PB_ATTR_REF)};
    for (int kind = OM_ATTR_STRING; kind <= OM_ATTR_TYPES; kind++)
        if (kind != OM_ATTR_TYPES || attr->kind != OM_ATTR_TYPES)
            tags.bytes |= OM_BIT(om_attr_field((om_attr_kind)kind));
    return tags;
}

static void encode_attr(om_encoder *encoder, uint32_t number, const om_attr *attr) {
    om_writer *writer = &encoder->writer;
    if (attr_is_intact(encoder, attr)) {
        om_put_bytes(writer, number, attr->source);
        return;
    }
    om_mark mark = om_put_begin(writer, number);
    if (attr->edited || !attr->source.ptr) {
        om_put_bytes(writer, OM_PB_ATTR_NAME, attr->name);
        if (!attr->ref.len)
            encode_attr_value(encoder, attr);
        om_put_int(writer, OM_PB_ATTR_KIND, attr->kind);
        put_unless_empty(writer, OM_PB_ATTR_REF, attr->ref);
        om_put_others(writer, attr->source, edited_attr_tags(attr));
    } else {
        om_put_others(writer, attr->source, (om_tags){.bytes = OM_BIT(om_attr_field(attr->kind))});
        encode_attr_value(encoder, attr);
    }
    om_put_end(writer, mark);
}

static bool any_renamed(om_value *const *values, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (values[i] && values[i]->renamed)
            return true;
    return false;
}

static void put_operands(om_writer *writer, uint32_t number, om_value *const *values,
                         uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        om_put_bytes(writer, number, values[i] ? values[i]->name : (om_str){0});
}

static void encode_node(om_encoder *encoder, uint32_t number, const om_node *node) {
    om_writer *writer = &encoder->writer;
    bool edited = node->edited || !node->source.ptr ||
                  any_renamed(node->inputs, node->input_count) ||
                  any_renamed(node->outputs, node->output_count);
    bool intact = !edited;
    for (uint32_t i = 0; intact && i < node->attr_count; i++)
        intact = attr_is_intact(encoder, &node->attrs[i]);
    if (encoder->model->file)
        om_file_pass_weights(encoder->model->file, &encoder->weights, node->source.len);
    if (intact) {
        om_put_bytes(writer, number, node->source);
        return;
    }
    om_mark mark = om_put_begin(writer, number);
    om_tags replaced = {.bytes = OM_BIT(OM_PB_NODE_ATTR)};
    if (edited) {
        put_operands(writer, OM_PB_NODE_INPUT, node->inputs, node->input_count);
        put_operands(writer, OM_PB_NODE_OUTPUT, node->outputs, node->output_count);
        put_unless_empty(writer, OM_PB_NODE_NAME, node->name);
        om_put_bytes(writer, OM_PB_NODE_OP_TYPE, node->op_type);
        if (node->domain.ptr)
            om_put_bytes(writer, OM_PB_NODE_DOMAIN, node->domain);
        replaced.bytes |= OM_BIT(OM_PB_NODE_INPUT) | OM_BIT(OM_PB_NODE_OUTPUT) |
                          OM_BIT(OM_PB_NODE_NAME) | OM_BIT(OM_PB_NODE_OP_TYPE) |
                          OM_BIT(OM_PB_NODE_DOMAIN);
        if (node->callee) {
            put_unless_empty(writer, OM_PB_NODE_OVERLOAD, node->callee->overload);
            replaced.bytes |= OM_BIT(OM_PB_NODE_OVERLOAD);
        }
    }
    om_put_others(writer, node->source, replaced);
    for (uint32_t i = 0; i < node->attr_count; i++)
        encode_attr(encoder, OM_PB_NODE_ATTR, &node->attrs[i]);
    om_put_end(writer, mark);
}

static void encode_decls(om_encoder *encoder, uint32_t number, om_decls decls) {
    for (size_t i = 0; i < decls.count; i++)
        om_encode_decl(encoder, number, decls.items[i]);
}

// As om_put_others, for a message whose left-out fields may be weights.
static void put_others_among_weights(om_encoder *encoder, om_str message, om_tags except) {
    om_reader reader = om_reader_of(message);
    const char *start = reader.at;
    for (om_field field; om_wire_next(&reader, &field); start = reader.at) {
        if (!om_tags_have(except, field.tag))
            om_put_raw(&encoder->writer, (om_str){start, (size_t)(reader.at - start)});
        if (encoder->model->file)
            om_file_pass_weights(encoder->model->file, &encoder->weights, field.bytes.len);
    }
}

static void encode_graph(om_encoder *encoder, uint32_t number, const om_graph *graph) {
    om_writer *writer = &encoder->writer;
    om_mark mark = om_put_begin(writer, number);
    for (const om_node *node = graph->first; node; node = node->next)
        encode_node(encoder, OM_PB_GRAPH_NODE, node);
    if (graph->name.ptr)
        om_put_bytes(writer, OM_PB_GRAPH_NAME, graph->name);
    for (size_t i = 0; i < graph->initializers.count; i++) {
        const om_value *value = graph->initializers.items[i];
        if (value->initializer)
            om_encode_tensor(encoder,
                             value->initializer->sparse ? OM_PB_GRAPH_SPARSE_INITIALIZER
                                                        : OM_PB_GRAPH_INITIALIZER,
                             value->initializer, value->name);
    }
    encode_decls(encoder, OM_PB_GRAPH_INPUT, graph->inputs);
    encode_decls(encoder, OM_PB_GRAPH_OUTPUT, graph->outputs);
    encode_decls(encoder, OM_PB_GRAPH_VALUE_INFO, graph->value_infos);
    om_tags replaced = {.bytes = OM_BIT(OM_PB_GRAPH_NODE) | OM_BIT(OM_PB_GRAPH_NAME) |
                                 OM_BIT(OM_PB_GRAPH_INITIALIZER) | OM_BIT(OM_PB_GRAPH_INPUT) |
                                 OM_BIT(OM_PB_GRAPH_OUTPUT) | OM_BIT(OM_PB_GRAPH_VALUE_INFO) |
                                 OM_BIT(OM_PB_GRAPH_SPARSE_INITIALIZER)};
    // The main graph may come in several fields, and its `source` is only the last of them.
    om_reader model =
        om_reader_of(graph == encoder->model->graph ? encoder->model->source : (om_str){0});
    for (om_field field; om_wire_next(&model, &field);)
        if (field.tag == OM_TAG(OM_PB_MODEL_GRAPH, OM_WIRE_BYTES) &&
            field.bytes.ptr != graph->source.ptr)
            put_others_among_weights(encoder, field.bytes, replaced);
    put_others_among_weights(encoder, graph->source, replaced);
    om_put_end(writer, mark);
}

static void encode_imports(om_writer *writer, uint32_t number, om_imports imports, om_str holder) {
    om_map sources = {0};
    om_reader reader = om_reader_of(holder);
    for (om_field field; om_wire_next(&reader, &field);) {
        if (field.tag != OM_TAG(number, OM_WIRE_BYTES))
            continue;
        om_str domain = om_wire_string(field.bytes, OM_PB_IMPORT_DOMAIN);
        *om_map_slot(writer->ctx, &sources, domain.ptr ? domain : om_str_of("")) =
            om_copy(writer->ctx, &field.bytes, 1, sizeof field.bytes);
    }
    for (size_t i = 0; i < imports.count; i++) {
        om_import import = imports.items[i];
        om_mark mark = om_put_begin(writer, number);
        if (import.domain.ptr)
            om_put_bytes(writer, OM_PB_IMPORT_DOMAIN, import.domain);
        om_put_int(writer, OM_PB_IMPORT_VERSION, import.version);
        const om_str *source =
            om_map_get(&sources, import.domain.ptr ? import.domain : om_str_of(""));
        if (source)
            om_put_others(writer, *source,
                          (om_tags){.varint = OM_BIT(OM_PB_IMPORT_VERSION),
                                    .bytes = OM_BIT(OM_PB_IMPORT_DOMAIN)});
        om_put_end(writer, mark);
    }
}

static void put_parameters(om_writer *writer, uint32_t number, om_decls decls) {
    for (size_t i = 0; i < decls.count; i++)
        om_put_bytes(writer, number,
                     decls.items[i]->value ? decls.items[i]->value->name : decls.items[i]->name);
}

static void encode_function(om_encoder *encoder, const om_function *function) {
    om_writer *writer = &encoder->writer;
    om_mark mark = om_put_begin(writer, OM_PB_MODEL_FUNCTION);
    om_put_bytes(writer, OM_PB_FUNCTION_NAME, function->name);
    put_parameters(writer, OM_PB_FUNCTION_INPUT, function->body->inputs);
    put_parameters(writer, OM_PB_FUNCTION_OUTPUT, function->body->outputs);
    for (size_t i = 0; i < function->attr_names.count; i++)
        om_put_bytes(writer, OM_PB_FUNCTION_ATTR_NAME, function->attr_names.items[i]);
    for (const om_node *node = function->body->first; node; node = node->next)
        encode_node(encoder, OM_PB_FUNCTION_NODE, node);
    encode_imports(writer, OM_PB_FUNCTION_IMPORT, function->imports, function->source);
    if (function->domain.ptr)
        om_put_bytes(writer, OM_PB_FUNCTION_DOMAIN, function->domain);
    for (size_t i = 0; i < function->attr_defaults.count; i++)
        encode_attr(encoder, OM_PB_FUNCTION_ATTR_DEFAULT, &function->attr_defaults.items[i]);
    encode_decls(encoder, OM_PB_FUNCTION_VALUE_INFO, function->body->value_infos);
    if (function->overload.ptr)
        om_put_bytes(writer, OM_PB_FUNCTION_OVERLOAD, function->overload);
    om_tags replaced = {.bytes = OM_BIT(OM_PB_FUNCTION_NAME) | OM_BIT(OM_PB_FUNCTION_INPUT) |
                                 OM_BIT(OM_PB_FUNCTION_OUTPUT) | OM_BIT(OM_PB_FUNCTION_ATTR_NAME) |
                                 OM_BIT(OM_PB_FUNCTION_NODE) | OM_BIT(OM_PB_FUNCTION_IMPORT) |
                                 OM_BIT(OM_PB_FUNCTION_DOMAIN) | OM_BIT(OM_PB_FUNCTION_OVERLOAD) |
                                 OM_BIT(OM_PB_FUNCTION_ATTR_DEFAULT) |
                                 OM_BIT(OM_PB_FUNCTION_VALUE_INFO)};
    put_others_among_weights(encoder, function->source, replaced);
    om_put_end(writer, mark);
}

static void encode_metadata(om_writer *writer, const om_model *model) {
    om_metadata metadata = om_model_metadata(writer->ctx, model);
    for (size_t i = 0; i < metadata.count; i++)
        if (!metadata.items[i].superseded || !model->unique_metadata)
            om_put_bytes(writer, OM_PB_MODEL_METADATA, metadata.items[i].source);
}

static void append(void *user, om_str part) {
    char **next = user;
    memcpy(*next, part.ptr, part.len);
    *next += part.len;
}

static void fill_tensor(om_ctx *ctx, const void *tensor, char *to) {
    om_tensor_reader reader = {.ctx = om_ctx_child(ctx)};
    om_tensor_stream(&reader, tensor, append, (void *)&to);
    om_ctx_free(reader.ctx);
}

om_writer om_encode_model(om_ctx *ctx, const om_model *model, om_placer *place, void *user) {
    om_encoder encoder = {
        {.ctx = ctx, .origin = model->source, .fill = fill_tensor}, model, place, user, 0};
    om_writer *writer = &encoder.writer;
    if (model->ir_version)
        om_put_int(writer, OM_PB_MODEL_IR_VERSION, model->ir_version);
    if (model->producer.ptr)
        om_put_bytes(writer, OM_PB_MODEL_PRODUCER, model->producer);
    if (model->producer_version.ptr)
        om_put_bytes(writer, OM_PB_MODEL_PRODUCER_VERSION, model->producer_version);
    encode_graph(&encoder, OM_PB_MODEL_GRAPH, model->graph);
    encode_imports(writer, OM_PB_MODEL_IMPORT, model->imports, model->source);
    encode_metadata(writer, model);
    for (size_t i = 0; i < model->functions.count; i++)
        encode_function(&encoder, model->functions.items[i]);
    om_put_others(writer, model->source,
                  (om_tags){.varint = OM_BIT(OM_PB_MODEL_IR_VERSION),
                            .bytes = OM_BIT(OM_PB_MODEL_PRODUCER) |
                                     OM_BIT(OM_PB_MODEL_PRODUCER_VERSION) |
                                     OM_BIT(OM_PB_MODEL_GRAPH) | OM_BIT(OM_PB_MODEL_IMPORT) |
                                     OM_BIT(OM_PB_MODEL_METADATA) | OM_BIT(OM_PB_MODEL_FUNCTION)});
    return encoder.writer;
}
