#include "ir/shape.h"
#include "ops/tables.h"

int64_t om_target_max_ir(const om_target *target) {
    return target->newest_ir ? target->newest_ir : om_newest_ir;
}

int64_t om_target_max_opset(const om_target *target, om_str domain) {
    return om_domain_newest(target->domains ? target->domains : om_standard_domains, domain);
}

bool om_target_has_extra(const om_target *target, const om_node *node) {
    for (const char *const *name = target->extra_operators; name && *name; name++)
        if (om_str_is(node->op_type, *name))
            return om_domain_is_default(node->domain);
    return false;
}

bool om_target_lacks_type(const om_target *target, om_type type) {
    return type < OM_ELEM_COUNT && (target->lacking_types >> type & 1);
}

om_gap om_target_gap(const om_target *target, om_gap_query query) {
    return target->find_gap ? target->find_gap(target, &query) : (om_gap){0};
}

bool om_target_runs(const om_target *target, const om_schema *schema, const om_node *node,
                    const om_type *vars) {
    return om_target_has(target, OM_CONVERTS) ||
           !om_target_gap(target, (om_gap_query){schema, node, vars, NULL, 0}).kind;
}

bool om_known_int(const om_value *value, int64_t *number) {
    const om_shape *shape = value ? value->shape : NULL;
    if (!shape || !shape->data || shape->count != 1 || !om_dim_fixed(shape->data[0]))
        return false;
    *number = shape->data[0]->number;
    return true;
}
