// Checks data against the model's inputs.
#include "data/convert.h"
#include "data/data.h"

static bool shape_fits(const om_port *port, const om_datum *tensor) {
    for (size_t i = 0; i < tensor->rank && (int32_t)tensor->rank == port->rank; i++)
        if (port->dims[i].has_size && port->dims[i].size != tensor->dims[i])
            return false;
    // The runtime takes a declared rank of 0 for an unknown one.
    return port->rank <= 0 || (int32_t)tensor->rank == port->rank;
}

static bool fits(const om_port *port, const om_datum *datum) {
    om_type wanted = om_port_content(port), given = om_datum_type(datum);
    if (datum->kind == OM_DATUM_NONE)
        return wanted != port->type;
    if (!om_type_elem(wanted) || !om_type_elem(given))
        wanted = om_type_with_elem(wanted, om_type_elem(given));
    return (!port->type || wanted == given) &&
           (datum->kind != OM_DATUM_TENSOR || shape_fits(port, datum));
}

static void note_once(om_ctx *ctx, om_notes *notes, const char *note) {
    for (size_t i = 0; i < notes->count; i++)
        if (strcmp(notes->items[i], note) == 0)
            return;
    OM_PUSH(ctx, *notes, note);
}

const om_datum *om_data_fit(om_ctx *ctx, const om_port *input, const om_datum *datum,
                            om_notes *notes) {
    om_elem wanted = om_type_elem(input->type), given = om_type_elem(om_datum_type(datum));
    const char *misfit = NULL;
    const om_datum *converted = wanted ? om_datum_convert(ctx, datum, wanted, &misfit) : datum;
    if ((wanted && !converted) || !fits(input, converted))
        om_fail(ctx, OM_ERROR_USAGE, "input '%.*s' is %s, but the model expects %s%s",
                OM_S(input->name),
                datum->kind == OM_DATUM_SEQUENCE ? om_type_name(ctx, om_datum_type(datum))
                                                 : om_datum_describe(ctx, datum),
                om_port_describe(ctx, input),
                misfit ? om_format(ctx, ", which cannot hold %s", misfit) : "");
    if (wanted && given && given != wanted)
        note_once(ctx, notes,
                  om_format(ctx, "input '%.*s' was converted from %s to %s", OM_S(input->name),
                            om_type_name(ctx, given), om_type_name(ctx, wanted)));
    if (datum->kind != OM_DATUM_SEQUENCE || datum->count)
        return converted;
    om_datum *empty = om_datum_container(ctx, OM_DATUM_SEQUENCE, 0);
    empty->elem = wanted;
    return empty;
}

om_data_set om_data_set_new(om_ctx *ctx, const char *name, const om_interface *interface) {
    return (om_data_set){name, OM_ARRAY(ctx, const om_datum *, interface->inputs.count),
                         .expected = OM_ARRAY(ctx, const om_datum *, interface->outputs.count)};
}

om_named_data om_data_set_feed(om_ctx *ctx, const om_data_set *set, const om_interface *interface) {
    om_named_data feed = {0};
    for (size_t i = 0; i < interface->inputs.count; i++)
        if (set->inputs[i])
            OM_PUSH(ctx, feed, ((om_named_datum){interface->inputs.items[i].name, set->inputs[i]}));
    return feed;
}
