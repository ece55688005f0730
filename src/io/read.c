// Files, models, graphs and functions.
#include "base/limits.h"
#include "base/path.h"
#include "io/identify.h"
#include "io/reader.h"
#include "ir/edit.h"

enum {
    SMALLEST_WEIGHT = 1024,
    RELEASE_STEP = 16 << 20,
    SMALLEST_NODE = 8, // with its header, an output and an operator
};

om_file *om_file_open(om_ctx *ctx, const char *path) {
    om_file *file = OM_NEW(ctx, om_file);
    file->path = om_cstr(ctx, om_str_of(path));
    file->content = om_os_read(ctx, path);
    file->bytes = file->content.bytes;
    if (!file->content.streamed)
        file->folder = om_path_folder(ctx, path);
    return file;
}

om_file *om_file_of_bytes(om_ctx *ctx, om_str bytes) {
    om_file *file = OM_NEW(ctx, om_file);
    file->bytes = file->content.bytes = bytes;
    return file;
}

_Noreturn void om_read_past_limit(om_reading *reading, const char *what, int limit) {
    om_fail(reading->ctx, OM_ERROR_LIMIT, "cannot use %s: %s (the limit is %d)",
            om_file_label(reading->file), what, limit);
}

_Noreturn void om_read_damaged(om_reading *reading, const char *part, om_reader at) {
    om_field field;
    om_reader again = at;
    if (om_wire_field(&again, &field) == OM_WIRE_DEEP)
        om_read_past_limit(reading, "unknown fields are nested too deeply", OM_MAX_NESTING);
    om_file_refuse(reading->ctx, reading->file, part, at.at);
}

void om_read_part(om_reading *reading, om_str source) {
    // Each costs a hundred times its size in memory, and is a fault of its own.
    if (source.len < SMALLEST_NODE / 2 && ++reading->empty_parts > OM_MAX_EMPTY_PARTS)
        om_read_past_limit(reading, "it has too many empty nodes or other parts",
                           OM_MAX_EMPTY_PARTS);
}

void om_read_opaque(om_reading *reading, const char *part, om_str source) {
    om_reader reader = om_reader_of(source);
    for (om_field field; om_wire_next(&reader, &field);) {
    }
    om_read_end(reading, part, reader);
}

static om_str own(om_reading *reading, om_str bytes) {
    return (om_str){om_copy(reading->ctx, bytes.ptr, bytes.len, 1), bytes.len};
}

om_tensor *om_read_tensor(om_reading *reading, om_str source, bool sparse) {
    om_tensor *tensor = sparse ? om_tensor_parse_sparse(reading->ctx, source)
                               : om_tensor_parse(reading->ctx, source);
    if (!tensor)
        om_read_damaged(reading, "a tensor", om_reader_of(source));
    if (source.len >= SMALLEST_WEIGHT) {
        // A look at the name would bring the weights around it back into memory.
        tensor->name = own(reading, tensor->name);
        om_file_pass_weights(reading->file, &reading->weights, source.len);
    }
    return tensor;
}

void om_file_pass_weights(const om_file *file, size_t *passed, size_t size) {
    *passed += size < SMALLEST_WEIGHT ? 0 : size;
    if (*passed < RELEASE_STEP)
        return;
    om_os_release(&file->content);
    *passed = 0;
}

static om_graph *new_graph(om_reading *reading, om_node *owner, om_function *function) {
    om_graph *graph = OM_NEW(reading->ctx, om_graph);
    graph->model = reading->model;
    graph->owner = owner;
    graph->function = function;
    return graph;
}

static void add_node(om_reading *reading, om_str source, om_graph *graph) {
    om_read_part(reading, source);
    if (reading->model->node_count == OM_MAX_NODES)
        om_read_past_limit(reading, "it has too many nodes", OM_MAX_NODES);
    om_read_node(reading, source, graph);
}

static void add_decl(om_reading *reading, om_str source, om_decls *decls) {
    om_read_part(reading, source);
    OM_PUSH(reading->ctx, *decls, om_read_decl(reading, source));
}

static void add_initializer(om_reading *reading, om_str source, om_graph *graph, bool sparse) {
    om_read_part(reading, source);
    om_tensor *tensor = om_read_tensor(reading, source, sparse);
    om_value *value = om_value_new(graph, tensor->name, OM_VALUE_INITIALIZER);
    value->initializer = tensor;
    om_reserve_name(reading->model, value->name);
    OM_PUSH(reading->ctx, graph->initializers, value);
}

