// What a model that has 16-bit values shows of its faults without being run.
#include "repair/half/half.h"

#include "ir/tensor_walk.h"
#include "ops/promote.h"
#include "ops/schema.h"
#include "run/findings.h"

#include <math.h>

// Larger constants are weights, which `check` does not read.
enum { LARGEST_READ = 4096 };
static const char ADVICE[] = "convert the float32 model with fix --half, or repair this one with "
                             "fix --data";

static void note_type(om_elem *found, om_elem elem) {
    if (om_is_half(elem) && *found != OM_BFLOAT16)
        *found = elem;
}

static void note_tensor(void *user, om_tensor_site site) {
    note_type(user, site.tensor->elem);
}

static void note_graph(om_elem *found, const om_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        note_type(found, om_type_elem(graph->inputs.items[i]->type));
    for (const om_node *node = graph->first; node; node = node->next) {
        for (uint32_t i = 0; i < node->attr_count; i++) {
            const om_attr *attr = &node->attrs[i];
            if (attr->kind == OM_ATTR_INT &&
                (om_str_is(attr->name, "to") || om_str_ends(attr->name, "dtype")))
                note_type(found, om_elem_of_wire((uint64_t)attr->i));
        }
        const om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            note_graph(found, inner);
    }
}

om_elem om_half_type_in(const om_model *model) {
    om_elem found = OM_UNKNOWN;
    om_model_each_tensor(model, note_tensor, &found);
    const om_graph *body;
    for (size_t i = 0; (body = om_written_body(model, i)); i++)
        note_graph(&found, body);
    return found;
}

static bool is_epsilon(const om_uses *uses, const om_node *reader, uint32_t index) {
    bool guards = reader->op == OM_OP_Add || reader->op == OM_OP_Max ||
                  (reader->op == OM_OP_Clip && index == 1);
    return guards && om_must_not_be_zero(uses, om_node_output(reader, 0));
}

// A program that tests a Softmax for NaN has meant its mask to be infinite.
static bool is_tested_for_nan(const om_uses *uses, const om_node *node, int depth) {
    om_use_list readers = node->schema && om_node_output(node, 0)
                              ? om_uses_of(uses, node->outputs[0])
                              : (om_use_list){0};
    for (size_t i = 0; i < readers.count && i < 4; i++) {
        const om_node *reader = readers.items[i].node;
        if (reader &&
            (node->op == OM_OP_Softmax ? reader->op == OM_OP_IsNaN
                                       : depth && is_tested_for_nan(uses, reader, depth - 1)))
            return true;
    }
    return false;
}

// The float16 forms of the limits to which converters move what is out of range.
static bool is_converter_limit(double size) {
    return size == 1e4 || size == OM_HALF_LARGEST;
}

static const char *damage_to(om_run *run, const om_uses *uses, const om_node *reader,
                             uint32_t index, bool clamped) {
    const om_tensor *tensor = om_half_fixed(reader->inputs[index]);
    om_numbers numbers;
    if (!tensor || tensor->elem != OM_FLOAT16)
        return NULL;
    om_ctx *scratch = om_ctx_child(run->ctx);
    double largest = -1;
    if (om_tensor_read(scratch, tensor, LARGEST_READ, &numbers))
        for (size_t i = 0; i < numbers.count; i++)
            largest = fmax(largest, fabs(numbers.reals[i]));
    om_ctx_free(scratch);
    // Infinity is the natural limit for a comparison, and the natural padding before one.
    if (isinf(largest) && !om_node_is(reader, OM_SELECTS) && reader->op != OM_OP_Pad &&
        !is_tested_for_nan(uses, reader, 3))
        return "an infinite float16 constant, as any beyond 65504 becomes";
    if (largest == 0 && is_epsilon(uses, reader, index))
        return "an epsilon of 0 in float16, as any below 3e-8 becomes";
    if (clamped && is_converter_limit(largest))
        return om_format(run->ctx, "%g, to which converters clamp larger constants", largest);
    if (clamped && largest > 0 && largest <= 0x1p-23)
        return om_format(run->ctx, "%.1e, to which converters raise smaller constants", largest);
    return NULL;
}

