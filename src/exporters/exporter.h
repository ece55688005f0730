// The programs that write ONNX, as data: how to recognize each, how to speak to its users, and what
// it is known to get wrong. Each has a file in this folder, and a line in exporter.c.
#ifndef OM_EXPORTERS_EXPORTER_H
#define OM_EXPORTERS_EXPORTER_H

#include "ops/meant.h"
#include "ops/schema.h"
#include "run/run.h"

// What an exporter would do all through a model.
typedef enum om_manner {
    OM_PROMOTE = 1 << 0, // export programs that mix types by the rules of ops/promote.h
    OM_TRUST_BELIEFS = 1
        << 1, // choose Casts, constants and declarations by types that may be wrong
    OM_DECLARE_RESULTS = 1 << 2, // declare each result as the program had it
    OM_DROP_INT = 1 << 3,        // leave out the int() around a size
} om_manner;

// What a repair asks of the habits, about one node.
typedef enum om_question {
    OM_ASK_TYPE,      // Which type did the program compute it in?
    OM_ASK_OPERATOR,  // Did the program have another operator here?
    OM_ASK_CAST,      // Is this Cast the exporter's own?
    OM_ASK_NARROWING, // The same for a Cast, with its `use`, above a node that cannot run.
    OM_ASK_SIZE,      // This node got `size` as a float. Was more lost than an int()?
} om_question;

typedef struct om_scene {
    om_ctx *ctx;
    const om_uses *uses;
    const om_node *node;
    const om_group *group; // its operands, for a question about its type or operator
    om_elem elem;          // what they promote to. A habit that reads another type sets it.
    bool lost_int;         // one of them has changed because an int() was lost
    om_use use;
    om_value *size;
} om_scene;

// One thing that an exporter writes, and what the program behind it most likely was.
typedef struct om_habit {
    om_question question;
    om_op op; // OM_OP_OTHER for any
    bool (*shows)(om_scene *scene);
    const char *program; // the likeliest
    const char *rival;   // another that gives the same file, and so makes the repair a guess
    bool is_less_likely; // the habit's type is the rival's, and the promoted one the likeliest
    bool skips_casts;    // the exporter also added the operands' Casts to float
    const char *op_type; // the operator that the program had
    const char *doubt;   // makes the repair a guess, where no rival can be offered
} om_habit;

struct om_exporter {
    const char *name;      // "tf2onnx"; NULL if it is not known
    const char *framework; // "TensorFlow", as in "in TensorFlow: write ..."

    // Its marks. Converters overwrite the producer's name, but keep the graph's, or failing that
    // the last output's. In those two, a * at either end is any text.
    const char *producer, *graphs[3], *outputs[3];
    bool (*wrote)(const om_model *model); // where another exporter has the same marks
    const char *node_prefix;              // starts the names of its nodes, if `wrote` relies on it

    const char *cast;         // how a program converts a tensor: "tf.cast"
    const char *source_lines; // how to export so that reports can show them

    unsigned manners;
    const om_habit *habits;
    size_t habit_count;
};

#define OM_HABITS(rows) .habits = (rows), .habit_count = OM_COUNT(rows)

// Never NULL: an exporter that is not known has no name.
const om_exporter *om_exporter_of(const om_model *model);
// Whether any habit is about this very operator.
bool om_has_habit(const om_exporter *exporter, om_question question, const om_node *node);
// The first that shows, or NULL.
const om_habit *om_find_habit(const om_exporter *exporter, om_question question, om_scene *scene);
// "convert the operand to float with tf.cast", or "to one type" for 0. NULL if it is not known.
const char *om_advise_conversion(om_ctx *ctx, const om_exporter *exporter, const char *what,
                                 om_elem elem);

#endif
