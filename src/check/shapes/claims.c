// A declaration proves nothing, and a wrong one often does no harm. It is a fault only where ONNX's
// inference, which believes it, trips over it. So this walks the model the way that inference does,
// and keeps track of which declaration each shape owes something to.
#include "check/shapes/claims.h"

#include "ops/schema.h"
#include "run/findings.h"

typedef struct record {
    const om_shape *truth;
    om_claim *claims;
    om_claim *suspect;      // an unconfirmed claim that its shape rests on
    om_claim *faulty;       // a wrong or rejected claim upstream
    const om_node *misread; // a node before it whose result ONNX's inference gets wrong
    bool unchecked;         // it comes after an operator that onnx.checker does not know
} record;

typedef struct auditor {
    om_observer observer;
    om_ctx *ctx;
    om_dims *dims;
    record *records; // by value id
    bool *informed;
    om_map abandoned; // the graphs in which the checker has met such an operator
    om_audit audit;
    bool is_new; // the loaders are those that OM_FAILS_NEW_LOAD means
    bool folds;  // the walk follows ONNX Runtime after its constant folding
} auditor;

bool om_loaders_are_new(const om_observer *observer) {
    return ((const auditor *)observer)->is_new;
}

// Exporters write -1 or 0 for a size that is open, and ONNX's inference takes it at its word.
static bool has_size_below(const om_decl *decl, int64_t least) {
    for (int i = 0; i < decl->rank; i++)
        if (decl->dims[i].has_size && decl->dims[i].size < least && !decl->dims[i].name.len)
            return true;
    return false;
}

static bool is_claim(const om_graph *graph, const om_decl *decl) {
    const om_value *value = decl->value;
    if (!value || value->graph != graph || decl->rank < 0 || decl->rank > OM_MAX_SHAPE_RANK ||
        !om_type_has_shape(decl->type))
        return false;
    return graph->owner || value->kind != OM_VALUE_INPUT || value->decl != decl ||
           (!value->initializer && has_size_below(decl, 1));
}

static bool is_confirmed(const om_decl *decl) {
    const om_shape *truth = decl->value->shape;
    if (!truth || truth->rank != decl->rank)
        return false;
    for (int i = 0; i < decl->rank; i++)
        if (decl->dims[i].has_size && !om_dim_is(truth->dims[i], decl->dims[i].size))
            return false;
    return true;
}

// The lists of a graph that hold claims. ONNX's inference reads none in a function's body.
static size_t claim_lists(om_graph *graph, om_decls *lists[3]) {
    lists[0] = &graph->value_infos;
    lists[1] = &graph->outputs;
    lists[2] = &graph->inputs;
    return graph->owner || !graph->function ? 3 : 1;
}

static bool all_confirmed(const om_graphs *graphs) {
    for (size_t i = 0; i < graphs->count; i++) {
        om_decls *lists[3];
        for (size_t list = claim_lists(graphs->items[i], lists); list--;)
            for (size_t j = 0; j < lists[list]->count; j++)
                if (is_claim(graphs->items[i], lists[list]->items[j]) &&
                    !is_confirmed(lists[list]->items[j]))
                    return false;
    }
    return true;
}

static void add_claim(auditor *a, om_graph *graph, om_decl *decl, bool is_model_output) {
    om_claim *claim = OM_NEW(a->ctx, om_claim);
    record *about = &a->records[decl->value->id];
    *claim = (om_claim){.decl = decl,
                        .graph = graph,
                        .next = about->claims,
                        .declared = om_shape_of_decl(a->dims, decl, false),
                        .confirmed = is_confirmed(decl),
                        .is_model_output = is_model_output};
    claim->wrong = om_shapes_clash(claim->declared, decl->value->shape);
    about->claims = claim;
}

static void add_claims(auditor *a, om_graph *graph) {
    om_decls *lists[3];
    for (size_t list = claim_lists(graph, lists); list--;)
        for (size_t i = 0; i < lists[list]->count; i++)
            if (is_claim(graph, lists[list]->items[i]))
                add_claim(a, graph, lists[list]->items[i], list == 1 && !graph->owner);
}

static void list_claim(auditor *a, om_claim *claim, om_claim *root) {
    if (claim->root)
        return;
    claim->root = root ? root->root : claim;
    OM_PUSH(a->ctx, a->audit.claims, claim);
}

static void blame(auditor *a, om_claim *claim, unsigned by, const om_node *victim,
                  const char *harm) {
    list_claim(a, claim, NULL);
    // ONNX Runtime takes a negative size for an open one.
    if (has_size_below(claim->decl, 0) && !claim->wrong)
        by &= OM_BY_CHECKER;
    if (!claim->rejected_by) {
        claim->victim = victim;
        claim->harm = harm;
    }
    claim->rejected_by |= by;
}

