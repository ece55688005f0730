#include "repro/anonymous.h"

#include "io/attr_fields.h"
#include "wire/write.h"

enum {
    MOST_ELEMENTS = 16,
    MOST_BYTES = 256,
    MOST_INTS = 64,
    MOST_BLANKS = 4,
    LONGEST_SETTING = 64
};

static const char *const PUBLIC_DOMAINS[] = {
    "ai.onnx.ml",          "ai.onnx.contrib",          "ai.onnx.training",
    "ai.onnx.preview",     "ai.onnx.preview.training", "com.microsoft",
    "com.microsoft.nchwc", "org.pytorch.aten",         "pkg.onnxscript.torch_lib",
};

// String attributes that choose among an operator's settings. Others may hold labels or words.
static const char *const SETTINGS[] = {
    "activation",
    "activations",
    "aggregate_function",
    "approximate",
    "auto_pad",
    "case_change_action",
    "cast_to",
    "coordinate_transformation_mode",
    "direction",
    "equation",
    "keep_aspect_ratio_policy",
    "kernel_type",
    "map_form",
    "mode",
    "nearest_mode",
    "nodes_modes",
    "norm",
    "padding_mode",
    "post_transform",
    "reduction",
    "round_mode",
    "to",
};

static bool is_among(om_str word, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (om_str_is(word, words[i]))
            return true;
    return false;
}

om_str om_alias(om_ctx *ctx, om_map *aliases, uint64_t key, const char *prefix) {
    size_t number = aliases->count;
    void **slot = om_map_slot_id(ctx, aliases, key);
    if (!*slot)
        *slot = om_format(ctx, "%s%zu", prefix, number);
    return om_str_of(*slot);
}

bool om_is_large_tensor(const om_tensor *tensor) {
    return om_tensor_count(tensor) > MOST_ELEMENTS;
}

bool om_is_large_constant(const om_node *node) {
    if (node->attr_count != 1 || !om_str_is(node->op_type, "Constant"))
        return false;
    const om_attr *attr = node->attrs;
    if (attr->kind == OM_ATTR_TENSOR || attr->kind == OM_ATTR_SPARSE_TENSOR)
        return attr->t && (attr->t->sparse || om_is_large_tensor(attr->t));
    return attr->kind >= OM_ATTR_FLOATS && attr->kind <= OM_ATTR_STRINGS &&
           attr->count > MOST_ELEMENTS;
}

om_str om_disguise_domain(om_disguise *disguise, om_str domain) {
    if (om_domain_is_default(domain) || is_among(domain, PUBLIC_DOMAINS, OM_COUNT(PUBLIC_DOMAINS)))
        return domain;
    return om_alias(disguise->ctx, &disguise->domains, om_hash(domain), "custom");
}

om_str om_disguise_attr_name(om_disguise *disguise, om_str name) {
    return name.len ? om_alias(disguise->ctx, &disguise->attrs, om_hash(name), "a") : name;
}

static const om_schema *newest_schema(const om_disguise *disguise, const om_node *node) {
    return om_schema_find(&disguise->options->target, node->domain, node->op_type, UINT16_MAX);
}

bool om_is_public_operator(const om_disguise *disguise, const om_node *node) {
    return newest_schema(disguise, node) ||
           is_among(node->domain, PUBLIC_DOMAINS, OM_COUNT(PUBLIC_DOMAINS));
}

static bool is_public_attr(const om_disguise *disguise, const om_node *node, om_str name) {
    const om_schema *schema = node ? newest_schema(disguise, node) : NULL;
    if (!schema)
        return node != NULL;
    while (schema && !om_schema_attr(schema, name))
        schema = om_schema_previous(schema);
    return schema != NULL;
}

static om_decl_dim disguise_dim(om_disguise *disguise, om_decl_dim dim) {
    if (dim.has_size || !dim.name.len)
        return (om_decl_dim){.size = dim.size, .has_size = dim.has_size};
    for (size_t i = 0; i < disguise->options->dims.count; i++)
        if (om_str_is(dim.name, disguise->options->dims.items[i].name))
            return (om_decl_dim){.size = disguise->options->dims.items[i].size, .has_size = true};
    return (om_decl_dim){.name = om_alias(disguise->ctx, &disguise->dims, om_hash(dim.name), "d")};
}

om_decl *om_disguise_decl(om_disguise *disguise, const om_decl *decl) {
    om_decl *copy = OM_NEW(disguise->ctx, om_decl);
    *copy = (om_decl){.type = decl->type, .rank = decl->rank, .has_type = decl->has_type};
    copy->dims = OM_ARRAY(disguise->ctx, om_decl_dim, decl->rank > 0 ? (size_t)decl->rank : 0);
    for (int32_t i = 0; i < decl->rank; i++)
        copy->dims[i] = disguise_dim(disguise, decl->dims[i]);
    return copy;
}

