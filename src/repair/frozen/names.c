// Axes of the inputs that share a name, though no node ties their sizes. Whether they ever differ
// is not in the file, so this is a warning until data shows that they do.
#include "repair/frozen/kin.h"

#include "ir/edit.h"
#include "repair/frozen/thaw.h"

typedef struct namesakes {
    om_dim symbols[OM_MAX_AXES];
    om_axes tied[OM_MAX_AXES]; // to each, itself among them
    int count;
} namesakes;

static om_str name_of(const namesakes *all, int index) {
    return all->symbols[index]->source->name;
}

static void collect(namesakes *all, const om_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const om_shape *shape = om_decl_shape(&graph->inputs, i);
        for (int j = 0; shape && !shape->sequence && j < shape->rank; j++) {
            om_dim size = shape->dims[j];
            if (!size || !size->source || !size->source->name.len || all->count == OM_MAX_AXES)
                continue;
            all->tied[all->count] = (om_axes)1 << all->count;
            all->symbols[all->count++] = size;
        }
    }
}

// The first axis that is not tied to the first of its name, which `first` is set to; or -1.
static int find_stray(const namesakes *all, int from, int *first) {
    for (int i = from; i < all->count; i++) {
        for (*first = 0; !om_str_eq(name_of(all, *first), name_of(all, i));)
            ++*first;
        if (!(all->tied[i] >> *first & 1))
            return i;
    }
    return -1;
}

static om_axes axis_among(const void *user, om_dim symbol) {
    const namesakes *all = user;
    for (int i = 0; i < all->count; i++)
        if (all->symbols[i] == symbol)
            return (om_axes)1 << i;
    return symbol->source ? 0 : OM_AXES_OTHER;
}

// False if none strays, or if sizes that inference cannot follow may tie them.
static bool tie(namesakes *all, om_needs needs) {
    int first;
    bool strays = find_stray(all, 0, &first) >= 0;
    for (size_t i = 0; strays && i < needs.count; i++) {
        om_axes met = om_axes_by(needs.items[i].a, axis_among, all) |
                      om_axes_by(needs.items[i].b, axis_among, all);
        if (met & OM_AXES_OTHER)
            return false;
        om_axes joined = 0;
        for (int k = 0; k < all->count; k++)
            joined |= met >> k & 1 ? all->tied[k] : 0;
        bool news = false;
        for (int k = 0; k < all->count; k++) {
            news |= (joined >> k & 1) && all->tied[k] != joined;
            all->tied[k] = joined >> k & 1 ? joined : all->tied[k];
        }
        strays = !news || find_stray(all, 0, &first) >= 0;
    }
    return strays;
}

void om_forget_name(om_model *model, om_str name) {
    om_graphs graphs = om_all_graphs(model);
    for (size_t i = 0; name.len && i < graphs.count; i++) {
        om_graph *graph = graphs.items[i];
        om_decls *lists[] = {&graph->outputs, &graph->value_infos, &graph->inputs};
        for (size_t list = 0; list < (graph->owner ? 3U : 2U); list++) {
            for (size_t k = 0; k < lists[list]->count; k++) {
                om_decl *decl = lists[list]->items[k];
                for (int j = 0; j < decl->rank; j++) {
                    if (!om_str_eq(decl->dims[j].name, name))
                        continue;
                    decl->dims[j].name.len = 0;
                    om_touch_decl(graph, decl);
                }
            }
        }
    }
}

// The names of all declarations follow from the inputs' anew.
static void rename_axes(om_run *run, const namesakes *all, int stray, om_str name) {
    om_graph *graph = run->model->graph;
    for (int i = 0; i < all->count; i++) {
        const om_dim_source *source = all->symbols[i]->source;
        if (!(all->tied[stray] >> i & 1) || !om_str_eq(source->name, name_of(all, stray)))
            continue;
        for (size_t k = 0; k < graph->inputs.count; k++) {
            if (graph->inputs.items[k]->value != source->input)
                continue;
            graph->inputs.items[k]->dims[source->axis].name = name;
            om_touch_decl(graph, graph->inputs.items[k]);
        }
    }
    om_forget_name(run->model, name_of(all, stray));
    om_redeclare_shapes(om_infer_model(run->model, NULL, NULL));
}

uint64_t om_name_place(om_str input, int axis) {
    return om_key(om_key(om_place("shared name", NULL, NULL), om_hash(input)), (uint64_t)axis);
}

static bool part(om_run *run, const namesakes *all, int first, int stray) {
    const om_dim_source *kept = all->symbols[first]->source, *other = all->symbols[stray]->source;
    const char *name = om_format(run->ctx, "%.*s_%.*s_%d", OM_S(other->name),
                                 OM_S(other->input->name), other->axis);
    const char *both =
        om_format(run->ctx, "axis %d of %.*s and axis %d of %.*s are both named '%.*s'", kept->axis,
                  OM_S(kept->input->name), other->axis, OM_S(other->input->name), OM_S(kept->name));
    const char *repair = om_format(run->ctx, "name the second '%s'", name);
    uint64_t place = om_name_place(other->input->name, other->axis);
    om_fault *fault = om_chosen(run, place)
                          ? om_fault_add(run, OM_CODE_SHARED_DIM_NAME, NULL, OM_BY_RUN,
                                         "%s, but their sizes differ in the data", both)
                          : NULL;
    if (run->exploring)
        om_offer(run, (om_alternative){.choice = {place, 1}, .fault = fault, .repair = repair});
    if (fault && om_fault_repair(run, fault, OM_EXACT, "%s", repair)) {
        rename_axes(run, all, stray, om_str_of(name));
        return true;
    }
    // Rows that never meet are still one batch, and a mask is often read by position.
    bool masks = om_str_find(kept->input->name, "mask") != SIZE_MAX ||
                 om_str_find(other->input->name, "mask") != SIZE_MAX;
    if (!fault && !masks && kept->axis > 0 && other->axis > 0 && !om_is_named_batch(kept->name))
        om_fault_note(run,
                      om_warning_add(run, OM_CODE_SHARED_DIM_NAME, NULL,
                                     "%s, but no node needs them to be equal", both),
                      "ONNX Runtime can fail where they differ; if they may, use --dynamic "
                      "%.*s:%d=%s",
                      OM_S(other->input->name), other->axis, name);
    return false;
}

bool om_part_shared_names(om_run *run, const om_infer *truth) {
    namesakes all = {.count = 0};
    collect(&all, run->model->graph);
    if (!tie(&all, truth->needs))
        return false;
    bool changed = false;
    om_axes done = 0;
    for (int first, i = 0; (i = find_stray(&all, i, &first)) >= 0; i++) {
        if (!(done >> i & 1))
            changed |= part(run, &all, first, i);
        done |= all.tied[i];
    }
    return changed;
}