static void inherit_from(auditor *a, record *about, bool *informed, const om_value *source) {
    if (!source)
        return;
    const record *from = &a->records[source->id];
    if (from->suspect && (!about->suspect || (from->suspect->wrong && !about->suspect->wrong)))
        about->suspect = from->suspect;
    about->faulty = about->faulty ? about->faulty : from->faulty;
    about->misread = about->misread ? about->misread : from->misread;
    *informed |= a->informed[source->id];
}

// What the results of `node` owe to claims.
static record inherit(auditor *a, const om_node *node, bool *informed) {
    record all = {0};
    if (!node)
        return all;
    for (uint32_t i = 0; i < node->input_count; i++)
        inherit_from(a, &all, informed, node->inputs[i]);
    const om_graph *inner;
    for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
        for (size_t j = 0; j < inner->outputs.count; j++)
            inherit_from(a, &all, informed, om_decl_value(&inner->outputs, j));
    return all;
}

static const om_shape *merge(auditor *a, const om_shape *shape, const om_claim *claim) {
    bool literally = !a->folds || !has_size_below(claim->decl, 0);
    const om_shape *declared = om_shape_of_decl(a->dims, claim->decl, literally);
    om_type type = claim->decl->type;
    bool sequence = om_type_wrapper(type) == OM_WRAP_SEQUENCE ||
                    om_type_wrapper(om_type_unwrap(type)) == OM_WRAP_SEQUENCE;
    om_dim sizes[OM_MAX_SHAPE_RANK];
    bool ranked = shape && shape->rank >= 0, adds = !ranked;
    for (int i = 0; i < declared->rank; i++) {
        sizes[i] = ranked && shape->dims[i] ? shape->dims[i] : declared->dims[i];
        adds |= ranked && sizes[i] != shape->dims[i];
    }
    if (!adds)
        return shape;
    const om_shape *tensor = om_shape_tensor(a->dims, declared->rank, sizes, NULL);
    return sequence ? om_shape_sequence(a->dims, tensor, NULL) : tensor;
}

// A traced size on what a branch gives. The If allocates its result by it, and fails on any other.
static bool pins_branch(const om_claim *claim, const om_shape *truth) {
    const om_node *owner = claim->graph->owner;
    if (!owner || owner->op != OM_OP_If || !truth || truth->rank != claim->declared->rank)
        return false;
    for (int i = 0; i < truth->rank; i++)
        if (claim->declared->dims[i] && truth->dims[i] && truth->dims[i]->source)
            return true;
    return false;
}

static const om_shape *weigh(auditor *a, record *about, om_claim *claim, const om_shape *shape) {
    om_value *value = claim->decl->value;
    bool unread = !claim->graph->owner && claim->graph->function;
    bool clash = om_shapes_clash(om_shape_of_decl(a->dims, claim->decl, true), shape);
    // Where the checker does not look, ONNX Runtime drops a claim that its own inference
    // contradicts, and it may know the operators that we do not.
    if (unread || (about->unchecked && (clash || !(claim->wrong || claim->confirmed)))) {
        if (claim->wrong)
            list_claim(a, claim, about->faulty);
        return shape;
    }
    // Its condition may well settle the size, so this alone is no fault.
    if (!claim->wrong && pins_branch(claim, about->truth)) {
        claim->narrow = true;
        list_claim(a, claim, NULL);
    }
    // Where a pool alone is miscounted, it is enough to declare that size open.
    if (clash && about->misread && !claim->wrong && !a->audit.misled &&
        !om_attr_int(about->misread, "ceil_mode", 0))
        a->audit.misled = value->producer;
    om_claim *suspect = about->suspect;
    if (!suspect)
        claim->computed = shape;
    if (clash && suspect && !claim->wrong)
        blame(a, suspect, OM_BY_CHECKER, value->producer,
              om_format(a->ctx, "it leads to shape %s for %.*s, which is declared as %s",
                        om_sizes_text(a->ctx, shape->rank, shape->dims), OM_S(value->name),
                        om_decl_shape_text(a->ctx, claim->decl)));
    // Of two claims that nothing confirms, either may be the stale one.
    bool rejected = clash && (claim->wrong || !suspect ||
                              !(claim->confirmed || claim->is_model_output || suspect->wrong));
    if (rejected || claim->wrong) {
        list_claim(a, claim, clash && suspect && suspect->root ? suspect : about->faulty);
        about->faulty = claim;
    }
    if (rejected)
        claim->rejected_by |= OM_BY_CHECKER;
    const om_shape *merged = clash ? shape : merge(a, shape, claim);
    if (merged != shape) {
        a->informed[value->id] = true;
        if (!claim->confirmed && !(suspect && suspect->wrong))
            about->suspect = claim;
    }
    return merged;
}

