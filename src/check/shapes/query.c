// What other passes ask about shapes.
#include "check/shapes.h"

#include "check/shapes/rule.h"

void om_shapes_infer(om_run *run) {
    om_infer_model(run->model, NULL, NULL);
}

int om_value_rank(const om_value *value) {
    return value && value->shape && value->shape->rank >= 0 ? value->shape->rank : -1;
}

int64_t om_value_dim(const om_value *value, int axis) {
    om_dim size = om_value_rank(value) < 0 ? NULL : om_size(value->shape, axis);
    return om_dim_fixed(size) ? size->number : -1;
}

const char *om_value_shape_text(om_ctx *ctx, const om_value *value) {
    int rank = om_value_rank(value);
    return rank < 0 ? NULL : om_sizes_text(ctx, rank, value->shape->dims);
}

const char *om_if_settling_dims(om_ctx *ctx, const om_node *node) {
    const om_value *condition = om_node_input(node, 0);
    const om_shape *shape = condition ? condition->shape : NULL;
    om_dim test = shape && shape->data && shape->count == 1 ? shape->data[0] : NULL;
    om_dim_sources sources = {0};
    if (!test || !om_dim_find_sources(ctx, test, &sources) || !sources.count)
        return NULL;
    om_text options = {.ctx = ctx};
    for (size_t i = 0; i < sources.count; i++) {
        om_str name = sources.items[i]->name;
        bool repeated = false;
        for (size_t j = 0; j < i; j++)
            repeated |= om_str_eq(name, sources.items[j]->name);
        if (!name.len)
            return NULL;
        // A test for one size, as a squeeze makes, suggests that size.
        bool suggests = test->kind == OM_DIM_EQUAL && om_dim_fixed(test->right) &&
                        (sources.count == 1 || om_str_is(name, om_dim_text(ctx, test->left))) &&
                        test->left->kind != OM_DIM_SUM && test->left->kind != OM_DIM_QUOTIENT;
        if (!repeated)
            om_text_printf(&options, "%s--dim %.*s=%s", i ? " " : "", OM_S(name),
                           suggests ? om_dim_text(ctx, test->right) : "N");
    }
    return om_text_cstr(&options);
}

size_t om_if_uneven_output(const om_node *node) {
    const om_graph *then = om_if_branch(node, OM_THEN_BRANCH);
    const om_graph *otherwise = om_if_branch(node, OM_ELSE_BRANCH);
    for (size_t i = 0; then && otherwise && i < node->output_count; i++)
        if (om_shapes_clash(om_decl_shape(&then->outputs, i),
                            om_decl_shape(&otherwise->outputs, i)))
            return i;
    return SIZE_MAX;
}
