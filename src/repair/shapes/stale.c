// Declared shapes that are stale or missing.
#include "repair/shapes/pass.h"

#include "check/shapes.h"
#include "ir/edit.h"

static const char *describe(om_ctx *ctx, const om_claim *claim) {
    const om_value *value = claim->decl->value;
    const char *start =
        om_format(ctx, "%s%.*s is declared with shape %s", claim->is_model_output ? "output " : "",
                  OM_S(value->name), om_decl_shape_text(ctx, claim->decl));
    if ((claim->wrong || claim->narrow) && om_value_rank(value) >= 0)
        return om_format(ctx, "%s, but has %s", start, om_value_shape_text(ctx, value));
    if (claim->victim || !claim->computed || claim->computed->rank < 0)
        return om_format(ctx, "%s, which does not fit the rest of the model", start);
    return om_format(ctx, "%s, but ONNX's inference makes it %s", start,
                     om_sizes_text(ctx, claim->computed->rank, claim->computed->dims));
}

// The claims that one edit left behind make one fault.
static om_fault *fault_for(om_shape_pass *pass, om_map *faults, const om_claim *claim) {
    om_run *run = pass->run;
    const om_node *producer = claim->decl->value->producer;
    void **slot = om_map_slot_id(run->ctx, faults, (uintptr_t)claim->root);
    om_fault *fault = *slot;
    if (fault) {
        om_fault_symptom(run, fault, producer, "%s", describe(run->ctx, claim));
    } else {
        *slot = fault =
            om_fault_add(run, OM_CODE_STALE_SHAPE, producer, 0, "%s", describe(run->ctx, claim));
        fault->value = claim->decl->value;
    }
    fault->rejected_by |= claim->rejected_by;
    if (claim->harm)
        om_fault_symptom(run, fault, claim->victim, "%s", claim->harm);
    return fault;
}

static void note_corrections(om_run *run, size_t count) {
    if (count)
        OM_PUSH(run->ctx, run->notes,
                om_format(run->ctx, "%zu declared %s brought up to date", count,
                          count == 1 ? "shape is" : "shapes are"));
}

bool om_repair_claims(om_shape_pass *pass) {
    om_run *run = pass->run;
    om_map faults = {0};
    size_t corrected = 0;
    for (size_t i = 0; i < pass->audit.claims.count; i++) {
        const om_claim *claim = pass->audit.claims.items[i];
        bool follows = om_map_get_id(&faults, (uintptr_t)claim->root) != NULL;
        if ((!claim->rejected_by && !follows) ||
            om_map_get_id(&pass->reported, (uintptr_t)claim->decl->value))
            continue;
        bool correct = om_claim_can_correct(claim);
        if (!correct || !pass->asked) {
            om_fault *fault = fault_for(pass, &faults, claim);
            const char *shape = om_value_shape_text(run->ctx, claim->decl->value);
            if (correct && follows)
                correct =
                    om_fault_repair(run, fault, OM_EXACT, "declare the shapes that they have");
            else if (correct && claim->wrong)
                correct = om_fault_repair(run, fault, OM_EXACT, "declare shape %s", shape);
            else if (correct)
                correct = om_fault_repair(run, fault, OM_EXACT, "declare only what is certain");
            else
                fault->fixed = false;
        }
        if (correct)
            om_claim_correct(claim);
        else
            om_first_report(pass, claim->decl->value);
        corrected += correct;
    }
    if (pass->asked)
        note_corrections(run, corrected);
    return corrected > 0;
}

static bool will_be_edited(const om_run *run) {
    return run->model->edited || om_run_unfixed(run) < run->faults.count;
}

// They are put right only in a model that is written anew in any case.
static bool settle_harmless_claims(om_shape_pass *pass) {
    om_run *run = pass->run;
    om_fault *warning = NULL;
    bool edited = will_be_edited(run);
    size_t corrected = 0;
    for (size_t i = 0; i < pass->audit.claims.count; i++) {
        const om_claim *claim = pass->audit.claims.items[i];
        if (claim->rejected_by || !om_claim_can_correct(claim))
            continue;
        if (edited) {
            om_claim_correct(claim);
            corrected++;
        } else if (!warning && om_type_is_tensor(claim->decl->type) && !claim->graph->owner) {
            warning = om_warning_add(run, OM_CODE_STALE_SHAPE, claim->decl->value->producer, "%s",
                                     describe(run->ctx, claim));
            warning->value = claim->decl->value;
            if (claim->harm)
                om_fault_symptom(run, warning, claim->victim, "%s", claim->harm);
            om_fault_note(run, warning, "no loader notices; `onnxmend infer` corrects it");
        }
    }
    note_corrections(run, corrected);
    return corrected > 0;
}

static bool supply_shape(om_run *run, om_decl *decl) {
    om_graph *graph = run->model->graph;
    const om_value *value = decl->value;
    const om_decl *other = value->decl && value->decl->rank >= 0 ? value->decl : NULL;
    bool inferred = om_value_rank(value) >= 0;
    // An output that had no type at all has had its fault already.
    if (!decl->edited || !(inferred || other)) {
        om_fault *fault = om_fault_add(run, OM_CODE_MISSING_SHAPE, value->producer, OM_BY_CHECKER,
                                       "output %.*s declares no shape", OM_S(value->name));
        fault->value = value;
        if (!inferred && !other) {
            om_fault_note(run, fault, "not even its number of dimensions follows from the model");
            return false;
        }
        if (!om_fault_repair(run, fault, OM_EXACT, "declare shape %s",
                             inferred ? om_value_shape_text(run->ctx, value)
                                      : om_decl_shape_text(run->ctx, other)))
            return false;
    }
    om_declare_shape(graph, decl, value->shape);
    if (!inferred) {
        decl->rank = other->rank;
        decl->dims = om_copy(run->ctx, other->dims, (size_t)other->rank, sizeof *other->dims);
    }
    return true;
}

// An output's size that a pin has fixed is declared as that number.
static bool follow_pins(om_run *run, om_decl *decl) {
    bool changed = false;
    for (int i = 0; om_value_rank(decl->value) == decl->rank && i < decl->rank; i++) {
        int64_t size = om_value_dim(decl->value, i);
        if (size >= 0 && !decl->dims[i].has_size) {
            decl->dims[i] = (om_decl_dim){.size = size, .has_size = true};
            om_touch_decl(run->model->graph, decl);
            changed = true;
        }
    }
    return changed;
}

bool om_finish_claims(om_shape_pass *pass) {
    om_run *run = pass->run;
    const om_decls *outputs = &run->model->graph->outputs;
    bool changed = false;
    for (size_t i = 0; i < outputs->count; i++) {
        om_decl *decl = outputs->items[i];
        if (!decl->value || decl->value->kind == OM_VALUE_UNDEFINED ||
            !om_type_is_tensor(decl->type))
            continue;
        if (decl->rank < 0)
            changed |= supply_shape(run, decl);
        else if (run->options->dims.count)
            changed |= follow_pins(run, decl);
    }
    return settle_harmless_claims(pass) || changed;
}
