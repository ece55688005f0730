// Makes up inputs that a real model is likely to accept, from its interface alone.
#ifndef OM_DATA_MADE_UP_H
#define OM_DATA_MADE_UP_H

#include "data/interface.h"
#include "run/options.h"

// A dynamic dimension. Those without a name are told apart by their axis.
typedef struct om_free_dim {
    om_str name;
    int64_t pinned; // negative while the recipe decides
    int64_t size;   // in the inputs that were made last
    bool leading;   // it first appears on axis 0, as a batch does
} om_free_dim;
typedef OM_VEC(om_free_dim *) om_free_dims;

typedef struct om_size_laws om_size_laws;

typedef struct om_input_maker {
    om_ctx *ctx;
    om_ports ports;
    om_free_dims dims;
    om_map by_name;
    const om_size_laws *laws; // see data/size_laws.h; may be NULL
    bool lawful;              // the inputs that were made last obey them
} om_input_maker;

typedef enum om_filling {
    OM_FILL_MIXED,    // floats of both signs, small indices
    OM_FILL_POSITIVE, // floats above zero, ones, true
    OM_FILL_ZEROS,    // integers are zero and bools false
    OM_FILL_COUNT
} om_filling;

typedef struct om_recipe {
    int64_t leading, inner; // the sizes of the two kinds of dimension
    int64_t step;           // each further inner dimension is larger by this much
    int32_t rank;           // for an input that declares no shape
    bool no_past;           // caches of past tokens are empty
} om_recipe;

om_input_maker om_input_maker_new(om_ctx *ctx, om_ports inputs, const om_options *options);
// The size of a dynamic axis in the inputs that were made last. Its name may be empty.
double om_made_up_size(const om_input_maker *maker, om_str name, int axis);
// False if an input would be too large, or has a type that cannot be made up.
bool om_make_inputs(om_input_maker *maker, om_ctx *ctx, om_recipe recipe, om_filling filling,
                    om_named_data *inputs);

#endif
