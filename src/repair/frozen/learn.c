// Working out the example's sizes, in a model whose inputs are declared dynamic. A node that works
// for one size only gives an equation. Where that has several solutions, each gets a trial walk.
#include "repair/frozen/thaw.h"

#include <inttypes.h>
#include <math.h>

enum { LARGEST = 1 << 20, MOST_UNKNOWNS = 4, MOST_VALUES = 40, MOST_TRIED = 16, HORIZON = 600 };
enum { MOST_SOLVED = 20000, BY_POSITION = 3, BY_VALUE = 1, MOST_NESTED_WALKS = 6 };

typedef struct span {
    int64_t least, most; // empty if `most` is below `least`
} span;

// A value that an axis could have had, and how many constants point to it.
typedef struct hint {
    span values;
    int votes;
} hint;

typedef struct solution {
    span values[MOST_UNKNOWNS];
    int64_t cost;
} solution;

typedef struct lesson {
    om_thaw *t;
    om_need need;
    om_axis *unknowns[MOST_UNKNOWNS];
    hint hints[MOST_UNKNOWNS][MOST_VALUES];
    int count, hint_counts[MOST_UNKNOWNS], solved;
    solution current, best[MOST_TRIED];
    int found;
} lesson;

static double gap_at(om_thaw *t, om_axis *axis, om_dim a, om_dim b, int64_t value) {
    int64_t traced = axis->traced;
    axis->traced = value;
    double left = om_traced(t, a), right = om_traced(t, b);
    axis->traced = traced;
    return om_same_size(left, right) ? 0 : left - right;
}

// The values of `axis` that make the sizes equal, if their difference changes its sign once.
static span solve(om_thaw *t, om_axis *axis, om_dim a, om_dim b) {
    double sign = gap_at(t, axis, a, b, LARGEST) > 0 ? 1 : -1;
    int64_t edges[2];
    for (int past = 0; past < 2; past++) {
        int64_t low = 1, high = LARGEST;
        while (low < high) {
            int64_t middle = low + (high - low) / 2;
            double gap = sign * gap_at(t, axis, a, b, middle);
            if (past ? gap > 0 : gap >= 0)
                high = middle;
            else
                low = middle + 1;
        }
        edges[past] = low;
    }
    span found = {edges[0], edges[1] - 1};
    return found.most >= found.least && gap_at(t, axis, a, b, found.least) == 0 ? found
                                                                                : (span){1, 0};
}

static span common(span a, span b) {
    return (span){a.least > b.least ? a.least : b.least, a.most < b.most ? a.most : b.most};
}

// Examples have round sizes.
static int64_t roundest(span values) {
    int64_t value = values.most;
    while ((value & (value - 1)) >= values.least)
        value &= value - 1;
    return value;
}

static void add_hint(lesson *self, om_dim size, int64_t number, int votes) {
    om_thaw *t = self->t;
    om_axes axes = om_axes_in(t, size), unknown = 0;
    for (int k = 0; k < self->count; k++)
        unknown |= (om_axes)1 << self->unknowns[k]->index;
    for (int k = 0; number > 0 && k < self->count; k++) {
        if ((axes & unknown) != (om_axes)1 << self->unknowns[k]->index)
            continue;
        span values = solve(t, self->unknowns[k], size, om_dim_int(t->dims, number));
        hint *hints = self->hints[k];
        int at = 0;
        while (at < self->hint_counts[k] && memcmp(&hints[at].values, &values, sizeof values) != 0)
            at++;
        if (values.most < values.least || at == MOST_VALUES)
            continue;
        self->hint_counts[k] += at == self->hint_counts[k];
        hints[at].values = values;
        hints[at].votes = votes > hints[at].votes ? votes : hints[at].votes;
    }
}

// An entry of a Reshape's target, or two in a row, or a pooling's window may be an axis as traced.
static void add_node_hints(lesson *self, const om_node *node) {
    om_thaw *t = self->t;
    const om_shape *x = om_shape_in(t, node, 0), *list = om_own_list(t, node, 1);
    const om_attr *kernel = om_node_attr(node, "kernel_shape");
    if (node->op == OM_OP_Split) {
        const om_dim *segments;
        om_dim whole = om_size(x, (int)(om_attr_int(node, "axis", 0) % OM_SIZES_ROOM));
        int parts = whole && list ? om_segments_of(t, whole, &segments) : 0;
        for (int i = 0; parts && parts == list->count && i < parts; i++)
            if (om_dim_fixed(list->data[i]))
                add_hint(self, segments[i], list->data[i]->number, BY_POSITION);
        return;
    }
    om_piece pieces[OM_MAX_PIECES];
    int count = x ? om_pieces_of(t, x->rank, x->dims, pieces) : -1;
    for (int i = 0; i < count; i++) {
        om_dim size = pieces[i].size;
        int axis = pieces[i].axis, rough = count > x->rank;
        if (kernel && kernel->kind == OM_ATTR_INTS && axis >= 2 && (size_t)axis < kernel->count + 2)
            add_hint(self, x->dims[axis], kernel->ints[axis - 2], BY_POSITION);
        for (int j = 0; list && !om_dim_fixed(size) && j < list->count; j++) {
            om_dim entry = list->data[j];
            om_dim pair = j ? om_dim_mul(t->dims, list->data[j - 1], entry) : NULL;
            bool aligned = j == axis || list->count - j == x->rank - axis;
            bool in_turn = j == i || list->count - j == count - i;
            if (om_dim_fixed(entry))
                add_hint(self, size, entry->number,
                         in_turn   ? BY_POSITION
                         : aligned ? BY_POSITION - rough
                                   : BY_VALUE);
            if (om_dim_fixed(pair))
                add_hint(self, size, pair->number, j - 1 <= axis + 1 ? BY_POSITION - 1 : BY_VALUE);
        }
    }
}

