// The state of the type repair. It works out the types that the program meant, node by node, and
// records the difference from the file as causes and edits. Nothing is edited until all is known.
#ifndef OM_REPAIR_TYPES_ENGINE_H
#define OM_REPAIR_TYPES_ENGINE_H

#include "check/types.h"
#include "exporters/exporter.h"

// A root cause, on its way to becoming a fault. Everything that follows from it points back to it.
struct om_cause {
    om_code code;
    const om_node *node;   // NULL if the cause is an input or a constant
    const om_value *value; // where the wrong type starts
    const char *message, *repair, *advice;
    const char *doubt; // makes the repair a guess, where no other repair can be offered
    om_grade grade;
    unsigned rejected_by;
    OM_VEC(om_symptom) symptoms;
    OM_VEC(om_alternative) alternatives;
    om_nodes path;
    size_t sinks;     // integer operands that it reaches
    size_t followers; // edits downstream of the cause
    bool is_live;     // it holds in the final round
    om_fault *fault;
};

typedef enum om_edit_kind {
    OM_EDIT_INPUT,     // input `index` of `node` becomes `value` as `elem`
    OM_EDIT_NUMBER,    // it becomes the constant `number`
    OM_EDIT_OUTPUT,    // output `index` of `graph` becomes `value` as `elem`
    OM_EDIT_CUT,       // `node` gives `elem`, and a Cast of that gives `value`
    OM_EDIT_TRUNCATE,  // `node` divides floats, and its result loses the fraction
    OM_EDIT_OPERATOR,  // `node` becomes `op_type`
    OM_EDIT_DROP_CAST, // `node` passes `value` on as `elem`
    OM_EDIT_EMPTY,     // the empty sequence or optional that `node` makes holds `elem`
    OM_EDIT_DECLARE,   // `decl` takes its value's type
    OM_EDIT_INTERFACE, // the model's output `decl` becomes `elem`, by a Cast if need be
} om_edit_kind;

typedef struct om_type_edit {
    om_edit_kind kind;
    om_cause *cause;
    om_node *node;
    om_graph *graph;
    om_value *value;
    om_decl *decl;
    const char *op_type;
    uint32_t index;
    om_elem elem;
    double number;
} om_type_edit;

typedef struct om_engine {
    om_run *run;
    om_ctx *ctx;
    const om_target *target;
    const om_uses *uses;
    bool is_final; // the round that records causes and edits
    bool unstable; // this round changed something that an earlier node has read
    uint64_t round;
    om_map causes_by_place, instances, written_callees, visited;
    OM_VEC(om_cause *) causes;
    OM_VEC(om_type_edit) edits;
    om_nodes kept_casts; // of values whose type has changed
    om_map conversions;  // by value and type
    om_values maybe_unused;
} om_engine;

// causes.c
om_meant *om_meant_of(om_engine *engine, om_value *value);
om_cause *om_cause_at(om_engine *engine, om_code code, const om_node *node, const om_value *value);
// These four do nothing before the final round. A cause keeps its first description.
void om_cause_describe(om_engine *engine, om_cause *cause, om_grade grade, const char *message,
                       const char *repair, const char *advice);
void om_cause_symptom(om_engine *engine, om_cause *cause, const om_node *node, unsigned rejected_by,
                      const char *message);
void om_cause_edit(om_engine *engine, om_type_edit edit);
void om_cause_offer(om_engine *engine, om_cause *cause, om_alternative alternative);
// Lists two readings of `node`, the likelier first, and returns the one to take.
int om_ask(om_engine *engine, om_cause *cause, const om_node *node, const char *question,
           const char *const repairs[2], const char *const sources[2]);
// Whether om_cause_offer would keep such an alternative, so that its text is worth writing.
bool om_wants_alternative(const om_engine *engine, bool listed);
// Sets the value's meant type, and blames `cause` if that is not the file's.
void om_settle_value(om_engine *engine, om_value *value, om_type type, om_cause *cause,
                     const om_value *from);
// Turns the causes into faults.
void om_causes_report(om_engine *engine);
const char *om_advise_cast(const om_engine *engine, const char *what, om_elem elem);
// "the result of Div_5", "the constant 0.5", "x".
const char *om_value_phrase(om_ctx *ctx, const om_value *value);
// "Reshape's shape".
const char *om_operand_phrase(om_ctx *ctx, const om_node *node, size_t index);