// ONNX Runtime replaces a Shape node by the sizes that it believes in, once all are fixed.
static void watch_reader(auditor *a, const om_node *node) {
    const om_value *read = om_node_input(node, 0);
    const record *about = read ? &a->records[read->id] : NULL;
    if (!about || !read->shape || !about->truth || about->truth->rank < 0)
        return;
    bool wrong = om_shapes_clash(read->shape, about->truth), narrow = false;
    for (int i = 0; i < read->shape->rank; i++) {
        if (!om_dim_fixed(read->shape->dims[i]) || read->shape->dims[i]->number < 0)
            return;
        narrow |= !wrong && about->truth->dims[i] && about->truth->dims[i]->source;
    }
    if (wrong && about->misread && !a->audit.misled)
        a->audit.misled = node;
    // An input that is declared empty takes nothing else.
    if (!about->suspect || (!wrong && has_size_below(about->suspect->decl, 1)))
        return;
    about->suspect->narrow |= narrow;
    if (wrong || narrow)
        blame(a, about->suspect, wrong ? OM_BY_RUN : 0, node,
              "ONNX Runtime's optimizer takes this node's result from the declaration");
}

// onnx.checker ignores every shape error that follows an unknown operator in its graph.
static bool is_unchecked(auditor *a, const om_value *value) {
    const om_node *node = value->producer;
    if (node && !node->callee && (!node->schema || node->schema->runtime_only))
        *om_map_slot_id(a->ctx, &a->abandoned, (uintptr_t)node->graph) = a;
    for (const om_graph *graph = value->graph; graph && a->abandoned.count;
         graph = graph->owner ? graph->owner->graph : NULL)
        if (om_map_get_id(&a->abandoned, (uintptr_t)graph))
            return true;
    return false;
}

static bool may_be_misread(const om_node *node) {
    return node->op == OM_OP_Resize || om_attr_int(node, "ceil_mode", 0) ||
           om_has_early_negative_axis(node);
}

static const om_shape *see(om_observer *observer, om_value *value, const om_shape *shape) {
    auditor *a = (auditor *)observer;
    record *about = &a->records[value->id];
    const om_node *node = value->producer;
    bool informed = false;
    record inherited = inherit(a, node, &informed);
    a->informed[value->id] = informed;
    about->suspect = inherited.suspect;
    about->faulty = inherited.faulty;
    about->unchecked = is_unchecked(a, value);
    if (node && node->op == OM_OP_Shape)
        watch_reader(a, node);
    shape = om_as_onnx_knows(a->dims, value, shape, a->is_new, a->folds);
    if (!inherited.misread && node && may_be_misread(node))
        inherited.misread = node;
    about->misread = om_shapes_clash(shape, about->truth) ? inherited.misread : NULL;
    // A shape that is unknown, or known in full to be right, owes nothing to a doubtful claim.
    if (!shape || shape == om_shape_element(a->dims, about->truth))
        about->suspect = NULL;
    for (om_claim *claim = about->claims; claim; claim = claim->next)
        shape = weigh(a, about, claim, shape);
    return shape;
}

static void save_truth(void *user, om_value *value) {
    ((auditor *)user)->records[value->id].truth = value->shape;
}

static void restore_truth(void *user, om_value *value) {
    value->shape = ((auditor *)user)->records[value->id].truth;
}

static void each_value(const om_graphs *graphs, void (*visit)(void *, om_value *), auditor *a) {
    for (size_t i = 0; i < graphs->count; i++)
        if (!graphs->items[i]->owner)
            om_each_value(graphs->items[i], visit, a);
}

// Unlike ONNX Runtime, onnx.checker does not read the constants of an enclosing graph.
static bool checker_sees(const auditor *a, const om_node *node) {
    for (uint32_t i = 1; i < node->input_count; i++) {
        const om_value *input = node->inputs[i];
        if (input && input->graph != node->graph && input->type == OM_INT64 && input->shape &&
            input->shape->data)
            return false;
    }
    const om_value *output = om_node_output(node, 0);
    return !output || !a->records[output->id].unchecked;
}

