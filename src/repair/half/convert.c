#include "repair/half/half.h"

#include "check/types.h"
#include "ir/tensor_walk.h"
#include "legalize/lower/lower.h"
#include "ops/schema.h"
#include "repair/passes.h"

// In bytes. The JSON report names every node.
enum { LONGEST_LIST = 100 };

void om_half_flatten(om_run *run) {
    om_nodes nodes = {0};
    om_graph_collect(run->model->graph, &nodes);
    bool calls = false;
    for (size_t i = 0; i < nodes.count; i++)
        calls |= nodes.items[i]->callee != NULL;
    if (!calls)
        return;
    const char *obstacle = om_inline_obstacle(run);
    if (obstacle) {
        OM_PUSH(run->ctx, run->notes,
                om_format(run->ctx, "the model's functions keep their precision: %s", obstacle));
        return;
    }
    om_inline_calls(run);
    om_types_infer(run);
    OM_PUSH(run->ctx, run->notes,
            "the model's functions took the place of their calls, so that each call has the "
            "precision that it needs");
}

bool om_half_can_convert(om_run *run) {
    const char *obstacle = NULL;
    if (run->unordered || om_run_unfixed(run))
        obstacle = "faults are left";
    else if (!run->model->functions.count && !om_half_sites_of(run, OM_FLOAT16).count)
        obstacle = "no node is float32 that the target runs in float16";
    if (obstacle)
        OM_PUSH(run->ctx, run->notes,
                om_format(run->ctx, "nothing was converted to float16, since %s", obstacle));
    return !obstacle;
}

om_half_plan om_half_plan_by_rules(om_run *run) {
    om_half_plan plan = {.sites = om_half_sites_of(run, OM_FLOAT16)};
    plan.reasons = OM_ARRAY(run->ctx, const char *, plan.sites.count);
    const uint8_t *risks = om_half_risks(run, true);
    for (size_t i = 0; i < plan.sites.count; i++)
        plan.reasons[i] = om_risk_text((om_risk)risks[plan.sites.items[i].node->id]);
    return plan;
}

// A comparison of floats would gain nothing by rounding them first.
static bool has_only_floats_to_read(const om_half_site *site, const bool *narrowed) {
    for (size_t i = 0; i < site->operands.count; i++) {
        const om_value *operand = om_used_value(site->operands.items[i]);
        if (!om_half_constant(operand) && !narrowed[operand->id])
            return true;
    }
    return false;
}

static void add_size(void *user, om_tensor_site site) {
    int64_t size = site.tensor->sparse ? 0 : om_tensor_size(site.tensor);
    *(uint64_t *)user += size > 0 ? (uint64_t)size : 0;
}

uint64_t om_size_of_weights(const om_model *model) {
    uint64_t size = 0;
    om_model_each_tensor(model, add_size, &size);
    return size;
}

