// Operators of ai.onnx.ml, which runtimes have for few types.
#include "legalize/rules.h"

#include <math.h>

static om_value *imputer(om_builder *b, om_value *x) {
    bool is_float = om_type_kind(x->type) == OM_KIND_FLOATING;
    const om_attr *list =
        om_node_attr(b->node, is_float ? "imputed_value_floats" : "imputed_value_int64s");
    if (!list || !list->count)
        return NULL;
    float mark = om_attr_float(b->node, "replaced_value_float", 0);
    om_value *marks = is_float ? om_floats(b, &mark, 1)
                               : OM_INTS(b, om_attr_int(b->node, "replaced_value_int64", 0));
    om_value *is_missing = is_float && isnan(mark)
                               ? OM_MAKE(b, "IsNaN", x)
                               : OM_MAKE(b, "Equal", x, om_cast_like(b, marks, x));
    om_value *fills =
        is_float ? om_floats(b, list->floats, list->count) : om_ints(b, list->ints, list->count);
    return OM_MAKE(b, "Where", is_missing, om_cast_like(b, fills, x), x);
}

static om_value *binarizer(om_builder *b, om_value *x) {
    return om_cast_like(b, om_by(b, "Greater", x, om_attr_float(b->node, "threshold", 0)), x);
}

const om_rewrite om_tabular_rules[] = {
    OM_RULE(Binarizer, binarizer, "Greater and Cast"),
    OM_RULE_ON(OM_FLOATS | OM_INTEGERS, Imputer, imputer, "Where"),
    {0},
};