static void read_into_graph(om_reading *reading, om_graph *graph, om_str source) {
    if (++reading->depth > OM_MAX_NESTING)
        om_read_past_limit(reading, "its graphs are nested too deeply", OM_MAX_NESTING);
    graph->source = source;
    om_reader reader = om_reader_of(source);
    for (om_field field; om_wire_next(&reader, &field);) {
        switch (field.tag) {
        case OM_TAG(OM_PB_GRAPH_NODE, OM_WIRE_BYTES):
            add_node(reading, field.bytes, graph);
            break;
        case OM_TAG(OM_PB_GRAPH_NAME, OM_WIRE_BYTES):
            graph->name = field.bytes;
            break;
        case OM_TAG(OM_PB_GRAPH_INITIALIZER, OM_WIRE_BYTES):
            add_initializer(reading, field.bytes, graph, false);
            break;
        case OM_TAG(OM_PB_GRAPH_SPARSE_INITIALIZER, OM_WIRE_BYTES):
            add_initializer(reading, field.bytes, graph, true);
            break;
        case OM_TAG(OM_PB_GRAPH_INPUT, OM_WIRE_BYTES):
            add_decl(reading, field.bytes, &graph->inputs);
            break;
        case OM_TAG(OM_PB_GRAPH_OUTPUT, OM_WIRE_BYTES):
            add_decl(reading, field.bytes, &graph->outputs);
            break;
        case OM_TAG(OM_PB_GRAPH_VALUE_INFO, OM_WIRE_BYTES):
            add_decl(reading, field.bytes, &graph->value_infos);
            break;
        case OM_TAG(OM_PB_GRAPH_QUANTIZATION, OM_WIRE_BYTES):
        case OM_TAG(OM_PB_GRAPH_METADATA, OM_WIRE_BYTES):
            om_read_opaque(reading, "a graph's metadata", field.bytes);
            break;
        }
    }
    om_read_end(reading, "a graph", reader);
    reading->depth--;
}

om_graph *om_read_graph(om_reading *reading, om_str source, om_node *owner, om_function *function) {
    om_graph *graph = new_graph(reading, owner, function);
    read_into_graph(reading, graph, source);
    return graph;
}

static void add_import(om_reading *reading, om_str source, om_imports *imports) {
    if (imports->count == OM_MAX_IMPORTS)
        om_read_past_limit(reading, "it imports too many operator sets", OM_MAX_IMPORTS);
    om_import import = {0};
    om_reader reader = om_reader_of(source);
    for (om_field field; om_wire_next(&reader, &field);) {
        if (field.tag == OM_TAG(OM_PB_IMPORT_DOMAIN, OM_WIRE_BYTES))
            import.domain = field.bytes;
        else if (field.tag == OM_TAG(OM_PB_IMPORT_VERSION, OM_WIRE_VARINT))
            import.version = (int64_t)field.value;
    }
    om_read_end(reading, "an operator set", reader);
    OM_PUSH(reading->ctx, *imports, import);
}

static void add_parameter(om_reading *reading, om_str name, om_decls *decls) {
    if (decls->count == OM_MAX_OPERANDS)
        om_read_past_limit(reading, "a function has too many inputs or outputs", OM_MAX_OPERANDS);
    om_decl *decl = OM_NEW(reading->ctx, om_decl);
    *decl = (om_decl){.name = name, .rank = -1};
    om_reserve_name(reading->model, name);
    OM_PUSH(reading->ctx, *decls, decl);
}

static void read_function_field(om_reading *reading, om_function *function, const om_field *field) {
    om_attr attr = {0};
    switch (field->tag >> 3) {
    case OM_PB_FUNCTION_NAME:
        function->name = field->bytes;
        break;
    case OM_PB_FUNCTION_DOMAIN:
        function->domain = field->bytes;
        break;
    case OM_PB_FUNCTION_OVERLOAD:
        function->overload = field->bytes;
        break;
    case OM_PB_FUNCTION_INPUT:
        add_parameter(reading, field->bytes, &function->body->inputs);
        break;
    case OM_PB_FUNCTION_OUTPUT:
        add_parameter(reading, field->bytes, &function->body->outputs);
        break;
    case OM_PB_FUNCTION_VALUE_INFO:
        add_decl(reading, field->bytes, &function->body->value_infos);
        break;
    case OM_PB_FUNCTION_NODE:
        add_node(reading, field->bytes, function->body);
        break;
    case OM_PB_FUNCTION_IMPORT:
        add_import(reading, field->bytes, &function->imports);
        break;
    case OM_PB_FUNCTION_ATTR_NAME:
        OM_PUSH(reading->ctx, function->attr_names, field->bytes);
        break;
    case OM_PB_FUNCTION_ATTR_DEFAULT:
        om_read_attr(reading, &attr, field->bytes, NULL, function);
        OM_PUSH(reading->ctx, function->attr_defaults, attr);
        break;
    case OM_PB_FUNCTION_METADATA:
        om_read_opaque(reading, "a function's metadata", field->bytes);
        break;
    }
    if (function->attr_names.count + function->attr_defaults.count > OM_MAX_ATTRIBUTES)
        om_read_past_limit(reading, "a function has too many attributes", OM_MAX_ATTRIBUTES);
}