// A size that is merged here is often taken apart again further on.
static void add_later_hints(lesson *self, om_dim size) {
    om_piece pieces[OM_MAX_PIECES];
    int count = om_pieces_of(self->t, 1, &size, pieces), left = HORIZON;
    int64_t whole = om_dim_divisor(size == self->need.a ? self->need.b : self->need.a);
    for (const om_node *node = self->need.node; node && left--; node = node->next) {
        const om_shape *list = node->op == OM_OP_Reshape ? om_own_list(self->t, node, 1) : NULL;
        for (int j = 0; list && j < list->count; j++) {
            int64_t number = om_dim_fixed(list->data[j]) ? list->data[j]->number : 0;
            for (int i = 0; number > 0 && whole % number == 0 && i < count; i++)
                add_hint(self, pieces[i].size, number, BY_VALUE);
        }
    }
}

// A sum, as over the levels of a feature pyramid, has no factors. Try the multiples of its stride.
static void add_period_hints(lesson *self) {
    int64_t period = om_dim_period(self->need.a, LARGEST) * om_dim_period(self->need.b, LARGEST);
    for (int k = 0; k < self->count; k++) {
        self->hint_counts[k] = 0;
        for (int64_t i = 1; i <= MOST_VALUES; i++)
            add_hint(self, self->unknowns[k]->symbol, i * period, 0);
    }
}

// Each factor of one side may be any divisor of the other.
static void add_divisor_hints(lesson *self, om_dim size, om_dim other) {
    om_piece pieces[OM_MAX_PIECES];
    int count = om_pieces_of(self->t, 1, &size, pieces);
    int64_t number = size->term_count > 1 ? 0 : om_dim_divisor(other);
    for (int64_t divisor = 1; divisor <= number && divisor <= 4096; divisor++) {
        for (int i = 0; number % divisor == 0 && i < count; i++)
            add_hint(self, pieces[i].size, divisor, 0);
        for (size_t i = 0; number % divisor == 0 && count == 1 && i < self->t->walk.sizes.count;
             i++)
            add_hint(self, self->t->walk.sizes.items[i], divisor, 0);
    }
}

static void keep(lesson *self) {
    solution next = self->current;
    next.cost = 0;
    for (int k = 0; k < self->count; k++) {
        int votes = 0;
        for (int i = 0; i < self->hint_counts[k]; i++) {
            span shared = common(self->hints[k][i].values, next.values[k]);
            if (shared.most >= shared.least && self->hints[k][i].votes > votes)
                votes = self->hints[k][i].votes;
        }
        // Batches are small, other axes are not, and images are not far from square.
        const om_axis *axis = self->unknowns[k], *earlier = self->unknowns[k ? k - 1 : 0];
        span own = next.values[k], other = next.values[k ? k - 1 : 0];
        int odd = axis->batch ? (own.least > 4) + 2 * (own.least > 8) : 3 * (own.most < 3);
        if (!axis->batch && !earlier->batch && axis->source.input == earlier->source.input)
            odd += 3 * (own.least > 3 * other.most || other.least > 3 * own.most);
        next.cost += 2 * (int64_t)(BY_POSITION - votes + odd);
    }
    for (int i = 0; i < self->found; i++)
        if (!memcmp(self->best[i].values, next.values, sizeof next.values))
            return;
    bool is_full = self->found == MOST_TRIED;
    int at = self->found - is_full;
    if (is_full && next.cost >= self->best[at].cost)
        return;
    self->found = at + 1;
    for (; at > 0 && self->best[at - 1].cost > next.cost; at--)
        self->best[at] = self->best[at - 1];
    self->best[at] = next;
}

static void enumerate(lesson *self, int index) {
    om_axis *axis = self->unknowns[index];
    int64_t traced = axis->traced;
    span allowed = traced ? (span){axis->least, axis->most} : (span){1, LARGEST};
    bool last = index + 1 == self->count || index + 1 == MOST_UNKNOWNS;
    if (last && self->solved++ < MOST_SOLVED)
        allowed = common(allowed, solve(self->t, axis, self->need.a, self->need.b));
    for (int i = last ? -1 : 0; i < self->hint_counts[index] && self->solved < MOST_SOLVED; i++) {
        span values = i < 0 ? allowed : common(allowed, self->hints[index][i].values);
        if (values.most < values.least)
            continue;
        self->current.values[index] = values;
        axis->traced = roundest(values);
        if (last)
            keep(self);
        else
            enumerate(self, index + 1);
    }
    axis->traced = traced;
}