static const char *size_text(om_ctx *ctx, uint64_t bytes) {
    static const char *const UNITS[] = {"bytes", "kB", "MB", "GB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 999.5 && unit + 1 < OM_COUNT(UNITS); unit++)
        size /= 1000;
    return om_format(ctx, "%.3g %s", size, UNITS[unit]);
}

void om_half_count_nodes(om_model *model, om_half_outcome *outcome) {
    om_nodes nodes = om_model_nodes(model);
    for (size_t i = 0; i < nodes.count; i++) {
        const om_value *result = om_node_output(nodes.items[i], 0);
        if (!result || nodes.items[i]->op == OM_OP_Cast || nodes.items[i]->op == OM_OP_Constant)
            continue;
        outcome->nodes += result->type == OM_FLOAT || om_is_half(result->type);
        outcome->float_nodes += result->type == OM_FLOAT;
    }
}

static void group_kept(om_ctx *ctx, om_half_plan plan, om_half_outcome *outcome) {
    for (size_t i = 0; i < plan.sites.count; i++) {
        if (!plan.reasons[i] || om_is_precision_cast(plan.sites.items[i].node))
            continue;
        size_t group = 0;
        while (group < outcome->kept.count && outcome->kept.items[group].reason != plan.reasons[i])
            group++;
        if (group == outcome->kept.count)
            OM_PUSH(ctx, outcome->kept, ((om_kept_nodes){.reason = plan.reasons[i]}));
        OM_PUSH(ctx, outcome->kept.items[group].nodes, om_node_label(plan.sites.items[i].node));
    }
}

const char *om_half_kept_text(om_ctx *ctx, const om_kept_nodes *kept) {
    om_text text = {.ctx = ctx};
    om_text_printf(&text, "float32 for %s: ", kept->reason);
    size_t count = kept->nodes.count;
    size_t shown = 0;
    for (size_t length = 0; shown < count && (length < LONGEST_LIST || shown + 1 == count); shown++)
        length += strlen(kept->nodes.items[shown]) + 2;
    for (size_t i = 0; i < shown; i++)
        om_text_printf(&text, "%s%s",
                       !i              ? ""
                       : i + 1 < count ? ", "
                                       : " and ",
                       kept->nodes.items[i]);
    if (shown < count)
        om_text_printf(&text, " and %zu more", count - shown);
    return om_text_cstr(&text);
}

static const char *summary(om_ctx *ctx, const om_half_outcome *outcome, bool is_conversion) {
    om_text text = {.ctx = ctx};
    if (is_conversion)
        om_text_printf(&text, "converted to float16 (%s): the weights go from %s to %s; ",
                       om_grade_name(outcome->grade), size_text(ctx, outcome->bytes_before),
                       size_text(ctx, outcome->bytes_after));
    om_text_printf(
        &text, "%zu of %zu nodes (%.0f%%) are float32", outcome->float_nodes, outcome->nodes,
        outcome->nodes ? 100.0 * (double)outcome->float_nodes / (double)outcome->nodes : 0);
    if (outcome->error >= 0)
        om_text_printf(&text, "; the relative error is %.2g%%", 100 * outcome->error);
    else if (is_conversion)
        om_text_printf(&text, "; the error is unknown (--data measures it)");
    return om_text_cstr(&text);
}

static void note_listed_weights(om_run *run) {
    const om_decls *inputs = &run->model->graph->inputs;
    size_t count = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        const om_value *input = inputs->items[i]->value;
        count += input && input->initializer && input->type == OM_FLOAT && !om_half_constant(input);
    }
    if (count)
        OM_PUSH(run->ctx, run->notes,
                om_format(run->ctx,
                          "%zu weights stay float32, as they are also inputs of the model; export "
                          "with keep_initializers_as_inputs=False",
                          count));
}

om_half_outcome *om_half_apply(om_run *run, om_half_plan plan) {
    om_half_outcome *outcome = OM_NEW(run->ctx, om_half_outcome);
    *outcome =
        (om_half_outcome){OM_LOSSY, .bytes_before = om_size_of_weights(run->model), .error = -1};
    group_kept(run->ctx, plan, outcome);
    bool widens = plan.sites.to == OM_FLOAT;
    bool *moves = OM_ARRAY(run->ctx, bool, plan.sites.count);
    bool *narrowed = OM_ARRAY(run->ctx, bool, run->model->value_count);
    for (size_t i = 0; i < plan.sites.count; i++) {
        const om_half_site *site = &plan.sites.items[i];
        moves[i] = widens ? plan.reasons[i] && !om_is_precision_cast(site->node)
                          : !plan.reasons[i] &&
                                (site->results.count || !has_only_floats_to_read(site, narrowed));
        for (size_t k = 0; moves[i] && k < site->results.count; k++)
            narrowed[site->results.items[k]->id] = true;
    }
    om_half_retype(run, (om_retyping){plan.sites, moves, plan.widened, .drops_rounding = widens});
    om_half_fold_constants(run, false);
    return outcome;
}

void om_half_conclude(om_run *run, om_half_outcome *outcome, bool is_conversion) {
    om_ctx *ctx = run->ctx;
    om_half_fold_constants(run, true);
    outcome->bytes_after = om_size_of_weights(run->model);
    om_half_count_nodes(run->model, outcome);
    run->half = outcome;
    OM_PUSH(ctx, run->notes, summary(ctx, outcome, is_conversion));
    for (size_t i = 0; is_conversion && i < outcome->kept.count; i++)
        OM_PUSH(ctx, run->notes, om_half_kept_text(ctx, &outcome->kept.items[i]));
    if (is_conversion)
        note_listed_weights(run);
}

void om_half_convert_by_rules(om_run *run) {
    if (run->options->strict) {
        om_fault *fault = om_fault_add(run, OM_CODE_HALF_DRIFT, NULL, 0,
                                       "nothing shows that the model survives float16");
        om_fault_repair(run, fault, OM_LOSSY, "convert by rules alone");
        om_fault_note(run, fault, "give --data with inputs that the original runs on");
        return;
    }
    om_half_flatten(run);
    om_half_conclude(run, om_half_apply(run, om_half_plan_by_rules(run)), true);
}

void om_pass_half(om_run *run) {
    om_mend_quantization_scales(run);
    om_half_warn(run);
    if (run->options->half && om_half_can_convert(run))
        om_half_convert_by_rules(run);
}