static void put_zeros(om_writer *writer, uint32_t list, uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        if (list == OM_PB_TENSOR_STRINGS)
            om_put_bytes(writer, list, om_str_of(""));
        else if (list == OM_PB_TENSOR_DOUBLES)
            om_put_bytes(writer, list, (om_str){"\0\0\0\0\0\0\0", sizeof(double)});
        else if (list == OM_PB_TENSOR_FLOATS)
            om_put_float(writer, list, 0);
        else
            om_put_int(writer, list, 0);
    }
}

// An amount of data that stands to `needed` as `had` stood to `needed_before`.
static uint64_t alike(uint64_t had, int64_t needed_before, int64_t needed) {
    if (needed_before == needed && had <= MOST_BYTES)
        return had;
    uint64_t right = needed > 0 && needed <= MOST_BYTES ? (uint64_t)needed : 1;
    return had == 0 ? 0 : had == (uint64_t)needed_before ? right : 2 * right;
}

// Zeros in the fields where `original` has its data, and as wrong in amount, if that is the fault.
static om_tensor *zeros_like(om_ctx *ctx, om_tensor shape, const om_tensor *original) {
    om_writer writer = {.ctx = ctx};
    for (int32_t i = 0; i < shape.rank; i++)
        om_put_int(&writer, OM_PB_TENSOR_DIMS, shape.dims[i]);
    om_put_int(&writer, OM_PB_TENSOR_ELEM, shape.elem);
    int64_t entries = om_tensor_entries(original);
    uint64_t had = original->uncounted ? (uint64_t)entries : original->entries;
    for (uint32_t list = OM_PB_TENSOR_FLOATS; list <= OM_PB_TENSOR_UINT64S; list++)
        if (original->lists & 1u << list)
            put_zeros(&writer, list, alike(had, entries, om_tensor_entries(&shape)));
    if (original->raw.ptr) {
        size_t size = alike(original->raw.len, om_tensor_size(original), om_tensor_size(&shape));
        om_put_bytes(&writer, OM_PB_TENSOR_RAW, (om_str){om_alloc(ctx, size, 1), size});
    }
    shape.source = om_writer_join(&writer);
    return om_copy(ctx, &shape, 1, sizeof shape);
}

om_tensor *om_blank_tensor(om_ctx *ctx, om_tensor shape) {
    double ones[MOST_ELEMENTS];
    for (size_t i = 0; i < MOST_ELEMENTS; i++)
        ones[i] = 1;
    int64_t count = om_tensor_count(&shape);
    om_tensor *filled =
        count < 0 ? NULL : om_tensor_of_reals(ctx, shape.elem, shape.rank, shape.dims, ones);
    if (filled)
        return filled;
    om_tensor sound = shape;
    sound.lists = (uint16_t)(1u << om_elem_list(shape.elem));
    sound.uncounted = true;
    return zeros_like(ctx, shape, &sound);
}

static bool is_malformed(om_ctx *ctx, const om_tensor *tensor) {
    om_str bytes;
    if (tensor->sparse || tensor->external)
        return false;
    if (tensor->raw.ptr)
        return tensor->lists || tensor->raw.len != (uint64_t)om_tensor_size(tensor);
    return tensor->lists != 1u << om_elem_list(tensor->elem) ||
           !om_tensor_bytes(ctx, tensor, &bytes);
}

om_tensor *om_disguise_tensor(om_disguise *disguise, const om_tensor *tensor) {
    om_ctx *ctx = disguise->ctx;
    int64_t *dims = om_copy(ctx, tensor->dims, (size_t)tensor->rank, sizeof *dims);
    om_tensor copy = {.dims = dims, .rank = tensor->rank, .elem = tensor->elem};
    bool is_large = om_is_large_tensor(tensor);
    for (int32_t i = 0; is_large && i < tensor->rank; i++)
        dims[i] = 1;
    if (is_malformed(ctx, tensor))
        return zeros_like(ctx, copy, tensor);
    bool is_index = tensor->elem == OM_INT64 || tensor->elem == OM_INT32 || tensor->elem == OM_BOOL;
    om_str raw;
    if (is_large || !(is_index || disguise->keep_numbers) || !om_tensor_bytes(ctx, tensor, &raw))
        return om_blank_tensor(ctx, copy);
    copy.raw = raw.len ? raw : om_str_of("");
    return om_copy(ctx, &copy, 1, sizeof copy);
}

static om_str disguise_string(om_str attr_name, om_str text) {
    bool is_setting =
        is_among(attr_name, SETTINGS, OM_COUNT(SETTINGS)) && text.len <= LONGEST_SETTING;
    return is_setting ? text : om_str_of("text");
}

