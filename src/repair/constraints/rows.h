// The shorthand in which table.c and runtime.c write constraints.
#ifndef OM_REPAIR_CONSTRAINTS_ROWS_H
#define OM_REPAIR_CONSTRAINTS_ROWS_H

#include "repair/constraints/constraint.h"

#define ROWS(...)                                                                                  \
    (const om_constraint[]) {                                                                      \
        __VA_ARGS__, {0}                                                                           \
    }

// Each of these starts a row, which may go on with a judge other than the runtime, and a release.
#define CHOICE(name, list) .check = om_check_choice, .attr = (name), .words = (list)
#define RANGE(name, from, to) .check = om_check_range, .attr = (name), .least = (from), .most = (to)
#define AT_LEAST(name, from) RANGE(name, from, INT32_MAX)
#define TYPE(name) RANGE(name, OM_FLOAT, OM_ELEM_COUNT - 1), LOADERS
#define TYPE_OR_0(name) RANGE(name, 0, OM_ELEM_COUNT - 1), LOADERS
#define FLAG(name) .check = om_check_flag, .attr = (name), .most = 1
// One that loads with any number, where all but 1 mean 0.
#define LAX_FLAG(name) .check = om_check_flag, .attr = (name), RUN
#define POSITIVE(name) .check = om_check_positive, .attr = (name)
#define NOT_NEGATIVE(name) .check = om_check_positive, .attr = (name), .least = -1
#define PRESENT(names) .check = om_check_present, .words = (names)
#define AT_MOST_ONE(names) .check = om_check_one_of, .words = (names)
#define ONE_OF(names) AT_MOST_ONE(names), .least = 1
// In these, a|b stands for whichever the node has, and a list that ends in ? may be left out.
#define ALIKE(names) .check = om_check_lengths, .words = (names)
#define OWN(function) .check = (function)
#define ON(name, function) .check = (function), .attr = (name)
#define LATE(function) .check = (function), .is_late = true

#define QUIRK .judge = OM_JUDGE_QUIRK
#define LOADERS .judge = OM_JUDGE_LOADERS
#define CHECKER .judge = OM_JUDGE_CHECKER
#define RUN .judge = OM_JUDGE_RUN
#define FROM(minor) .release = (minor)

#define AUTO_PAD CHOICE("auto_pad", "NOTSET SAME_UPPER SAME_LOWER VALID ")
#define DIRECTION CHOICE("direction", "forward reverse bidirectional ")

#endif
