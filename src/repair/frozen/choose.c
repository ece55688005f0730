// Choosing among the readings of a node's constants, by what each leads to.
#include "repair/frozen/thaw.h"

// How many nodes a trial follows, and a trial within a trial.
static const int HORIZONS[] = {240, 60};
enum { MOST_ALTERNATIVES = 400, UNLIKELY = 3, UNFOUNDED = 5 };

void om_add_reading(om_readings *readings, om_reading reading) {
    int at = readings->count;
    if (reading.cost < 0 || (at == OM_MAX_READINGS && reading.cost >= readings->items[--at].cost))
        return;
    readings->count = at + 1;
    for (; at > 0 && readings->items[at - 1].cost > reading.cost; at--)
        readings->items[at] = readings->items[at - 1];
    readings->items[at] = reading;
}

// Goes on as if the reading were right. Returns all that this costs.
static int try_reading(om_thaw *t, const om_node *node, const om_reading *reading, bool *troubled) {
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
    int64_t cost = refuted ? OM_COST_UNFOUNDED / 2 : t->walk.cost - mark.cost + trouble;
    *troubled = refuted || trouble > 0;
    om_take_back(t, mark);
    t->budget -= visits - t->at->visits_left;
    t->at->visits_left = visits;
    return reading->cost + (int)(cost < OM_COST_UNFOUNDED / 2 ? cost : OM_COST_UNFOUNDED / 2);
}

// Ranks the readings anew. One that is clearly less likely gets a trial only if the likeliest runs
// into trouble.
static void look_ahead(om_thaw *t, const om_node *node, om_readings *readings) {
    int likeliest = readings->items[0].cost, rival = readings->items[1].cost;
    if (t->revisits || t->trials >= (int)OM_COUNT(HORIZONS) || t->budget <= 0 ||
        rival >= OM_COST_UNFOUNDED || (t->trials && rival >= likeliest + OM_COST_CLEAR))
        return;
    om_readings ranked = {0};
    bool troubled = false, ignored;
    int ahead = 0;
    for (int i = 0; i < readings->count; i++) {
        om_reading reading = readings->items[i];
        bool close = reading.cost < likeliest + OM_COST_CLEAR;
        if (close || (troubled && !t->trials && reading.cost < OM_COST_UNFOUNDED))
            reading.cost = try_reading(t, node, &reading, i ? &ignored : &troubled);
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

static void offer(om_thaw *t, const om_node *node, const om_readings *readings, uint64_t place,
                  int chosen) {
    int best = readings->items[0].cost;
    bool guess = readings->items[1].cost < best + OM_COST_CLEAR;
    if (t->revisits || !om_first_time(t, place) ||
        (!guess && !chosen && t->walk.alternatives.count > MOST_ALTERNATIVES))
        return;
    for (int i = 0; i < readings->count; i++) {
        int cost = readings->items[i].cost;
        bool close = guess && cost < best + OM_COST_CLEAR;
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
            t->walk.cost += own.items[i].cost;
            break;
        }
    }
    om_set_changes(t, node, changes);
}
