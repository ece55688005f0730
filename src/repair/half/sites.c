#include "repair/half/sites.h"

#include "ops/typing.h"

static bool is_float_or_half(om_type type) {
    return type == OM_FLOAT || om_is_half(type);
}

bool om_is_precision_cast(const om_node *node) {
    return node && node->op == OM_OP_Cast && node->schema && om_node_output(node, 0) &&
           is_float_or_half(node->inputs[0]->type) && is_float_or_half(node->outputs[0]->type);
}

bool om_takes_any_precision(const om_node *node) {
    return node->op == OM_OP_Cast || node->op == OM_OP_Shape || node->op == OM_OP_Size;
}

static bool can_move(om_type type, om_elem to) {
    return to == OM_FLOAT ? om_is_half(type) : type == OM_FLOAT;
}

// Coordinates, counts and quantization scales gain nothing from 16 bits, and lose much.
static bool stays_float(const om_node *node, size_t input) {
    switch (node->op) {
    case OM_OP_Resize:
    case OM_OP_Upsample:
        return input > 0;
    case OM_OP_OneHot:
        return input < 2;
    case OM_OP_Dropout:
        return input == 1;
    case OM_OP_QuantizeLinear:
    case OM_OP_DequantizeLinear:
    case OM_OP_QLinearMatMul:
    case OM_OP_Range:
    case OM_OP_MeanVarianceNormalization: // its body has float constants, so the checker refuses it
        return true;
    default:
        return false;
    }
}

static bool has_plain_operands(const om_node *node) {
    for (uint32_t i = 0; i < node->input_count + node->output_count; i++) {
        const om_value *value =
            i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
        if (value && !om_type_is_tensor(value->type))
            return false;
    }
    return true;
}

static bool sets_result_type(const om_node *node) {
    return node->op == OM_OP_ConstantOfShape ||
           (om_type_attr(node) && node->op != OM_OP_LayerNormalization &&
            node->op != OM_OP_QuantizeLinear && node->op != OM_OP_DequantizeLinear);
}

// 1 << each type variable that can become `to`; 0 if the target would not run the node then.
static uint32_t movable_vars(const om_target *target, const om_node *node, om_elem to) {
    om_binding binding;
    if (!om_bind_inputs(node, &binding))
        return 0;
    om_bind_outputs(node, &binding);
    uint32_t vars = 0, fixed = 0;
    for (uint32_t i = 0; i < node->input_count && !om_takes_any_precision(node); i++) {
        int var = om_input_var(node, i);
        if (var >= 0)
            *(to != OM_FLOAT && stays_float(node, i) ? &fixed : &vars) |= 1U << var;
    }
    if (sets_result_type(node) && om_output_var(node, 0) >= 0)
        vars |= 1U << om_output_var(node, 0);
    vars &= ~fixed;
    for (int var = 0; var < node->schema->var_count; var++)
        if (vars >> var & 1 && can_move(binding.vars[var], to) &&
            om_type_set_has(node->schema->vars[var].allowed, to))
            binding.vars[var] = to;
        else
            vars &= ~(1U << var);
    return om_binding_runs(target, node, &binding) ? vars : 0;
}

static void add_operand(om_ctx *ctx, om_half_site *site, om_use use, om_elem to) {
    const om_value *value = om_used_value(use);
    if (!value || !can_move(value->type, to))
        return;
    OM_PUSH(ctx, site->operands, use);
    site->half = to == OM_FLOAT ? om_type_elem(value->type) : to;
}

static void add_result(om_ctx *ctx, om_half_site *site, om_value *value, om_elem to) {
    if (!value || !can_move(value->type, to))
        return;
    OM_PUSH(ctx, site->results, value);
    site->half = to == OM_FLOAT ? om_type_elem(value->type) : to;
}

// All that an If or a loop takes, carries and gives changes together.
static om_half_site control_site(om_ctx *ctx, om_node *node, om_elem to) {
    om_half_site site = {.node = node};
    for (uint32_t i = 0; i < node->input_count; i++)
        add_operand(ctx, &site, (om_use){node, node->graph, i}, to);
    for (uint32_t i = 0; i < node->output_count; i++)
        add_result(ctx, &site, node->outputs[i], to);
    om_graph *inner;
    for (size_t k = 0; (inner = om_node_graph(node, k)); k++) {
        for (size_t i = 0; i < inner->inputs.count; i++)
            add_result(ctx, &site, inner->inputs.items[i]->value, to);
        for (uint32_t i = 0; i < inner->outputs.count; i++)
            add_operand(ctx, &site, (om_use){NULL, inner, i}, to);
    }
    return site;
}

static om_half_site site_of(om_run *run, om_node *node, om_elem to) {
    om_half_site site = {.node = node};
    if (node->op == OM_OP_If || node->op == OM_OP_Loop || node->op == OM_OP_Scan)
        return control_site(run->ctx, node, to);
    if (node->has_graphs || node->op == OM_OP_Constant || node->op == OM_OP_BitCast ||
        !has_plain_operands(node) || (to != OM_FLOAT && om_is_precision_cast(node)))
        return site;
    uint32_t vars = movable_vars(&run->options->target, node, to);
    for (uint32_t i = 0; i < node->input_count; i++)
        if (om_input_var(node, i) >= 0 && vars >> om_input_var(node, i) & 1)
            add_operand(run->ctx, &site, (om_use){node, node->graph, i}, to);
    for (uint32_t i = 0; i < node->output_count; i++)
        if (om_output_var(node, i) >= 0 && vars >> om_output_var(node, i) & 1)
            add_result(run->ctx, &site, node->outputs[i], to);
    return site;
}

om_half_sites om_half_sites_of(om_run *run, om_elem to) {
    enum { FIRST_WITH_NUMBERED_CAST = 6 };
    om_half_sites sites = {.to = to};
    om_nodes nodes = {0};
    if (om_graph_opset(run->model->graph, om_str_of("")) >= FIRST_WITH_NUMBERED_CAST)
        om_graph_collect(run->model->graph, &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        if (!nodes.items[i]->schema)
            continue;
        om_half_site site = site_of(run, nodes.items[i], to);
        if (site.half)
            OM_PUSH(run->ctx, sites, site);
    }
    return sites;
}