static om_function *read_function(om_reading *reading, om_str source) {
    om_read_part(reading, source);
    om_function *function = OM_NEW(reading->ctx, om_function);
    function->source = source;
    function->body = new_graph(reading, NULL, function);
    om_reader reader = om_reader_of(source);
    for (om_field field; om_wire_next(&reader, &field);)
        if ((field.tag & 7) == OM_WIRE_BYTES)
            read_function_field(reading, function, &field);
    om_read_end(reading, "a function", reader);
    return function;
}

// Finds too many nodes before they have taken gigabytes of memory.
static void count_nodes_ahead(om_reading *reading, om_str graph) {
    if (graph.len / SMALLEST_NODE < OM_MAX_NODES)
        return;
    size_t nodes = 0;
    om_reader reader = om_reader_of(graph);
    for (om_field field; om_wire_next(&reader, &field);) {
        if (field.tag == OM_TAG(OM_PB_GRAPH_NODE, OM_WIRE_BYTES) && ++nodes > OM_MAX_NODES)
            om_read_past_limit(reading, "it has too many nodes", OM_MAX_NODES);
        om_file_pass_weights(reading->file, &reading->weights, field.bytes.len);
    }
}

om_model *om_model_read(om_ctx *ctx, const om_file *file) {
    om_file_expect_model(ctx, file);
    om_model *model = OM_NEW(ctx, om_model);
    *model = (om_model){.ctx = ctx, .file = file, .source = file->bytes};
    // With their attributes and names in another arena, nodes lie back to back, and the processor
    // can fetch ahead on every later walk over them.
    om_reading reading = {.ctx = om_ctx_child(ctx), .model = model, .file = file};
    model->graph = new_graph(&reading, NULL, NULL);
    om_reader reader = om_reader_of(file->bytes);
    for (om_field field; om_wire_next(&reader, &field);) {
        switch (field.tag) {
        case OM_TAG(OM_PB_MODEL_IR_VERSION, OM_WIRE_VARINT):
            model->ir_version = (int64_t)field.value;
            break;
        case OM_TAG(OM_PB_MODEL_PRODUCER, OM_WIRE_BYTES):
            model->producer = field.bytes;
            break;
        case OM_TAG(OM_PB_MODEL_PRODUCER_VERSION, OM_WIRE_BYTES):
            model->producer_version = field.bytes;
            break;
        case OM_TAG(OM_PB_MODEL_GRAPH, OM_WIRE_BYTES):
            count_nodes_ahead(&reading, field.bytes);
            // A second one merges into the first. Joining their bytes would copy the weights.
            read_into_graph(&reading, model->graph, field.bytes);
            break;
        case OM_TAG(OM_PB_MODEL_IMPORT, OM_WIRE_BYTES):
            add_import(&reading, field.bytes, &model->imports);
            break;
        case OM_TAG(OM_PB_MODEL_FUNCTION, OM_WIRE_BYTES):
            OM_PUSH(ctx, model->functions, read_function(&reading, field.bytes));
            break;
        case OM_TAG(OM_PB_MODEL_METADATA, OM_WIRE_BYTES):
        case OM_TAG(OM_PB_MODEL_TRAINING, OM_WIRE_BYTES):
        case OM_TAG(OM_PB_MODEL_CONFIGURATION, OM_WIRE_BYTES):
            om_read_part(&reading, field.bytes);
            om_read_opaque(&reading, "the model's metadata", field.bytes);
            break;
        }
    }
    om_read_end(&reading, "the model", reader);
    return model;
}

om_metadata om_model_metadata(om_ctx *ctx, const om_model *model) {
    om_metadata metadata = {0};
    om_reader reader = om_reader_of(model->source);
    for (om_field field; om_wire_next(&reader, &field);) {
        if (field.tag != OM_TAG(OM_PB_MODEL_METADATA, OM_WIRE_BYTES))
            continue;
        om_metadata_entry entry = {om_wire_string(field.bytes, OM_PB_ENTRY_KEY), field.bytes,
                                   false};
        OM_PUSH(ctx, metadata, entry);
    }
    om_map later = {0};
    for (size_t i = metadata.count; i-- > 0;) {
        void **slot = om_map_slot(ctx, &later, metadata.items[i].key);
        metadata.items[i].superseded = *slot != NULL;
        *slot = &metadata.items[i];
    }
    return metadata;
}
