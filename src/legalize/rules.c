#include "legalize/rules.h"

static const om_rewrite *const TABLES[] = {
#define OM_RULES(file) om_##file##_rules,
#include "legalize/rules/all.def"
#undef OM_RULES
};

static bool is_for(const om_rewrite *rule, const om_node *node) {
    if (!om_str_is(node->op_type, rule->op_type))
        return false;
    if (node->schema)
        return !rule->is_leftover &&
               (node->op ? !rule->domain
                         : om_str_is(node->domain, rule->domain ? rule->domain : ""));
    return rule->is_leftover && !node->callee &&
           (om_domain_is_default(node->domain) ||
            om_str_find(node->domain, "tensorflow") != SIZE_MAX);
}

const om_rewrite *om_rule_for(const om_node *node, size_t index) {
    for (size_t i = 0; i < OM_COUNT(TABLES); i++)
        for (const om_rewrite *rule = TABLES[i]; rule->op_type; rule++)
            if ((!node || is_for(rule, node)) && index-- == 0)
                return rule;
    return NULL;
}

const om_rewrite *om_rule_at(size_t index) {
    return om_rule_for(NULL, index);
}
