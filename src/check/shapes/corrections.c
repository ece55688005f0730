// What a claim that does harm is replaced by.
#include "check/shapes/claims.h"

#include "ir/edit.h"

static const om_shape *correction_of(const om_claim *claim) {
    const om_shape *truth = claim->decl->value->shape;
    return truth && truth->rank >= 0 ? truth : claim->is_model_output ? claim->computed : NULL;
}

static bool has_fixed_size(const om_decl *decl) {
    for (int i = 0; i < decl->rank; i++)
        if (decl->dims[i].has_size)
            return true;
    return false;
}

bool om_claim_can_correct(const om_claim *claim) {
    const om_shape *shape = correction_of(claim);
    if (!claim->is_model_output || !om_type_is_tensor(claim->decl->type))
        return true;
    if (!shape || shape->rank < 0)
        return has_fixed_size(claim->decl);
    return !claim->computed || claim->computed->rank == shape->rank;
}

void om_claim_correct(const om_claim *claim) {
    const om_shape *shape = correction_of(claim), *computed = claim->computed;
    om_decl *decl = claim->decl;
    bool disputed = om_shapes_clash(shape, computed);
    if (disputed && shape->rank != computed->rank)
        shape = NULL;
    // A model's output must keep a rank.
    bool keeps_rank = !shape && claim->is_model_output && om_type_is_tensor(decl->type);
    if (!keeps_rank)
        om_declare_shape(claim->graph, decl, shape);
    for (int i = 0; i < decl->rank; i++)
        if (keeps_rank ||
            (disputed && shape && computed->dims[i] && computed->dims[i] != shape->dims[i]))
            decl->dims[i].has_size = false;
    om_touch_decl(claim->graph, decl);
}
