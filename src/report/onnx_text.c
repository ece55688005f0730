#include "report/onnx_text.h"

#include "report/escape.h"

#include <inttypes.h>
#include <math.h>

enum { INDENT = 2 };

typedef struct printer {
    om_text out;
    bool exact;
} printer;

#define PRINT(p, ...) om_text_printf(&(p)->out, __VA_ARGS__)

static const char *comma(size_t index) {
    return index ? ", " : "";
}

static void print_string(printer *p, om_str text) {
    PRINT(p, "\"");
    om_escape(&p->out, text, OM_FOR_JSON);
    PRINT(p, "\"");
}

static void print_name(printer *p, om_str name) {
    if (name.len)
        om_escape(&p->out, name, OM_FOR_TERMINAL);
    else
        PRINT(p, "\"\"");
}

// With a point or an exponent, since the parser tells floats from integers by that.
static void print_real(printer *p, double number, int digits) {
    char *text = om_format(p->out.ctx, "%.*g", digits, number), *point = strchr(text, ',');
    if (point)
        *point = '.';
    PRINT(p, "%s%s", text, isfinite(number) && !strpbrk(text, ".e") ? ".0" : "");
}

static const char *elem_name(printer *p, om_elem elem) {
    p->exact &= elem != OM_UNKNOWN && elem < OM_ELEM_COUNT;
    return om_elem_about(elem != OM_UNKNOWN && elem < OM_ELEM_COUNT ? elem : OM_FLOAT)->name;
}

static void print_dims(printer *p, const om_decl *decl) {
    if (decl->rank == 0)
        return;
    PRINT(p, "[");
    for (int32_t i = 0; i < decl->rank; i++) {
        PRINT(p, "%s", comma((size_t)i));
        if (decl->dims[i].has_size)
            PRINT(p, "%" PRId64, decl->dims[i].size);
        else
            print_name(p, decl->dims[i].name.len ? decl->dims[i].name : om_str_of("?"));
    }
    PRINT(p, "]");
}

static void print_type(printer *p, const om_decl *decl, om_type type) {
    static const char *const WRAPPERS[] = {"", "seq", "optional", "sparse_tensor"};
    unsigned wrapper = om_type_wrapper(type);
    if (wrapper == OM_WRAP_NONE || wrapper == OM_WRAP_OPAQUE) {
        PRINT(p, "%s", elem_name(p, om_type_elem(type)));
        print_dims(p, decl);
        return;
    }
    if (wrapper < OM_COUNT(WRAPPERS))
        PRINT(p, "%s(", WRAPPERS[wrapper]);
    else
        PRINT(p, "map(%s, ", elem_name(p, (om_elem)(wrapper - OM_WRAP_MAP)));
    print_type(p, decl, om_type_unwrap(type));
    PRINT(p, ")");
}

static void print_decls(printer *p, om_decls decls) {
    for (size_t i = 0; i < decls.count; i++) {
        PRINT(p, "%s", comma(i));
        if (decls.items[i]->has_type) {
            print_type(p, decls.items[i], decls.items[i]->type);
            PRINT(p, " ");
        }
        print_name(p, decls.items[i]->name);
    }
}

// The text form gives floats under 32 bits by their bit patterns, and packs types under 8 bits.
static void print_raw(printer *p, om_elem elem, om_str raw) {
    const om_elem_info *about = om_elem_about(elem);
    size_t size =
        elem == OM_COMPLEX64 || elem == OM_COMPLEX128 ? about->bits / 16u : about->bits / 8u;
    size += size == 0;
    for (size_t at = 0; at + size <= raw.len; at += size) {
        uint64_t bits = 0;
        for (size_t i = size; i-- > 0;)
            bits = bits << 8 | (uint8_t)raw.ptr[at + i];
        PRINT(p, "%s", comma(at));
        if (elem == OM_FLOAT || elem == OM_COMPLEX64) {
            float number;
            memcpy(&number, &(uint32_t){(uint32_t)bits}, sizeof number);
            print_real(p, number, 9);
        } else if (elem == OM_DOUBLE || elem == OM_COMPLEX128) {
            double number;
            memcpy(&number, &bits, sizeof number);
            print_real(p, number, 17);
        } else if (about->kind == OM_KIND_INTEGER && about->is_signed && about->bits >= 8) {
            uint64_t sign = (uint64_t)1 << (8 * size - 1);
            PRINT(p, "%" PRId64, (int64_t)((bits ^ sign) - sign));
        } else {
            PRINT(p, "%" PRIu64, bits);
        }
    }
}

