// The walk that infers shapes, and what it finds on the way. It edits nothing.
#ifndef OM_CHECK_SHAPES_INFER_H
#define OM_CHECK_SHAPES_INFER_H

#include "ir/shape.h"
#include "run/run.h"

// Who refuses a node that breaks a rule. The checker, and ONNX Runtime as it loads, do so only
// where their own inference knows the shapes: see `om_observer`.
enum {
    OM_FAILS_NOWHERE = 0, // suspect, but valid
    OM_FAILS_RUN = OM_BY_RUN,
    OM_FAILS_LOAD = OM_BY_BOTH,
    OM_FAILS_ALL = OM_BY_RUN | OM_BY_BOTH,
    OM_FAILS_NEW_LOAD = 1 << 8, // ONNX Runtime from 1.28 on, and the checkers of its time
    OM_FAILS_NEW_ALL = OM_BY_RUN | OM_FAILS_NEW_LOAD,
};

// Whether a run gets to a node.
typedef enum om_reach { OM_REACHED, OM_PERHAPS_REACHED, OM_NEVER_REACHED } om_reach;

typedef struct om_flaw om_flaw;
typedef OM_VEC(om_flaw) om_flaws;

struct om_flaw {
    const om_node *node;
    const char *message, *operands;
    om_flaws *inside;     // for a call, instead of a message: what its function has
    const om_node *guard; // the If that keeps every valid run away from it
    const om_node *call;  // of the function that it lies in, if any
    om_code code;
    unsigned fails;
    om_reach reach;
    // The repair, if `reshape_rank` is not negative: input `operand` becomes [-1, 1, 1...].
    int reshape_rank;
    size_t operand;
};

typedef enum om_branch { OM_EITHER_BRANCH, OM_THEN_BRANCH, OM_ELSE_BRANCH } om_branch;

// The branch of an If that every valid run takes.
typedef struct om_ruling {
    uint8_t branch; // om_branch
    bool proven;    // by its condition, and not by the failure of the other branch
} om_ruling;

// With an observer, inference knows only what ONNX's own does: constants but no folding, no
// symbols, and whatever the observer adds from the model's declarations.
typedef struct om_observer om_observer;
struct om_observer {
    // Returns the shape to go on with.
    const om_shape *(*see)(om_observer *observer, om_value *value, const om_shape *shape);
};

typedef enum om_need_kind { OM_NEED_EQUAL, OM_NEED_BROADCAST, OM_NEED_MULTIPLE } om_need_kind;

// What a node asks of two sizes, where that holds for some inputs only: that they are equal, that
// they broadcast, or that `a` is a multiple of `b`.
typedef struct om_need {
    const om_node *node;
    om_dim a, b;
    om_need_kind kind;
} om_need;
typedef OM_VEC(om_need) om_needs;

typedef struct om_infer om_infer;

// With a tuner, inference follows the model as it would be with other sizes or operands.
typedef struct om_tuner om_tuner;
struct om_tuner {
    // The size of that axis of a model's input; NULL for the declared one.
    om_dim (*input_size)(om_tuner *tuner, const om_value *input, int axis);
    // Takes the place of om_infer_rule, which it may call any number of times. May be NULL.
    void (*visit)(om_tuner *tuner, om_infer *at);
};

typedef struct om_calls om_calls;

struct om_infer {
    om_ctx *ctx;
    om_dims *dims;
    om_model *model;
    om_observer *observer;
    om_tuner *tuner;
    om_flaws flaws;
    om_needs needs;
    om_ruling *rulings; // by node id
    uint32_t node_count;
    om_calls *calls;
    const om_node *node; // being inferred
    unsigned refused;    // OM_FAILS_* of `node` so far
    bool blind;          // to the attributes that the enclosing function is called with
    bool disputed;       // ONNX's own inference gets some size wrong
    int depth;           // enclosing graphs and calls
    int conditions;      // enclosing branches and loop bodies, which need not run
    int guards;          // enclosing branches that the inputs' sizes choose or rule out
    int assumptions;     // enclosing trials of one branch of an If
    // Nodes that may still be visited again: by loops and calls, and by trials. Once these run
    // out, inference gets less exact instead of slow.
    int64_t visits_left, trials_left;
};

// Sets `shape` on every value. `dims` and `observer` may be NULL.
om_infer *om_infer_model(om_model *model, om_dims *dims, om_observer *observer);
// The same, but a function's values keep the shapes of its last call.
om_infer *om_infer_tuned(om_model *model, om_dims *dims, om_tuner *tuner);
// Gives the outputs of `at->node` their shapes.
void om_infer_rule(om_infer *at);
void om_infer_node(om_infer *at, const om_node *node);
// The shapes of the graph's inputs must be set.
void om_infer_graph(om_infer *at, const om_graph *graph);
void om_infer_assign(om_infer *at, om_value *value, const om_shape *shape);
// Whether some flaw from index `first` on makes every run fail.
bool om_infer_failed(const om_infer *at, size_t first);
// The flaws in that range of indices are reached at best this surely.
void om_limit_reach(om_infer *at, size_t from, size_t to, om_reach reach);

// For a graph's input or output that may be missing.
om_value *om_decl_value(const om_decls *decls, size_t index);
const om_shape *om_decl_shape(const om_decls *decls, size_t index);
// Calls `visit` for each value that `graph` or a graph within it defines.
void om_each_value(const om_graph *graph, void (*visit)(void *, om_value *), void *user);

// The main graph, the bodies of the functions that it reaches, and all graphs within those.
om_graphs om_all_graphs(om_model *model);
// NULL unless the node holds that branch itself.
om_graph *om_if_branch(const om_node *node, om_branch branch);

// declare.c: replaces each declared shape, but those of the model's inputs, by what `truth` knows.
void om_redeclare_shapes(const om_infer *truth);

// call.c
// The flaws with those of the functions put in place of each call.
om_flaws om_infer_flaws(const om_infer *at);
void om_infer_call(om_infer *at);
// Leaves on each function's values what holds for all its calls.
void om_infer_finish_calls(om_infer *at);

#endif
