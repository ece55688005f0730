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
    OM_ASK_SETTING,   // The data does not match. May the program have had another setting here?
} om_question;

typedef struct om_scene {
    om_ctx *ctx;
    const om_exporter *exporter;
    const om_uses *uses;
    const om_node *node;
    const om_group *group; // its operands, for a question about its type or operator
    bool lost_int;         // one of them has changed because an int() was lost
    om_use use;
    om_value *size;

    // A habit sets these where it reads them otherwise.
    om_elem elem;        // what the operands promote to, or what a Cast gets
    bool is_less_likely; // `elem` is the rival's type, and the promoted one the likeliest
    double number;       // that the program had for the first operand; 0 if the file has it right
} om_scene;

// One thing that an exporter writes, and what the program behind it most likely was.
typedef struct om_habit {
    om_question question;
    om_op op; // OM_OP_OTHER for any
    bool (*shows)(om_scene *scene);
    const char *program; // the likeliest
    const char *rival;   // another that gives the same file, and so makes the repair a guess
    const char *doubt;   // makes the repair a guess, where no rival can be offered
    const char *fault;   // what is wrong, if the habit is a fault by itself
    bool is_silent;      // the model may be valid all the same; `shows` must not read `meant`
    bool is_lost;        // nothing can repair it
    bool skips_casts;    // the exporter also added the Casts on its operands
    const char *op_type; // the operator that the program had
    struct {
        const char *attribute, *value;
        int since; // the first opset to have it
    } setting;     // that the program had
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
    const char *unconverted;  // what to do about an operator that it passed on, if it does that
    const char *name_axes;    // how to export an axis as dynamic
    const char *keep_sizes;   // how to keep tracing from freezing a size

    unsigned manners;
    const om_habit *habits; // up to an empty row; may be NULL
};

// Those of every exporter, which count after its own.
extern const om_habit om_common_habits[];

// Never NULL: an exporter that is not known has no name.
const om_exporter *om_exporter_of(const om_model *model);
// Whether one of its own habits is about this very operator.
bool om_has_habit(const om_exporter *exporter, om_question question, const om_node *node);
// The first that shows, or NULL.
const om_habit *om_find_habit(om_question question, om_scene *scene);
// Whether a habit makes the model wrong, although it may be valid. Needs types.
bool om_errs_silently(const om_run *run);
// "convert the operand to float with tf.cast", or "to one type" for 0. NULL if it is not known.
const char *om_advise_conversion(om_ctx *ctx, const om_exporter *exporter, const char *what,
                                 om_elem elem);

#endif