static void adopt(lesson *self, const solution *chosen) {
    for (int k = 0; k < self->count; k++) {
        om_axis *axis = self->unknowns[k];
        axis->least = chosen->values[k].least;
        axis->most = chosen->values[k].most;
        axis->traced = roundest(chosen->values[k]);
        if (!axis->evidence.a)
            axis->evidence = self->need;
    }
    self->t->tables = (om_map){0};
    memset(self->t->changes, 0, self->t->run->model->node_count * sizeof *self->t->changes);
}

static const char *describe(const lesson *self, const solution *one) {
    om_text text = {.ctx = self->t->ctx};
    for (int k = 0; k < self->count; k++)
        om_text_printf(&text, "%s %s as %" PRId64, k ? "," : "the example had",
                       self->unknowns[k]->label, roundest(one->values[k]));
    return om_text_cstr(&text);
}

static bool overlap(const lesson *self, const solution *a, const solution *b) {
    for (int k = 0; k < self->count; k++) {
        span shared = common(a->values[k], b->values[k]);
        if (shared.most < shared.least)
            return false;
    }
    return true;
}

// What the nodes up to `last_visit` cost under these values, and the likeliest of those to come.
static int64_t try_solution(lesson *self, const solution *tried, int64_t last_visit) {
    om_thaw *t = self->t;
    om_axis before[OM_MAX_AXES];
    for (size_t i = 0; i < t->axes.count; i++)
        before[i] = *t->axes.items[i];
    adopt(self, tried);
    t->lessons++;
    om_take_walk(t, last_visit);
    for (int i = 0; i < MOST_NESTED_WALKS && t->walk.lesson.a && om_learn(t); i++)
        om_take_walk(t, last_visit);
    t->lessons--;
    for (size_t i = 0; i < t->axes.count; i++)
        *t->axes.items[i] = before[i];
    return t->walk.cost + t->walk.trouble + (t->walk.lesson.a ? 4 * OM_COST_CONFLICT : 0);
}

static const solution *choose(lesson *self) {
    om_thaw *t = self->t;
    if (t->lessons)
        return self->best;
    int64_t last_visit = t->walk.visits + HORIZON;
    solution *best = self->best;
    for (int i = 0; self->found > 1 && i < self->found; i++) {
        solution tried = best[i];
        tried.cost = tried.cost / 2 + try_solution(self, &tried, last_visit);
        int at = i;
        for (; at > 0 && best[at - 1].cost > tried.cost; at--)
            best[at] = best[at - 1];
        best[at] = tried;
    }
    uint64_t place =
        om_key(om_place("traced sizes", self->need.node, NULL), (uint64_t)self->unknowns[0]->index);
    bool guess = false;
    for (int i = self->found; self->found > 1 && i-- > 0;) {
        bool close =
            i ? best[i].cost < best[0].cost + OM_COST_CLEAR && !overlap(self, best, best + i)
              : guess;
        guess |= close;
        OM_PUSH(t->ctx, t->traced_alternatives,
                ((om_alternative){.choice = {place, i},
                                  .node = self->need.node,
                                  .repair = describe(self, best + i),
                                  .unlikeliness = close ? i > 0 : 4,
                                  .listed = close}));
    }
    int chosen = om_chosen(t->run, place);
    return best + (chosen < self->found ? chosen : 0);
}

bool om_learn(om_thaw *t) {
    lesson *self = OM_NEW(t->ctx, lesson);
    self->t = t;
    self->need = t->walk.lesson;
    om_axes left = om_axes_in(t, self->need.a), right = om_axes_in(t, self->need.b),
            axes = left | right;
    // Traced values that are known roughly are made more exact only once none is unknown.
    for (int rough = 0; rough < 2 && !self->count; rough++) {
        for (size_t i = 0; i < t->axes.count; i++) {
            om_axis *axis = t->axes.items[i];
            if (!om_axes_have(axes, axis) || axis->held ||
                (rough ? axis->least == axis->most : axis->traced != 0))
                continue;
            // An axis that both sides have as a factor says nothing.
            if (om_dim_exact_div(t->dims, self->need.a, axis->symbol) &&
                om_dim_exact_div(t->dims, self->need.b, axis->symbol))
                continue;
            if (self->count == MOST_UNKNOWNS)
                return false;
            self->unknowns[self->count++] = axis;
        }
    }
    if (!self->count)
        return false;
    for (size_t i = t->walk.hinted.count; i-- > 0;)
        add_node_hints(self, t->walk.hinted.items[i]);
    if (self->count > 1) {
        add_later_hints(self, om_dim_fixed(self->need.a) ? self->need.b : self->need.a);
        add_divisor_hints(self, self->need.a, self->need.b);
        add_divisor_hints(self, self->need.b, self->need.a);
    }
    enumerate(self, 0);
    if (!self->found && self->count > 1) {
        add_period_hints(self);
        enumerate(self, 0);
    }
    if (self->found)
        adopt(self, choose(self));
    return self->found > 0;
}