// What a rule has written out means what the operator meant.
static bool is_from_file(const om_node *node) {
    return node->schema && node->source.len;
}

om_ruined_constants om_half_ruined_constants(om_run *run, bool clamped) {
    om_ruined_constants found = {0};
    const om_uses *uses = om_uses_build(run->model);
    om_nodes nodes = om_model_nodes(run->model);
    for (size_t i = 0; i < nodes.count; i++) {
        const om_node *node = nodes.items[i];
        for (uint32_t k = 0; is_from_file(node) && k < node->input_count; k++) {
            const char *damage = damage_to(run, uses, node, k, clamped);
            if (damage)
                OM_PUSH(run->ctx, found,
                        ((om_ruined_constant){
                            node, node->inputs[k],
                            om_format(run->ctx, "%s reads %s", om_node_label(node), damage)}));
        }
    }
    return found;
}

// The one node of a risky stretch that a warning names, and what it says; else NULL.
static const char *danger_at(const om_node *node, om_risk risk) {
    const om_value *operand = om_node_input(node, 0), *result = om_node_output(node, 0);
    if (!operand || !result || om_hands_on(node))
        return NULL;
    bool is_sum = node->op == OM_OP_ReduceMean || node->op == OM_OP_ReduceSum ||
                  node->op == OM_OP_ReduceSumSquare;
    if (risk == OM_RISK_VARIANCE && is_sum && operand->type == OM_FLOAT16)
        return "takes a variance in float16, where a square overflows from 256 on";
    bool is_periodic = node->op == OM_OP_Sin || node->op == OM_OP_Cos || node->op == OM_OP_Tan;
    if (risk == OM_RISK_ANGLE && is_periodic && om_is_half(om_half_origin(operand)->type))
        return operand->type == OM_BFLOAT16
                   ? "takes angles in bfloat16, which is off by up to 0.25 from 64 on"
                   : "takes angles in float16, which is off by up to 0.25 from 512 on";
    if (risk == OM_RISK_POSITION && om_is_half(operand->type) &&
        (om_node_is(node, OM_ROUNDS) || node->op == OM_OP_Mod || !om_is_half(result->type)))
        return operand->type == OM_BFLOAT16
                   ? "takes positions in bfloat16, which skips whole numbers from 256 on"
                   : "takes positions in float16, which skips whole numbers from 2048 on";
    return NULL;
}

void om_half_warn(om_run *run) {
    if (!(run->model->elems_seen & OM_HALF_TYPES) || !om_half_type_in(run->model))
        return;
    om_findings findings = om_findings_start(run);
    om_ruined_constants ruined = om_half_ruined_constants(run, false);
    for (size_t i = 0; i < ruined.count; i++)
        om_finding_add(&findings, (om_finding){OM_CODE_HALF_CONSTANT, ruined.items[i].reader,
                                               .message = ruined.items[i].message, .kind = "",
                                               .note = "if a converter did this, convert the "
                                                       "float32 model with fix --half"});
    const uint8_t *risks = om_half_risks(run, false);
    om_nodes nodes = om_model_nodes(run->model);
    for (size_t i = 0; i < nodes.count; i++) {
        const om_node *node = nodes.items[i];
        om_risk risk = (om_risk)risks[node->id];
        const char *danger = is_from_file(node) ? danger_at(node, risk) : NULL;
        if (danger)
            om_finding_add(
                &findings,
                (om_finding){risk == OM_RISK_VARIANCE ? OM_CODE_HALF_VARIANCE
                                                      : OM_CODE_HALF_POSITION,
                             node, .kind = danger, .note = ADVICE,
                             .message = om_format(run->ctx, "%s %s", om_node_label(node), danger)});
    }
}