// `name` is NULL in an attribute.
static void print_tensor(printer *p, const om_tensor *tensor, const om_str *name) {
    PRINT(p, "%s", elem_name(p, tensor->elem));
    for (int32_t i = 0; i < tensor->rank; i++)
        PRINT(p, "%s%" PRId64 "%s", i ? ", " : "[", tensor->dims[i],
              i + 1 < tensor->rank ? "" : "]");
    if (name) {
        PRINT(p, " ");
        print_name(p, *name);
    }
    PRINT(p, name ? " = {" : " {");
    // A repro has only blanks in the typed fields.
    for (size_t i = 0; !tensor->raw.ptr && i < tensor->entries; i++)
        PRINT(p, "%s%s", comma(i), tensor->elem == OM_STRING ? "\"\"" : "0");
    if (tensor->elem == OM_STRING)
        p->exact &= !tensor->raw.ptr;
    else if (tensor->raw.ptr)
        print_raw(p, tensor->elem, tensor->raw);
    p->exact &=
        !tensor->lists || (!tensor->raw.ptr && tensor->lists == 1u << om_elem_list(tensor->elem));
    PRINT(p, "}");
}

static void print_graph(printer *p, const om_graph *graph, int depth);

static void print_list(printer *p, const om_attr *attr) {
    PRINT(p, "[");
    for (size_t i = 0; attr->kind <= OM_ATTR_STRINGS && i < attr->count; i++) {
        PRINT(p, "%s", comma(i));
        if (attr->kind == OM_ATTR_INTS)
            PRINT(p, "%" PRId64, attr->ints[i]);
        else if (attr->kind == OM_ATTR_FLOATS)
            print_real(p, attr->floats[i], 9);
        else
            print_string(p, attr->strings[i]);
    }
    PRINT(p, "]");
}

static void print_attr(printer *p, const om_attr *attr, int depth) {
    static const char *const KINDS[] = {"int",
                                        "float",
                                        "int",
                                        "string",
                                        "tensor",
                                        "graph",
                                        "floats",
                                        "ints",
                                        "strings",
                                        "tensors",
                                        "graphs",
                                        "sparse_tensor",
                                        "sparse_tensors",
                                        "type_proto",
                                        "type_protos"};
    bool is_list = attr->kind >= OM_ATTR_FLOATS && attr->kind <= OM_ATTR_GRAPHS;
    p->exact &= attr->stated == attr->kind && (attr->present & (attr->present - 1)) == 0;
    print_name(p, attr->name);
    if (attr->kind < OM_COUNT(KINDS) &&
        (attr->ref.len || attr->kind == OM_ATTR_TYPE || (is_list && !attr->count)))
        PRINT(p, ": %s", KINDS[attr->kind]);
    PRINT(p, " = ");
    if (attr->ref.len) {
        PRINT(p, "@%.*s", OM_S(attr->ref));
    } else if (is_list) {
        print_list(p, attr);
    } else if (attr->kind == OM_ATTR_FLOAT) {
        print_real(p, attr->f, 9);
    } else if (attr->kind == OM_ATTR_STRING) {
        print_string(p, attr->s);
    } else if (attr->kind == OM_ATTR_TENSOR && attr->t) {
        print_tensor(p, attr->t, NULL);
    } else if (attr->kind == OM_ATTR_GRAPH && attr->g) {
        print_graph(p, attr->g, depth);
    } else if (attr->kind == OM_ATTR_TYPE && attr->type) {
        print_type(p, attr->type, attr->type->type);
    } else {
        p->exact &= attr->kind == OM_ATTR_INT;
        PRINT(p, "%" PRId64, attr->kind == OM_ATTR_INT ? attr->i : 0);
    }
}

