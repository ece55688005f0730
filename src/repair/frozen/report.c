// The words for frozen sizes.
#include "repair/frozen/table.h"

#include "exporters/exporter.h"
#include "repair/frozen/frozen.h"

#include <inttypes.h>

typedef struct tally {
    size_t counts[OM_OP_COUNT], tables, total;
    const om_node *nodes[OM_OP_COUNT], *first;
    const om_node *first_for[OM_MAX_AXES]; // the first edit that each axis takes part in
    int64_t limits[OM_MAX_AXES];           // the largest size that works; 0 if there is none
    const om_node *limited_by[OM_MAX_AXES];
    bool cut; // a table follows no rule
} tally;

static om_axes axes_of_change(const om_thaw *t, const om_change *change) {
    om_axes axes = change->size ? om_axes_in(t, change->size) : 0;
    const om_shape *shape = change->shape;
    for (int i = 0; i < (shape->data ? shape->count : shape->rank); i++)
        axes |= om_axes_in(t, (shape->data ? shape->data : shape->dims)[i]);
    return axes;
}

// `size` must stay within `limit`: records how far that lets each of its axes grow.
static void add_limit(om_thaw *t, tally *all, const om_node *node, om_dim size, int64_t limit) {
    for (size_t i = 0; i < t->axes.count; i++) {
        om_axis *axis = t->axes.items[i];
        int64_t traced = axis->traced, low = traced, high = INT32_MAX;
        if (!om_axes_have(om_axes_in(t, size), axis))
            continue;
        while (low < high) {
            axis->traced = high - (high - low) / 2;
            if (om_traced(t, size) <= (double)limit)
                low = axis->traced;
            else
                high = axis->traced - 1;
        }
        axis->traced = traced;
        if (!all->limits[i] || low < all->limits[i]) {
            all->limits[i] = low;
            all->limited_by[i] = node;
        }
    }
}

static void count_table(om_thaw *t, tally *all, const om_node *node, const om_change *change) {
    const om_table *table = change->table;
    om_str name = node->inputs[change->operand]->name;
    all->cut |= table->form == OM_TABLE_CUT;
    all->tables += om_first_time(t, om_key((uintptr_t)table, 1));
    for (int k = 0; table->form == OM_TABLE_CUT && k < table->shaped_count; k++)
        add_limit(t, all, node, table->axes[table->shaped[k]].size,
                  table->axes[table->shaped[k]].count);
    if (table->form == OM_TABLE_CUT)
        om_add_doubt(t,
                     "the constant %.*s follows no rule that onnxmend knows, so smaller sizes take "
                     "its first entries",
                     OM_S(name));
    else if (table->doubt)
        om_add_doubt(t, "the constant %.*s %s", OM_S(name), table->doubt);
    else if (table->form == OM_TABLE_DIAGONAL && !table->sloped)
        om_add_note(t,
                    "the mask %.*s is continued as it ends; a window wider than the example would "
                    "not show in it",
                    OM_S(name));
}

// A lookup of positions in a table that is still whole works up to its last row.
static void limit_lookup(om_thaw *t, tally *all, const om_node *node, const om_table *table) {
    om_dim rows =
        node->op == OM_OP_Gather
            ? om_size(om_shape_in(t, node, 0), (int)(om_attr_int(node, "axis", 0) % OM_SIZES_ROOM))
            : NULL;
    if (!om_dim_fixed(rows) || table->form != OM_TABLE_RAMP || table->shaped_count != 1 ||
        table->start)
        return;
    const om_table_axis *axis = &table->axes[table->shaped[0]];
    if (table->numbers[axis->stride] - table->numbers[0] == 1)
        add_limit(t, all, node, axis->size, rows->number - (int64_t)table->numbers[0]);
}

static tally *count_edits(om_thaw *t) {
    tally *all = OM_NEW(t->ctx, tally);
    om_nodes nodes = om_model_nodes(t->run->model);
    for (size_t i = 0; i < nodes.count; i++) {
        const om_node *node = nodes.items[i];
        bool counted = false;
        for (const om_change *change = t->changes[node->id]; change; change = change->next) {
            if (!om_is_edit(t, node, change))
                continue;
            all->total++;
            all->first = all->first ? all->first : node;
            om_axes axes = axes_of_change(t, change);
            for (size_t k = 0; k < t->axes.count; k++)
                if (!all->first_for[k] && om_axes_have(axes, t->axes.items[k]))
                    all->first_for[k] = node;
            if (change->doubt)
                om_add_doubt(t, "%s %s", om_node_label(node), change->doubt);
            if (change->limit)
                add_limit(t, all, node, change->size, change->limit);
            if (change->table) {
                count_table(t, all, node, change);
                limit_lookup(t, all, node, change->table);
            } else if (!counted) {
                all->counts[node->op]++;
                all->nodes[node->op] = node;
                counted = true;
            }
        }
    }
    return all;
}