static void disguise_list(om_ctx *ctx, om_attr *copy, om_str name, const om_attr *attr, bool keep) {
    size_t most = !keep ? MOST_BLANKS : attr->kind == OM_ATTR_INTS ? MOST_INTS : MOST_ELEMENTS;
    keep &= attr->count <= most;
    size_t count = copy->count = attr->count < most ? attr->count : most;
    if (attr->kind == OM_ATTR_INTS) {
        int64_t *ints = OM_ARRAY(ctx, int64_t, count);
        for (size_t i = 0; i < count; i++)
            ints[i] = keep ? attr->ints[i] : (int64_t)i;
        copy->ints = ints;
    } else if (attr->kind == OM_ATTR_FLOATS) {
        float *floats = OM_ARRAY(ctx, float, count);
        for (size_t i = 0; i < count; i++)
            floats[i] = keep ? attr->floats[i] : 1;
        copy->floats = floats;
    } else {
        om_str *strings = OM_ARRAY(ctx, om_str, count);
        for (size_t i = 0; i < count; i++)
            strings[i] = disguise_string(name, attr->strings[i]);
        copy->strings = strings;
    }
}

// The writer would mend an attribute whose type field and value disagree, so it gets bytes instead.
static void keep_wrong_encoding(om_ctx *ctx, om_attr *copy, const om_attr *attr) {
    om_writer writer = {.ctx = ctx};
    om_put_bytes(&writer, OM_PB_ATTR_NAME, copy->name);
    for (om_attr_kind kind = OM_ATTR_FLOAT; kind <= OM_ATTR_STRINGS; kind++) {
        bool is_list = kind >= OM_ATTR_FLOATS, is_own = kind == copy->kind;
        size_t count = !(attr->present & 1u << kind) ? 0 : is_list && is_own ? copy->count : 1;
        for (size_t i = 0; i < count; i++) {
            uint32_t field = om_attr_field(kind);
            if (kind == OM_ATTR_FLOAT || kind == OM_ATTR_FLOATS)
                om_put_float(&writer, field, !is_own ? 1 : is_list ? copy->floats[i] : copy->f);
            else if (kind == OM_ATTR_INT || kind == OM_ATTR_INTS)
                om_put_int(&writer, field, !is_own ? 1 : is_list ? copy->ints[i] : copy->i);
            else
                om_put_bytes(&writer, field,
                             !is_own   ? om_str_of("")
                             : is_list ? copy->strings[i]
                                       : copy->s);
        }
    }
    if (attr->stated)
        om_put_int(&writer, OM_PB_ATTR_KIND, attr->stated);
    copy->source = om_writer_join(&writer);
    copy->edited = false;
}

static bool is_wrongly_encoded(const om_attr *attr) {
    enum {
        PLAIN = 1 << OM_ATTR_FLOAT | 1 << OM_ATTR_INT | 1 << OM_ATTR_STRING | 1 << OM_ATTR_FLOATS |
        1 << OM_ATTR_INTS | 1 << OM_ATTR_STRINGS
    };
    return !attr->ref.len && !(attr->present & ~PLAIN) &&
           (attr->stated != attr->kind || attr->present & ~(1u << (attr->kind & 15)));
}

// Classical models hold what they learnt in their attributes, as a Constant does.
static bool holds_settings(const om_disguise *disguise, const om_node *node, om_attr_kind kind) {
    if (node && om_str_is(node->domain, "ai.onnx.ml"))
        return kind == OM_ATTR_INT;
    if (kind == OM_ATTR_INT || kind == OM_ATTR_INTS || disguise->keep_numbers)
        return true;
    return node && !om_str_is(node->op_type, "Constant");
}

om_attr om_disguise_attr(om_disguise *disguise, const om_node *node, om_str name,
                         const om_attr *attr) {
    bool is_public = is_public_attr(disguise, node, name);
    om_attr copy = {.name = is_public ? name : om_disguise_attr_name(disguise, name),
                    .ref = om_disguise_attr_name(disguise, attr->ref),
                    .stated = attr->kind,
                    .kind = attr->kind,
                    .edited = true};
    om_str role = is_public ? name : om_str_of("");
    bool keep = holds_settings(disguise, node, attr->kind);
    switch (attr->ref.len ? OM_ATTR_UNSET : attr->kind) {
    case OM_ATTR_INT:
        copy.i = attr->i;
        break;
    case OM_ATTR_FLOAT:
        copy.f = keep ? attr->f : 1;
        break;
    case OM_ATTR_STRING:
        copy.s = disguise_string(role, attr->s);
        break;
    case OM_ATTR_FLOATS:
    case OM_ATTR_INTS:
    case OM_ATTR_STRINGS:
        disguise_list(disguise->ctx, &copy, role, attr, keep);
        break;
    case OM_ATTR_TENSOR:
        copy.t = attr->t ? om_disguise_tensor(disguise, attr->t) : NULL;
        break;
    case OM_ATTR_TYPE:
        copy.type = attr->type ? om_disguise_decl(disguise, attr->type) : NULL;
        break;
    }
    if (is_wrongly_encoded(attr))
        keep_wrong_encoding(disguise->ctx, &copy, attr);
    return copy;
}