static void print_names(printer *p, const om_str *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        PRINT(p, "%s", comma(i));
        print_name(p, names[i]);
    }
}

static void print_node(printer *p, const om_node *node, int depth) {
    PRINT(p, "%*s", depth * INDENT, "");
    if (node->name.len)
        PRINT(p, "[%.*s] ", OM_S(node->name));
    print_names(p, node->names + node->input_count, node->output_count);
    PRINT(p, " = %.*s%s", OM_S(node->domain), node->domain.len ? "." : "");
    print_name(p, node->op_type);
    for (size_t i = 0; i < node->attr_count; i++) {
        PRINT(p, i ? ", " : " <");
        print_attr(p, &node->attrs[i], depth);
    }
    PRINT(p, node->attr_count ? "> (" : "(");
    print_names(p, node->names, node->input_count);
    PRINT(p, ")\n");
}

static void print_body(printer *p, const om_graph *graph, int depth) {
    PRINT(p, " (");
    print_decls(p, graph->inputs);
    PRINT(p, ") => (");
    print_decls(p, graph->outputs);
    PRINT(p, ") ");
    if (graph->initializers.count || graph->value_infos.count) {
        PRINT(p, "<");
        for (size_t i = 0; i < graph->initializers.count; i++) {
            const om_value *value = graph->initializers.items[i];
            PRINT(p, "%s", comma(i));
            print_tensor(p, value->initializer, &value->name);
        }
        PRINT(p, "%s", comma(graph->value_infos.count ? graph->initializers.count : 0));
        print_decls(p, graph->value_infos);
        PRINT(p, "> ");
    }
    PRINT(p, "{\n");
    OM_EACH_NODE (node, graph)
        print_node(p, node, depth + 1);
    PRINT(p, "%*s}", depth * INDENT, "");
}

static void print_graph(printer *p, const om_graph *graph, int depth) {
    print_name(p, graph->name);
    print_body(p, graph, depth);
}

static void print_imports(printer *p, om_imports imports) {
    PRINT(p, "opset_import: [");
    for (size_t i = 0; i < imports.count; i++) {
        PRINT(p, "%s", comma(i));
        print_string(p, imports.items[i].domain);
        PRINT(p, ": %" PRId64, imports.items[i].version);
    }
    PRINT(p, "]");
}

static void print_function(printer *p, const om_function *function) {
    PRINT(p, "<domain: ");
    print_string(p, function->domain);
    PRINT(p, ", ");
    print_imports(p, function->imports);
    PRINT(p, ">\n%.*s", OM_S(function->name));
    if (function->attr_names.count || function->attr_defaults.count) {
        PRINT(p, " <");
        print_names(p, function->attr_names.items, function->attr_names.count);
        for (size_t i = 0; i < function->attr_defaults.count; i++) {
            PRINT(p, "%s", comma(i + function->attr_names.count));
            print_attr(p, &function->attr_defaults.items[i], 0);
        }
        PRINT(p, ">");
    }
    print_body(p, function->body, 0);
    PRINT(p, "\n");
}

const char *om_model_text(const om_model *model, bool *exact) {
    printer p = {{.ctx = model->ctx}, true};
    PRINT(&p, "<ir_version: %" PRId64 ", ", model->ir_version);
    print_imports(&p, model->imports);
    if (model->producer.len)
        PRINT(&p, ", producer_name: \"%.*s\"", OM_S(model->producer));
    if (model->producer_version.len)
        PRINT(&p, ", producer_version: \"%.*s\"", OM_S(model->producer_version));
    PRINT(&p, ">\n");
    print_graph(&p, model->graph, 0);
    PRINT(&p, "\n");
    for (size_t i = 0; i < model->functions.count; i++)
        print_function(&p, model->functions.items[i]);
    *exact = p.exact;
    return p.out.bytes;
}
