#include "api/handles.h"

#include <stdatomic.h>
#include <stdlib.h>

struct om_interrupt {
    atomic_bool raised;
    atomic_size_t holders;
};

om_interrupt *om_interrupt_new(void) {
    om_interrupt *interrupt = malloc(sizeof *interrupt);
    if (interrupt) {
        atomic_init(&interrupt->raised, false);
        atomic_init(&interrupt->holders, 1);
    }
    return interrupt;
}

void om_interrupt_release(void *interrupt) {
    if (interrupt && atomic_fetch_sub(&((om_interrupt *)interrupt)->holders, 1) == 1)
        free(interrupt);
}

static bool is_raised(void *interrupt) {
    return ((om_interrupt *)interrupt)->raised;
}

void om_interrupt_watch(om_ctx *ctx, om_interrupt *interrupt) {
    atomic_fetch_add(&interrupt->holders, 1);
    om_defer(ctx, om_interrupt_release, interrupt);
    om_ctx_watch(ctx, is_raised, interrupt);
    om_heed_interrupt(ctx);
}

void onnxmend_options_interrupt(onnxmend_options *options) {
    if (options)
        options->interrupt->raised = true;
}