static const char *describe_edits(om_thaw *t, const tally *all) {
    OM_VEC(const char *) parts = {0};
    for (size_t op = 0; op < OM_OP_COUNT; op++)
        if (all->counts[op])
            OM_PUSH(t->ctx, parts,
                    om_format(t->ctx, "%zu %.*s%s", all->counts[op], OM_S(all->nodes[op]->op_type),
                              all->counts[op] > 1 ? "s" : ""));
    if (all->tables)
        OM_PUSH(
            t->ctx, parts,
            om_format(t->ctx, "%zu folded constant%s", all->tables, all->tables > 1 ? "s" : ""));
    om_text text = {.ctx = t->ctx};
    for (size_t i = 0; i < parts.count; i++)
        om_text_printf(&text, "%s%s",
                       !i                    ? ""
                       : i + 1 < parts.count ? ", "
                                             : " and ",
                       parts.items[i]);
    return om_text_cstr(&text);
}

static const char *traced_text(om_thaw *t, const om_axis *axis) {
    return axis->least == axis->most
               ? om_format(t->ctx, "%" PRId64, axis->traced)
               : om_format(t->ctx, "between %" PRId64 " and %" PRId64, axis->least, axis->most);
}

static const char *describe_axis(om_thaw *t, const om_axis *axis, const om_node *node) {
    if (axis->asked)
        return om_format(t->ctx, "%s is to be dynamic, but axis %d of %.*s is fixed at %" PRId64,
                         axis->label, axis->source.axis, OM_S(axis->source.input->name),
                         axis->traced);
    if (!axis->evidence.node && node)
        return om_format(t->ctx, "an output is declared to follow %s, but %s fixes it at %s",
                         axis->label, om_node_label(node), traced_text(t, axis));
    return om_format(t->ctx, "%s is declared dynamic, but %s needs it to be %s", axis->label,
                     node ? om_node_label(node) : "the model", traced_text(t, axis));
}

// What tracing folds away at size 1, or for a cache, leaves nothing to find.
static void doubt_axis(om_thaw *t, const om_axis *axis) {
    const om_node *node = axis->evidence.node;
    const om_value *given = node ? om_node_input(node, 0) : NULL;
    bool open = given && given->kind == OM_VALUE_INPUT && given->shape && given->shape->rank > 1;
    for (int i = 0; open && i < given->shape->rank; i++)
        open = !om_dim_fixed(given->shape->dims[i]);
    if (open)
        om_add_doubt(t, "no size of %.*s is declared, so %s may be meant to give it one",
                     OM_S(given->name), om_node_label(node));
    if (axis->traced == 1 && !axis->batch)
        om_add_doubt(t,
                     "%s was 1 in the example, where masks and positions along it leave no trace",
                     axis->label);
    if (om_str_find(axis->source.name, "past") != SIZE_MAX ||
        om_str_find(axis->source.input->name, "past") != SIZE_MAX ||
        om_str_find(axis->source.input->name, "cache") != SIZE_MAX)
        if (!axis->batch)
            om_add_doubt(t, "positions that count on from %s may have been folded into constants",
                         axis->label);
}

static void offer_all(om_thaw *t, om_fault *fault) {
    size_t traced = t->traced_alternatives.count;
    for (size_t i = 0; i < traced + t->walk.alternatives.count; i++) {
        om_alternative one = i < traced ? t->traced_alternatives.items[traced - 1 - i]
                                        : t->walk.alternatives.items[i - traced];
        one.fault = fault;
        om_offer(t->run, one);
    }
}

static om_fault *add_fault(om_thaw *t, const tally *all) {
    om_fault *fault = NULL;
    for (size_t i = 0; i < t->axes.count; i++) {
        const om_axis *axis = t->axes.items[i];
        const om_node *node = all->first_for[i] ? all->first_for[i]
                              : axis->asked     ? NULL
                                                : all->first;
        if (axis->unexplained)
            om_add_doubt(t, "%s is left as it is, though %s seems to fix it", axis->label,
                         om_node_label(axis->unexplained));
        if (axis->held || om_is_vague(axis) || !(axis->asked || all->total))
            continue;
        const char *message = describe_axis(t, axis, node);
        if (fault)
            om_fault_note(t->run, fault, "%s", message);
        else
            fault = om_fault_add(t->run, OM_CODE_FROZEN_SIZE, node, OM_BY_RUN, "%s", message);
        if (all->limits[i])
            om_fault_note(t->run, fault,
                          "%s can be at most %" PRId64
                          ": the table that %s reads has no more entries",
                          axis->label, all->limits[i], om_node_label(all->limited_by[i]));
        doubt_axis(t, axis);
    }
    if (!fault && all->total)
        fault =
            om_fault_add(t->run, OM_CODE_FROZEN_SIZE, all->first, OM_BY_RUN,
                         "%s holds a size of the example as a constant", om_node_label(all->first));
    return fault;
}

