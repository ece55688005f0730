// The numbers that reports give to alternatives, and the user's choice among them.
#include "repair/passes.h"

// A choice can open new questions. Theirs get the next numbers, so that the old ones stay put.
typedef struct numbering {
    om_choices by_number;
    om_map numbers;
} numbering;

static void number_alternatives(om_ctx *ctx, numbering *known, om_run *run) {
    for (size_t i = 0; i < run->faults.count; i++) {
        const om_fault *fault = run->faults.items[i];
        for (size_t k = 0; k < fault->alternatives.count; k++) {
            om_alternative *alternative = fault->alternatives.items[k];
            om_choice choice = alternative->choice;
            void **slot = om_map_slot_id(ctx, &known->numbers,
                                         om_hash_mix(choice.place, (uint64_t)choice.option));
            if (!*slot) {
                OM_PUSH(ctx, known->by_number, choice);
                *slot = om_copy(ctx, &known->by_number.count, 1, sizeof(size_t));
            }
            alternative->number = *(size_t *)*slot;
        }
    }
}

// The chosen numbers that are known so far, as choices.
static om_choices resolve(om_ctx *ctx, const numbering *known, const om_options *options) {
    om_choices choices = {0};
    for (size_t i = 0; i < options->chosen.count; i++) {
        size_t number = options->chosen.items[i];
        if (number == 0 || number > known->by_number.count)
            continue;
        om_choice choice = known->by_number.items[number - 1];
        for (size_t k = 0; k < choices.count; k++)
            if (choices.items[k].place == choice.place && choices.items[k].option != choice.option)
                om_fail(ctx, OM_ERROR_USAGE,
                        "--choose %zu contradicts an earlier choice: pick one alternative of each "
                        "question",
                        number);
        OM_PUSH(ctx, choices, choice);
    }
    return choices;
}

static _Noreturn void refuse(om_ctx *ctx, size_t known) {
    if (!known)
        om_fail(ctx, OM_ERROR_USAGE, "--choose has nothing to pick: no repair has alternatives");
    om_fail(ctx, OM_ERROR_USAGE, "--choose takes a number from 1 to %zu, as `check` lists them",
            known);
}

static om_run *mend(om_ctx *ctx, const om_file *file, const om_options *options, numbering *known) {
    om_choices choices = {0};
    for (;;) {
        om_run *run = om_run_passes(ctx, file, options, choices, false);
        number_alternatives(ctx, known, run);
        if (choices.count == options->chosen.count)
            return run;
        om_choices more = resolve(ctx, known, options);
        if (more.count == choices.count)
            refuse(ctx, known->by_number.count);
        choices = more;
    }
}

om_run *om_mend(om_ctx *ctx, const om_file *file, const om_options *options) {
    return mend(ctx, file, options, &(numbering){0});
}

om_run *om_mend_further(om_ctx *ctx, const om_file *file, const om_options *options,
                        om_choices found) {
    numbering known = {0};
    om_run *run = mend(ctx, file, options, &known);
    if (!found.count)
        return run;
    om_choices choices = run->choices;
    for (size_t i = 0; i < found.count; i++)
        OM_PUSH(ctx, choices, found.items[i]);
    run = om_run_passes(ctx, file, options, choices, true);
    number_alternatives(ctx, &known, run);
    return run;
}
