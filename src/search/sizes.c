#include "search/sizes.h"

#include "repair/frozen/frozen.h"
#include "repair/passes.h"

#include <inttypes.h>

static bool data_varies(const om_verifier *verifier, const om_thawed_axis *axis) {
    size_t port = om_port_find(verifier->interface.inputs, axis->source.input->name);
    for (size_t i = 0; port != SIZE_MAX && i < verifier->sets.count; i++) {
        const om_data_set *set = &verifier->sets.items[i];
        const om_datum *input = set->inputs[port];
        bool compared = false;
        for (size_t k = 0; k < verifier->interface.outputs.count; k++)
            compared |= set->expected[k] != NULL;
        if (compared && input && input->rank > (size_t)axis->source.axis &&
            input->dims[axis->source.axis] != axis->traced)
            return true;
    }
    return false;
}

static void grade_by_sizes(const om_verifier *verifier, om_run *run) {
    const om_thawed *thawed = run->thawed;
    if (thawed && thawed->partial)
        thawed->fault->grade = OM_GUESS;
    for (size_t i = 0; thawed && i < thawed->axes.count; i++) {
        const om_thawed_axis *axis = &thawed->axes.items[i];
        if (data_varies(verifier, axis))
            continue;
        if (thawed->fault->grade != OM_GUESS)
            thawed->fault->grade = thawed->doubted ? OM_GUESS : OM_INFERRED;
        om_fault_note(run, thawed->fault,
                      "the data has %s only at %" PRId64 ", and shows nothing about other sizes",
                      axis->label, axis->traced);
    }
}

// Adds the choice of another name for each axis that differs from the first of its name.
static void find_namesakes(const om_verifier *verifier, const om_data_set *set, om_run *run,
                           om_choices *choices) {
    om_map sizes = {0};
    om_ports ports = om_interface_of(run->ctx, run->model).inputs;
    for (size_t i = 0; i < ports.count; i++) {
        const om_port *port = &ports.items[i];
        size_t index = om_port_find(verifier->interface.inputs, port->name);
        const om_datum *input = index == SIZE_MAX ? NULL : set->inputs[index];
        for (int j = 0; input && (int)input->rank == port->rank && j < port->rank; j++) {
            if (port->dims[j].has_size || !port->dims[j].name.len)
                continue;
            void **first = om_map_slot(run->ctx, &sizes, port->dims[j].name);
            if (!*first)
                *first = (void *)&input->dims[j];
            if (*(const int64_t *)*first != input->dims[j])
                OM_PUSH(run->ctx, *choices, ((om_choice){om_name_place(port->name, j), 1}));
        }
    }
}

static om_run *part_names(const om_verifier *verifier, const om_file *file, om_run *run) {
    om_choices choices = {0};
    for (size_t i = 0; i < verifier->sets.count; i++)
        find_namesakes(verifier, &verifier->sets.items[i], run, &choices);
    if (!choices.count || run->half)
        return run;
    for (size_t i = 0; i < run->choices.count; i++)
        OM_PUSH(run->ctx, choices, run->choices.items[i]);
    om_run *parted = om_mend_further(run->ctx, file, run->options, choices);
    return parted->faults.count > run->faults.count ? parted : run;
}

om_run *om_settle_sizes(om_verifier *verifier, const om_file *file, om_run *run) {
    if (!run->options->data.count)
        return om_prove_rows(verifier, file, run);
    if (run->verdict && run->verdict->matches == OM_HOLDS)
        grade_by_sizes(verifier, run);
    return part_names(verifier, file, run);
}
