// Finding the sizes that tracing froze into a model, and planning to let them vary.
//
// A walk infers the model as it would be after the planned changes. Each size there is an
// expression over the inputs' axes, and has a traced value: what it was for the example. Every
// change keeps the traced values, so the repaired model is the old one at the example's shape.
#ifndef OM_REPAIR_FROZEN_THAW_H
#define OM_REPAIR_FROZEN_THAW_H

#include "check/shapes/rule.h"
#include "repair/frozen/frozen.h"

// The dynamic axes of the inputs that share a name, or one that has none.
typedef struct om_axis {
    om_dim_source source; // the first of them
    om_dim symbol;
    const char *label;   // for messages: 'length', or axis 1 of x
    int64_t traced;      // 0 while it is unknown
    int64_t least, most; // what the evidence leaves possible for it
    om_need evidence;    // for `traced`, unless it was asked for
    int index;
    bool asked;   // by --dynamic, which gives it `traced`
    bool held;    // it cannot vary, and counts as the number `traced`
    bool cleared; // an output's declaration was tried as evidence, in vain
    bool batch;
    const om_node *unexplained; // it is held since no example fits what this node needs
} om_axis;

// A set of axes, a bit for each.
typedef uint64_t om_axes;
enum { OM_MAX_AXES = 63 };
#define OM_AXES_OTHER ((om_axes)1 << OM_MAX_AXES) // a size that follows from none of them

typedef struct om_table om_table;

typedef enum om_change_kind {
    OM_CHANGE_LIST,    // the operand holds the numbers of `shape`
    OM_CHANGE_TABLE,   // the constant operand is built anew, in `shape`
    OM_CHANGE_STRETCH, // the operand is expanded to `shape`
    OM_CHANGE_SCALAR,  // the operand is `size` to the `power`
    OM_CHANGE_POOL,    // the window grows with the input, and the result has `shape`
    OM_CHANGE_WISH,    // no edit: a Reshape should give the sizes that `shape` has
} om_change_kind;

// A node's changes are a list, newest first. For each operand, the newest counts.
typedef struct om_change om_change;
struct om_change {
    const om_change *next;
    om_change_kind kind;
    uint32_t operand;
    const om_shape *shape;
    const om_table *table;
    om_dim size; // for a list: what must not exceed `limit`, if that is set
    double power;
    int64_t limit;
    const char *doubt; // completes the node's name
    bool requested;    // by a later node; the rest are read afresh in each walk
    bool loose; // the node does this by itself: it broadcasts the table, or works out the list
};

// What speaks against a reading. Two readings closer than OM_COST_CLEAR make a guess.
enum {
    OM_COST_CLEAR = 4,
    OM_COST_REQUEST = 2,
    OM_COST_UNEVEN = 8, // a Reshape then runs only on multiples of some number
    OM_COST_CUT = 5,    // a table that follows no rule
    OM_COST_ODD = 12,   // a relation between two axes, an output that is not as declared
    OM_COST_MIXED = 30, // the rows of a batch affect each other
    OM_COST_CONFLICT = 60,
    OM_COST_UNFOUNDED = 1000, // nothing in the file suggests it; only data can
};

typedef struct om_reading {
    const om_change *changes; // all of the node's
    const char *text;         // completes "take it as"; NULL to describe the newest change
    int cost;
    int usual;  // the part of `cost` that says nothing against the readings of earlier nodes
    int slight; // the part that comes from later nodes' readings, and so is weak evidence
} om_reading;
enum { OM_MAX_READINGS = 8 };
typedef struct om_readings {
    om_reading items[OM_MAX_READINGS]; // the cheapest, cheapest first
    int count;
} om_readings;

// Sizes that no change brings into line.
typedef struct om_conflict {
    om_need need;
    const om_value *input; // the input whose fixed size is to blame, if any
    int input_axis;
    const char *reason; // where it is not just that the sizes differ
    bool trained;       // weights fix the size
} om_conflict;

// A sign that `need` held for the example, though the model runs without it.
typedef struct om_suspect {
    om_need need;
    const char *sign; // completes the node's name; NULL if only data can tell
    uint64_t place;
    bool taken, used;
} om_suspect;

typedef struct om_saved om_saved;

