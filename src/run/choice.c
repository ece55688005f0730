#include "run/run.h"

uint64_t om_place(const char *question, const om_node *node, const om_value *value) {
    uint64_t place = om_hash(om_str_of(question));
    if (node) {
        // Ids of added and copied nodes depend on the choices; offsets in the file do not.
        const om_node *read = node->source.len || !node->origin ? node : node->origin;
        if (read->source.len)
            place = om_hash_mix(place, (uintptr_t)read->source.ptr -
                                           (uintptr_t)node->graph->model->source.ptr);
    }
    return value ? om_hash_mix(place, om_hash(value->name)) : place;
}

uint64_t om_output_place(om_str name) {
    return om_hash_mix(om_place("output", NULL, NULL), om_hash(name));
}

static const om_choice *find_choice(const om_run *run, uint64_t place) {
    for (size_t i = run->choices.count; i-- > 0;)
        if (run->choices.items[i].place == place)
            return &run->choices.items[i];
    return NULL;
}

int om_chosen(const om_run *run, uint64_t place) {
    const om_choice *choice = find_choice(run, place);
    return choice ? choice->option : 0;
}

bool om_is_settled(const om_run *run, uint64_t place) {
    return find_choice(run, place) != NULL;
}

void om_offer(om_run *run, om_alternative alternative) {
    alternative.applied = om_chosen(run, alternative.choice.place) == alternative.choice.option;
    alternative.listed = alternative.listed && alternative.fault;
    om_alternative *kept = om_copy(run->ctx, &alternative, 1, sizeof alternative);
    OM_PUSH(run->ctx, run->alternatives, kept);
    if (kept->listed)
        OM_PUSH(run->ctx, kept->fault->alternatives, kept);
}
