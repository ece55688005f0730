// Choosing among the readings of a node's constants, by what each leads to.
#include "repair/frozen/thaw.h"

// How many nodes a trial follows, and trials within trials.
static const int HORIZONS[] = {240, 60, 4};
enum { MOST_ALTERNATIVES = 400, UNLIKELY = 3, UNFOUNDED = 5 };

void om_add_reading(om_readings *readings, om_reading reading) {
    bool is_full = readings->count == OM_MAX_READINGS;
    int at = readings->count - is_full;
    if (reading.cost < 0 || (is_full && reading.cost >= readings->items[at].cost))
        return;
    readings->count = at + 1;
    for (; at > 0 && readings->items[at - 1].cost > reading.cost; at--)
        readings->items[at] = readings->items[at - 1];
    readings->items[at] = reading;
}

// Goes on as if the reading were right. Adds what this costs, and says whether it needed any help.
static bool try_reading(om_thaw *t, const om_node *node, om_reading *reading) {
    om_mark mark = om_mark_now(t);
    int64_t visits = t->at->visits_left;
    int steps = HORIZONS[t->trials++];
    om_set_changes(t, node, reading->changes);
    om_finish_node(t, node);
    const om_node *next = node->next;
    // After one conflict the sizes are wrong, and more of them say nothing.
    for (; next && steps > 0 && t->walk.conflicts.count == mark.conflicts; next = next->next) {
        steps -= next->op != OM_OP_Constant;
        om_infer_node(t->at, next);
    }
    bool refuted = t->walk.conflicts.count > mark.conflicts;
    if (!next && !refuted && node->graph == t->run->model->graph)
        om_meet_outputs(t);
    t->trials--;
    int64_t trouble = t->walk.trouble - mark.trouble;
    // A later node overruled it.
    refuted |= t->changes[node->id] != reading->changes && node->op != OM_OP_Reshape;
    int64_t slight = refuted ? 0 : (t->walk.cost - mark.cost + 1) / 2;
    int64_t cost = refuted ? OM_COST_UNFOUNDED / 2 : slight + trouble;
    bool troubled = refuted || trouble > 0 || t->walk.requests > mark.requests;
    om_take_back(t, mark);
    t->budget -= visits - t->at->visits_left;
    t->at->visits_left = visits;
    reading->slight = cost < OM_COST_UNFOUNDED / 2 ? (int)slight : 0;
    reading->cost += (int)(cost < OM_COST_UNFOUNDED / 2 ? cost : OM_COST_UNFOUNDED / 2);
    return troubled;
}

// Ranks the readings anew. One that is clearly less likely gets a trial only if the likeliest runs
// into trouble.
static void look_ahead(om_thaw *t, const om_node *node, om_readings *readings) {
    int likeliest = readings->items[0].cost, rival = readings->items[1].cost;
    if (t->revisits || t->trials >= (int)OM_COUNT(HORIZONS) || t->budget <= 0 ||
        rival >= OM_COST_UNFOUNDED || (t->trials && rival >= likeliest + OM_COST_CLEAR))
        return;
    om_readings ranked = {0};
    bool troubled = false;
    int ahead = 0;
    for (int i = 0; i < readings->count; i++) {
        om_reading reading = readings->items[i];
        bool close = reading.cost < likeliest + OM_COST_CLEAR;
        if (close || (troubled && !t->trials && reading.cost < OM_COST_UNFOUNDED))
            troubled |= try_reading(t, node, &reading) && i == 0;
        else
            reading.cost += ahead;
        if (i == 0)
            ahead = reading.cost - likeliest;
        om_add_reading(&ranked, reading);
    }
    *readings = ranked;
}

static const char *describe(om_thaw *t, const om_reading *reading) {
    if (reading->text)
        return reading->text;
    const om_shape *list = reading->changes->shape;
    return list->rank ? om_sizes_text(t->ctx, list->count, list->data)
                      : om_dim_text(t->ctx, list->data[0]);
}

// The same question about many nodes, as in the layers of a network, is asked once.
static uint64_t place_of(om_thaw *t, const om_node *node, const om_readings *readings) {
    uint64_t place = om_key(om_place("frozen size", NULL, NULL), node->op);
    const om_shape *x = om_shape_in(t, node, 0);
    if (x)
        place = om_key(place, om_hash(om_str_of(om_sizes_text(t->ctx, x->rank, x->dims))));
    for (int i = 0; i < readings->count && (i == 0 || readings->items[i].cost < OM_COST_UNFOUNDED);
         i++)
        place = om_key(place, om_hash(om_str_of(describe(t, &readings->items[i]))));
    return place;
}

// Later nodes that merely read less smoothly do not rule a reading out.
static bool is_close(const om_reading *best, const om_reading *rival) {
    int gap = rival->cost - best->cost;
    return gap < OM_COST_CLEAR ||
           (gap < 2 * OM_COST_CLEAR && gap - (rival->slight - best->slight) < OM_COST_CLEAR);
}

static void offer(om_thaw *t, const om_node *node, const om_readings *readings, uint64_t place,
                  int chosen) {
    bool guess = false;
    for (int i = 1; i < readings->count; i++)
        guess |= is_close(readings->items, &readings->items[i]);
    if (t->revisits || !om_first_time(t, place) ||
        (!guess && !chosen && t->walk.alternatives.count > MOST_ALTERNATIVES))
        return;
    for (int i = 0; i < readings->count; i++) {
        int cost = readings->items[i].cost;
        bool close = guess && is_close(readings->items, &readings->items[i]);
        if (!close && i != chosen && !t->run->exploring)
            continue;
        const char *repair =
            om_format(t->ctx, "%s: %s", om_node_label(node), describe(t, &readings->items[i]));
        int unlikeliness = close ? i > 0 : cost >= OM_COST_UNFOUNDED ? UNFOUNDED : UNLIKELY;
        OM_PUSH(t->ctx, t->walk.alternatives,
                ((om_alternative){.choice = {place, i},
                                  .node = node,
                                  .repair = repair,
                                  .unlikeliness = unlikeliness,
                                  .listed = close}));
    }
}

void om_choose(om_thaw *t, const om_node *node, om_readings *readings) {
    if (!readings->count)
        return;
    om_readings own = *readings;
    int chosen = 0;
    if (readings->count > 1)
        look_ahead(t, node, readings);
    if (readings->count > 1 && !t->trials) {
        uint64_t place = place_of(t, node, readings);
        chosen = om_chosen(t->run, place);
        chosen = chosen < readings->count ? chosen : 0;
        offer(t, node, readings, place, chosen);
    }
    const om_change *changes = readings->items[chosen].changes;
    for (int i = 0; i < own.count; i++) {
        if (own.items[i].changes == changes) {
            t->walk.cost += own.items[i].cost - own.items[i].usual;
            break;
        }
    }
    om_set_changes(t, node, changes);
}