// What one walk finds.
typedef struct om_walk {
    OM_VEC(om_conflict) conflicts;
    OM_VEC(om_alternative) alternatives; // without their fault
    OM_VEC(const char *) doubts;
    OM_VEC(const char *) notes;
    OM_VEC(om_dim) sizes;           // distinct varying ones so far
    OM_VEC(const om_shape *) maps;  // feature maps of distinct varying sizes so far
    OM_VEC(const om_node *) hinted; // nodes whose numbers may be traced sizes
    om_map orders;                  // by size: the order of its factors
    om_map segments;                // by size: what a Concat joined into it
    om_map once;                    // the remarks, questions and steps so far
    om_need lesson;                 // it ended at this need, which tells a traced value
    int64_t cost, trouble;          // of its readings; of what they led to
    int64_t visits, last_visit;     // it ends there, unless that is 0
    size_t requests;
} om_walk;

typedef struct om_thaw {
    om_tuner tuner;
    om_run *run;
    om_ctx *ctx;
    om_dims *dims;
    const om_infer *truth;
    om_infer *at;
    OM_VEC(om_axis *) axes;
    om_map by_input;           // axes, by input and position
    om_map agreed, tables;     // caches
    const om_change **changes; // by node id
    om_walk walk;
    OM_VEC(om_saved) saved;
    OM_VEC(om_alternative) traced_alternatives;
    OM_VEC(om_suspect) suspects;
    int lessons;    // enclosing trials of traced values
    int trials;     // enclosing trials of a reading
    int revisits;   // enclosing visits on behalf of a later node
    int64_t budget; // of visits in trials
} om_thaw;

// A key for a map from two numbers, of which both may be small.
static inline uint64_t om_key(uint64_t a, uint64_t b) {
    return om_hash_mix(om_hash_mix(0x9e3779b97f4a7c15, a), b);
}

// axes.c
// Fails on a --dynamic that does not fit the inputs.
void om_find_axes(om_thaw *t);
om_axis *om_axis_at(const om_thaw *t, const om_value *input, int position);
// The union of what `of_symbol` gives for the symbols in `size`.
om_axes om_axes_by(om_dim size, om_axes (*of_symbol)(const void *, om_dim), const void *user);
om_axes om_axes_in(const om_thaw *t, om_dim size);
// The evidence has not narrowed its traced value down.
static inline bool om_is_vague(const om_axis *axis) {
    return !axis->traced || axis->most - axis->least > 4096;
}
static inline bool om_axes_have(om_axes axes, const om_axis *axis) {
    return axes >> axis->index & 1;
}
om_axes om_batch_axes(const om_thaw *t);
// With a stand-in for each axis whose traced value is unknown.
double om_traced(const om_thaw *t, om_dim size);
// Whether it varies with axes whose traced values are all known.
bool om_is_thawed(const om_thaw *t, om_dim size);
// Whether they are equal for many sizes of the same axes, as 2*(h//2) and h are.
bool om_can_agree(om_thaw *t, om_dim a, om_dim b);
// Whether it ties axes to each other, as total == past + 1 does, rather than to a number.
bool om_is_relation(const om_thaw *t, om_need need);

// walk.c
void om_take_walk(om_thaw *t, int64_t last_visit);
// The operand's shape under the node's changes. It may stand for an attribute of an older opset.
const om_shape *om_shape_in(const om_thaw *t, const om_node *node, size_t index);
const om_change *om_change_of(const om_change *changes, size_t operand);
const om_change *om_add_change(om_thaw *t, const om_change *changes, om_change change);
// Sets one entry of the list that is `operand`.
om_change om_entry_change(om_thaw *t, const om_shape *list, size_t operand, int index, om_dim size);
// The list as the file has it, with its numbers; else NULL.
const om_shape *om_own_list(const om_thaw *t, const om_node *node, size_t index);
// The attribute that holds the operand in older opsets, if the node has it.
om_attr *om_list_attribute(const om_node *node, size_t index);
// Infers the node under its changes and `extra`, and returns what it needs.
om_needs om_infer_changed(om_thaw *t, const om_node *node, const om_change *extra);
// Visits an earlier node again, after a change to it or its operands.
void om_revisit(om_thaw *t, const om_node *node);
// Infers the node, and brings what it needs into line.
void om_finish_node(om_thaw *t, const om_node *node);

// Everything that a trial or a request changes can be taken back.
typedef struct om_mark {
    size_t saved, conflicts, requests;
    int64_t cost, trouble;
} om_mark;
om_mark om_mark_now(const om_thaw *t);
void om_take_back(om_thaw *t, om_mark mark);
// Sets the pointer at `place`.
void om_set(om_thaw *t, void *place, const void *pointer);
void om_set_changes(om_thaw *t, const om_node *node, const om_change *changes);
// True the first time in a walk for each key; false in a trial.
bool om_first_time(om_thaw *t, uint64_t key);
// Each kind of doubt or note, as its format tells, is kept once.
void om_add_doubt(om_thaw *t, const char *format, ...) OM_PRINTF(2, 3);
void om_add_note(om_thaw *t, const char *format, ...) OM_PRINTF(2, 3);
void om_add_conflict(om_thaw *t, om_conflict conflict);