// walk.c
// Whether the exporter has this manner, and no converter has rewritten `node` since. With NULL,
// whether it has it at all.
bool om_exporter_would(const om_engine *engine, const om_node *node, om_manner manner);
// The habit that shows at `scene->node`, or NULL. Fills in the scene's context.
const om_habit *om_habit_at(const om_engine *engine, om_question question, om_scene *scene);
void om_engine_start(om_engine *engine);
// Infers the meant types until they settle.
void om_engine_infer(om_engine *engine);
// The final round.
void om_engine_record(om_engine *engine);
void om_walk_graph(om_engine *engine, om_graph *graph);
void om_copy_meant(om_engine *engine, om_graph *graph);

// flow.c
void om_walk_control_flow(om_engine *engine, om_node *node);
void om_walk_call(om_engine *engine, om_node *node);

// lists.c
bool om_is_container(om_type type);
void om_lists_join(om_engine *engine, om_value *a, om_value *b, om_cause *conflict);
// The list's element type is given from outside.
void om_list_pin(om_engine *engine, om_value *value, om_type type, om_cause *cause);
// Gives the value its list's type.
void om_list_settle(om_engine *engine, om_value *value);
// False if the node makes, changes or reads no container.
bool om_walk_list_node(om_engine *engine, om_node *node);

// operands.c
void om_walk_operator(om_engine *engine, om_node *node);

// roles.c
// Whether the operand is an index, size or count.
bool om_is_integer_role(const om_node *node, size_t index);
// Converts the operands of variable `var` to a type that their role allows, which it returns.
// `cause`, if not NULL, gets the cause that asked for it.
om_type om_meet_role(om_engine *engine, om_node *node, int var, om_cause **cause);

// rules.c: the type that a node computes in
om_group om_group_of(om_engine *engine, om_node *node, int var);
// The promoted type of the group's sources; 0 if they have none.
om_elem om_group_promotion(const om_engine *engine, const om_group *group);
// The type that the program computed in, where the operands promote to `promoted`.
typedef struct om_reading {
    om_elem elem, rival;   // the rival is 0 unless it is likely enough to list
    const om_habit *habit; // that they rest on; may be NULL
    double number;         // for the first operand, where the habit restores one
} om_reading;

// `cause` is what has changed an operand, or NULL.
om_reading om_reading_of(const om_engine *engine, const om_group *group, om_elem promoted,
                         const om_cause *cause);
// Whether the target runs the node with `elem` for the group's operands.
bool om_group_runs(const om_engine *engine, const om_group *group, om_elem elem);
// A Div that keeps the fraction, as the file has it.
bool om_is_true_division(const om_node *node);

// casts.c: Casts that the exporter chose for types that have changed since
// Points the group's sources past the Casts that are to go.
void om_skip_stale_casts(om_engine *engine, om_group *group, om_cause *cause);
void om_walk_cast(om_engine *engine, om_node *node);
void om_question_kept_casts(om_engine *engine);

// narrowing.c: marks the Casts with which the exporter led a node into a type that it cannot run in
void om_suspect_narrowing(om_engine *engine);

// sizes.c: says whether it marked anything, so that the meant types must be inferred again
bool om_analyse_sizes(om_engine *engine);
// Whether a valid model is worth analysing for a late truncation.
bool om_truncates_late(const om_run *run);

// halves.c
// Marks the halves that are connected to a sign of conversion, and says whether there are any.
bool om_mark_converted(om_engine *engine);
// Whether a conversion has made an index infinite, in a model that may be valid.
bool om_overflows_index(const om_run *run);
bool om_is_converted(const om_node *node);
// The one cause for all floats that a converter has declared as halves, if `value` is one; or
// NULL.
om_cause *om_blame_converter(om_engine *engine, const om_value *value);
// Marks the scales and indices that must not pass through a 16-bit float.
void om_keep_sizes_float(om_engine *engine);

// expected.c: says whether it marked anything, so that the meant types must be inferred again
bool om_mark_expected(om_engine *engine);

// settings.c, which needs no engine and comes before it
void om_question_settings(om_run *run);

// apply.c
void om_apply_edits(om_engine *engine);

// declared.c
void om_plan_declarations(om_engine *engine);

// unsupported.c
void om_mend_unsupported(om_engine *engine);

#endif