static const om_thawed *summarize(om_thaw *t, om_fault *fault, const tally *all) {
    om_thawed *thawed = OM_NEW(t->ctx, om_thawed);
    *thawed = (om_thawed){.fault = fault, .doubted = t->walk.doubts.count > 0, .partial = all->cut};
    for (size_t i = 0; i < t->axes.count; i++) {
        const om_axis *axis = t->axes.items[i];
        if (!om_is_vague(axis) && !axis->held)
            OM_PUSH(t->ctx, thawed->axes,
                    ((om_thawed_axis){axis->source, axis->label, axis->traced, axis->least,
                                      axis->most, axis->batch}));
    }
    return thawed;
}

om_fault *om_report_thaw(om_thaw *t) {
    const tally *all = count_edits(t);
    om_fault *fault = add_fault(t, all);
    offer_all(t, fault);
    om_report_suspects(t, fault);
    if (!fault)
        return NULL;
    bool asked = false;
    for (size_t i = 0; i < t->axes.count; i++)
        asked |= t->axes.items[i]->asked && !t->axes.items[i]->held;
    for (size_t i = 0; i < t->walk.notes.count; i++)
        om_fault_note(t->run, fault, "%s", t->walk.notes.items[i]);
    for (size_t i = 0; i < t->walk.doubts.count; i++)
        om_fault_note(t->run, fault, "%s", t->walk.doubts.items[i]);
    fault->advice = asked ? t->run->exporter->name_axes : t->run->exporter->keep_sizes;
    t->run->thawed = summarize(t, fault, all);
    om_grade grade = t->walk.doubts.count ? OM_GUESS : OM_INFERRED;
    if (all->total)
        om_fault_repair(t->run, fault, grade, "take the sizes from the inputs, in %s",
                        describe_edits(t, all));
    else
        om_fault_repair(t->run, fault, grade,
                        "declare the axes dynamic; no node holds their sizes");
    return fault;
}

void om_report_conflict(om_thaw *t, const om_axis *axis, om_conflict conflict) {
    const om_node *node = conflict.need.node;
    const char *reason = conflict.reason;
    if (conflict.input)
        reason =
            om_format(t->ctx, "axis %d of input %.*s is fixed at %s", conflict.input_axis,
                      OM_S(conflict.input->name),
                      om_dim_text(t->ctx, om_size(conflict.input->shape, conflict.input_axis)));
    else if (!reason)
        reason = om_format(t->ctx, "%s %s needs it to be %s",
                           conflict.trained ? "for its weights," : "as it stands,",
                           om_node_label(node), traced_text(t, axis));
    const char *message = om_format(t->ctx, "%s %s dynamic, but %s", axis->label,
                                    axis->asked ? "is to be" : "is declared", reason);
    // A size that is merely left open may be meant to be that of the other input, or 1.
    bool loose = conflict.input && !axis->asked &&
                 (!axis->source.name.len || conflict.need.kind == OM_NEED_BROADCAST);
    om_fault *fault =
        loose ? om_warning_add(t->run, OM_CODE_FROZEN_SIZE, node, "%s", message)
              : om_fault_add(t->run, OM_CODE_FROZEN_SIZE, node, OM_BY_RUN, "%s", message);
    om_fault_symptom(t->run, fault, node, "%.*s needs %s to equal %s", OM_S(node->op_type),
                     om_dim_text(t->ctx, conflict.need.a), om_dim_text(t->ctx, conflict.need.b));
    if (conflict.input)
        fault->advice =
            om_format(t->ctx, "let that axis vary too: --dynamic %.*s:%d=%.*s",
                      OM_S(conflict.input->name), conflict.input_axis,
                      OM_S(axis->source.name.len ? axis->source.name : om_str_of("NAME")));
    else if (conflict.trained)
        fault->advice = "leave that axis as it is; another size needs other weights";
    else if (axis->asked || !axis->source.name.len)
        fault->advice = "export again with that axis dynamic; a Python loop over it must become a "
                        "scripted loop or a scan";
    else
        fault->advice =
            om_format(t->ctx, "to declare the one size that works, use --dim %.*s=%" PRId64,
                      OM_S(axis->source.name), axis->traced);
}