static void sort_flaws(auditor *a, const om_infer *truth, const om_infer *plain) {
    om_map truly_flawed = {0};
    om_flaws flaws = om_infer_flaws(truth);
    for (size_t i = 0; i < flaws.count; i++)
        *om_map_slot_id(a->ctx, &truly_flawed, flaws.items[i].node->id) = a;
    flaws = om_infer_flaws(plain);
    for (size_t i = 0; i < flaws.count; i++) {
        om_flaw *flaw = &flaws.items[i];
        if (a->is_new && (flaw->fails & OM_FAILS_NEW_LOAD))
            flaw->fails |= OM_FAILS_LOAD;
        if (!(flaw->fails & OM_FAILS_LOAD))
            continue;
        if (!checker_sees(a, flaw->node))
            flaw->fails &= ~(unsigned)OM_BY_CHECKER;
        record source = inherit(a, flaw->node, &(bool){false});
        bool is_true = om_map_get_id(&truly_flawed, flaw->node->id) != NULL;
        if (source.misread && !is_true && !a->audit.misled)
            a->audit.misled = flaw->node;
        if (source.suspect && !is_true)
            blame(a, source.suspect, flaw->fails & OM_FAILS_LOAD, flaw->node, flaw->message);
        else if (is_true || !a->folds)
            OM_PUSH(a->ctx, a->audit.load_flaws, *flaw);
    }
}

static bool is_empty_input(const om_graph *graph, const om_decl *decl) {
    return graph == graph->model->graph && is_claim(graph, decl) &&
           decl->value->kind == OM_VALUE_INPUT && !has_size_below(decl, 0) &&
           has_size_below(decl, 1);
}

static bool says_minus_one(const om_claim *claim) {
    return has_size_below(claim->decl, 0);
}

static bool says_zero(const om_claim *claim) {
    return is_empty_input(claim->graph, claim->decl);
}

// Each way to write an open size is one habit, so all its claims are corrected together.
static void list_alike(auditor *a, uint32_t value_count, bool (*has_habit)(const om_claim *)) {
    om_claim *root = NULL;
    for (size_t i = 0; i < a->audit.claims.count && !root; i++)
        if (a->audit.claims.items[i]->rejected_by && has_habit(a->audit.claims.items[i]))
            root = a->audit.claims.items[i];
    for (uint32_t id = 0; root && id < value_count; id++)
        for (om_claim *claim = a->records[id].claims; claim; claim = claim->next)
            if (has_habit(claim))
                list_claim(a, claim, root);
}

static om_audit walk(const om_infer *truth, const om_graphs *graphs, bool is_new, bool folds) {
    om_model *model = truth->model;
    auditor a = {.observer = {see},
                 .ctx = truth->ctx,
                 .dims = truth->dims,
                 .records = OM_ARRAY(truth->ctx, record, model->value_count),
                 .informed = OM_ARRAY(truth->ctx, bool, model->value_count),
                 .is_new = is_new,
                 .folds = folds};
    a.audit.informed = a.informed;
    for (size_t i = 0; i < graphs->count; i++)
        add_claims(&a, graphs->items[i]);
    each_value(graphs, save_truth, &a);
    sort_flaws(&a, truth, om_infer_model(model, a.dims, &a.observer));
    each_value(graphs, restore_truth, &a);
    list_alike(&a, model->value_count, says_minus_one);
    list_alike(&a, model->value_count, says_zero);
    return a.audit;
}

static bool has_empty_input(const om_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (is_empty_input(graph, graph->inputs.items[i]))
            return true;
    return false;
}

// ONNX Runtime folds a declared size of 0 into the nodes that compute with it.
static void adopt_empty_inputs(om_ctx *ctx, om_audit *audit, const om_audit *folded) {
    for (size_t i = 0; i < audit->claims.count; i++)
        if (audit->claims.items[i]->rejected_by)
            return; // the next round will tell
    om_claim *root = NULL;
    for (size_t i = 0; i < folded->claims.count; i++) {
        om_claim *claim = folded->claims.items[i];
        if (!says_zero(claim) || !(root || (claim->rejected_by & OM_BY_ORT)))
            continue;
        claim->rejected_by &= OM_BY_ORT;
        claim->root = root = root ? root : claim;
        OM_PUSH(ctx, audit->claims, claim);
    }
}

om_audit om_audit_claims(const om_infer *truth, const om_graphs *graphs, const om_target *target) {
    if (!truth->disputed && !truth->flaws.count && all_confirmed(graphs))
        return (om_audit){0};
    bool is_new = om_is_as_new_as(target, 28);
    om_audit audit = walk(truth, graphs, is_new, false);
    bool folds_zero = om_ort_minor(target) && has_empty_input(truth->model->graph);
    if (!truth->flaws.count && !folds_zero)
        return audit;
    om_audit folded = walk(truth, graphs, is_new, true);
    audit.folded_flaws = folded.load_flaws;
    if (folds_zero)
        adopt_empty_inputs(truth->ctx, &audit, &folded);
    return audit;
}