// choose.c
void om_add_reading(om_readings *readings, om_reading reading);
// Gives the node the reading that fits best with the nodes after it, and offers its rivals.
void om_choose(om_thaw *t, const om_node *node, om_readings *readings);

// meet.c
// True if it changed something, so that the node must be inferred again.
bool om_meet(om_thaw *t, om_need need);
// Holds the outputs against their declarations.
void om_meet_outputs(om_thaw *t);
// Whether the output is declared to follow `axis` at `position`, and has a fixed size there.
om_axis *om_unfollowed_axis(const om_thaw *t, const om_decl *output, int position);

// request.c
typedef struct om_request {
    om_dim size;
    om_conflict *conflict; // learns what stood in the way
    int depth;
    bool loose;   // the node that asks would broadcast
    bool weights; // it takes this operand for trained weights
} om_request;
// Tries to give that axis of the operand the size, by changing what fixed it.
bool om_request_operand(om_thaw *t, const om_node *node, size_t operand, int axis,
                        om_request request);
bool om_request_result(om_thaw *t, om_value *value, int axis, om_request request);
// The same for whichever operand brings `have` into the need.
bool om_request_need(om_thaw *t, om_need need, om_dim have, om_request request);

// learn.c
// Settles traced values from the lesson of the last walk. False if none fit.
bool om_learn(om_thaw *t);

// suspects.c
// Reads the true shapes, so call it before any walk. True if one counts as evidence.
bool om_find_suspects(om_thaw *t);
// True if one of them has settled a traced value.
bool om_learn_from_suspects(om_thaw *t);
void om_report_suspects(om_thaw *t, om_fault *fault);

// factors.c: a size as the ordered factors that were merged into it.
enum { OM_MAX_PIECES = 48 };
typedef struct om_piece {
    om_dim size;
    double traced;
    double before; // the product of all earlier pieces
    int axis;
} om_piece;
// Returns how many there are, or -1.
int om_pieces_of(om_thaw *t, int rank, const om_dim *sizes, om_piece *pieces);
// The sizes that a Concat joined into this one, and how many; else 0.
int om_segments_of(const om_thaw *t, om_dim size, const om_dim **segments);
// Remembers the order in which the node merges sizes.
void om_record_orders(om_thaw *t, const om_node *node);

// How a node's constants can be read. Each calls om_choose.
// reshape.c
void om_read_reshape(om_thaw *t, const om_node *node);
bool om_request_reshape(om_thaw *t, const om_node *node, int axis, om_request request);
// cuts.c
void om_read_slice(om_thaw *t, const om_node *node);
void om_read_split(om_thaw *t, const om_node *node);
void om_read_pad(om_thaw *t, const om_node *node);
bool om_request_slice(om_thaw *t, const om_node *node, int axis, om_request request);
// growth.c
void om_read_growth(om_thaw *t, const om_node *node);
void om_read_resize(om_thaw *t, const om_node *node);
void om_read_pool(om_thaw *t, const om_node *node);
bool om_request_growth(om_thaw *t, const om_node *node, int axis, om_request request);
bool om_is_squeezed(const om_node *pool);
// indices.c
void om_read_paired(om_thaw *t, const om_node *node);
void om_read_count(om_thaw *t, const om_node *node);
void om_read_gather(om_thaw *t, const om_node *node);
// Counts a step of `width` entries along `size`; enough of them are an unrolled loop.
void om_count_step(om_thaw *t, const om_node *node, om_dim size, int64_t start, int64_t width);
// scalars.c
void om_read_scalar(om_thaw *t, const om_node *node);
// The cost of reading `number` as `size`: `cost` if that is its traced value, OM_COST_UNFOUNDED if
// a search could find it to be, and else -1.
int om_cost_as(const om_thaw *t, om_dim size, double number, int cost);

// apply.c
// Whether the change is the one that counts for its operand, and alters what the file has.
bool om_is_edit(const om_thaw *t, const om_node *node, const om_change *change);
// Returns a node that could not be changed, since a size was out of its reach; else NULL.
const om_node *om_apply_changes(om_thaw *t);

// report.c
// The fault that the planned changes repair; NULL if there are none.
om_fault *om_report_thaw(om_thaw *t);
void om_report_conflict(om_thaw *t, const om_axis *axis, om_conflict conflict);

#endif
