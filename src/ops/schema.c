#include "ops/tables.h"

// The same as `name_hash` in tools/gen_schemas.py. Three letters tell most names apart.
static size_t name_hash(om_str name) {
    const unsigned char *bytes = (const unsigned char *)name.ptr;
    size_t hash = bytes[0];
    hash = hash * 31 + bytes[name.len / 2];
    hash = hash * 31 + bytes[name.len - 1];
    return hash * 31 + name.len;
}

static om_op op_named(om_str name) {
    if (name.len == 0)
        return OM_OP_OTHER;
    for (size_t slot = name_hash(name);; slot++) {
        om_op op = om_op_slots[slot % OM_OP_SLOTS];
        if (op == OM_OP_OTHER)
            return op;
        if (om_ops[op].name_length == name.len &&
            memcmp(om_schemas[om_ops[op].first].name, name.ptr, name.len) == 0)
            return op;
    }
}

static bool domain_is(om_str domain, const char *name) {
    return name[0] ? om_str_is(domain, name) : domain.len == 0 || om_str_is(domain, "ai.onnx");
}

static const om_schema *find_standard(om_str domain, om_str op_type, int64_t opset) {
    const om_op_versions *versions = &om_ops[op_named(op_type)];
    for (size_t i = versions->count; i-- > 0;) {
        const om_schema *schema = &om_schemas[versions->first + i];
        if (schema->since <= opset)
            return domain_is(domain, schema->domain) ? schema : NULL;
    }
    return NULL;
}

// The first row whose name does not sort before `name`.
static size_t first_ort_row(om_str name) {
    size_t low = 0;
    size_t high = om_ort_schema_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strncmp(om_ort_schemas[middle].schema.name, name.ptr, name.len) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const om_schema *find_in_ort(size_t release, om_str domain, om_str op_type, int64_t opset) {
    for (size_t i = first_ort_row(op_type); i < om_ort_schema_count; i++) {
        const om_ort_schema *row = &om_ort_schemas[i];
        if (!om_str_is(op_type, row->schema.name))
            break;
        if ((row->releases >> release & 1) && row->schema.since <= opset &&
            domain_is(domain, row->schema.domain))
            return &row->schema;
    }
    return NULL;
}

const om_schema *om_schema_find(const om_target *target, om_str domain, om_str op_type,
                                int64_t opset) {
    const om_schema *schema = find_standard(domain, op_type, opset);
    if (schema || !target || !target->ort_column || op_type.len == 0)
        return schema;
    return find_in_ort(target->ort_column - 1, domain, op_type, opset);
}

const om_schema *om_schema_first(om_op op) {
    return om_ops[op].count ? &om_schemas[om_ops[op].first] : NULL;
}

const om_schema *om_schema_next(const om_schema *schema) {
    if (schema->runtime_only)
        return NULL;
    const om_op_versions *versions = &om_ops[schema->op];
    return schema + 1 < &om_schemas[versions->first + versions->count] ? schema + 1 : NULL;
}

const om_schema *om_schema_previous(const om_schema *schema) {
    if (schema->runtime_only)
        return NULL;
    return schema > &om_schemas[om_ops[schema->op].first] ? schema - 1 : NULL;
}

int64_t om_domain_newest(const om_domain_limit *limits, om_str domain) {
    for (; limits->domain; limits++)
        if (domain_is(domain, limits->domain))
            return limits->newest;
    return 0;
}

int64_t om_newest_opset(om_str domain) {
    return om_domain_newest(om_standard_domains, domain);
}

const om_attr_spec *om_schema_attr(const om_schema *schema, om_str name) {
    for (size_t i = 0; i < schema->attr_count; i++)
        if (om_str_is(name, schema->attrs[i].name))
            return &schema->attrs[i];
    return NULL;
}

bool om_type_set_has(const om_type_set *set, om_type type) {
    if (type < 64)
        return set->tensors >> type & 1;
    for (size_t i = 0; i < set->other_count; i++)
        if (set->others[i] == type)
            return true;
    return false;
}

om_type om_type_set_only(const om_type_set *set) {
    if (om_bit_count(set->tensors) + set->other_count != 1)
        return 0;
    return set->other_count ? set->others[0] : (om_type)om_lowest_bit(set->tensors);
}
