// Inputs like those of a data set, at other sizes and with other values.
#ifndef OM_DATA_VARIANTS_H
#define OM_DATA_VARIANTS_H

#include "data/data.h"

typedef struct om_variant {
    om_named_data inputs;
    const char *values; // what is special about them, such as " with negative values"; may be ""
} om_variant;

// Variants come in a fixed order, those most like the data first. False past the last one.
// `inputs` is left empty where that variant would be too large.
bool om_make_variant(om_ctx *ctx, om_data_sets sets, const om_interface *interface, size_t number,
                     om_variant *variant);

#endif
