#include "data/interface.h"

#include <inttypes.h>

enum { MOST_LISTED = 12 };

static om_str copy_name(om_ctx *ctx, om_str name) {
    return (om_str){om_cstr(ctx, name), name.len};
}

static om_ports copy_ports(om_ctx *ctx, om_decls decls, const om_map *defaults) {
    om_ports ports = {0};
    om_map seen = {0};
    for (size_t i = 0; i < decls.count; i++) {
        om_decl *decl = decls.items[i];
        om_str name = copy_name(ctx, decl->value ? decl->value->name : decl->name);
        void **slot = om_map_slot(ctx, &seen, name);
        if (*slot)
            continue;
        *slot = decl;
        size_t rank = decl->rank > 0 ? (size_t)decl->rank : 0;
        om_decl_dim *dims = om_copy(ctx, decl->dims, rank, sizeof *dims);
        for (size_t axis = 0; axis < rank; axis++) {
            dims[axis].name = copy_name(ctx, dims[axis].name);
            dims[axis].has_size &= dims[axis].size >= 0;
        }
        om_port port = {name, decl->type, dims, decl->rank, om_map_get(defaults, name) != NULL};
        OM_PUSH(ctx, ports, port);
    }
    return ports;
}

om_interface om_interface_of(om_ctx *ctx, const om_model *model) {
    const om_graph *graph = model->graph;
    om_map defaults = {0}, none = {0};
    for (size_t i = 0; i < graph->initializers.count; i++)
        *om_map_slot(ctx, &defaults, graph->initializers.items[i]->name) =
            graph->initializers.items[i];
    return (om_interface){copy_ports(ctx, graph->inputs, &defaults),
                          copy_ports(ctx, graph->outputs, &none)};
}

size_t om_port_find(om_ports ports, om_str name) {
    for (size_t i = 0; i < ports.count; i++)
        if (om_str_eq(ports.items[i].name, name))
            return i;
    return SIZE_MAX;
}

om_type om_port_content(const om_port *port) {
    return om_type_wrapper(port->type) == OM_WRAP_OPTIONAL ? om_type_unwrap(port->type)
                                                           : port->type;
}

const char *om_port_describe(om_ctx *ctx, const om_port *port) {
    om_text text = {.ctx = ctx};
    om_text_printf(&text, "%.*s: %s%s", OM_S(port->name), om_type_name(ctx, port->type),
                   port->rank >= 0 ? "[" : "");
    for (int32_t axis = 0; axis < port->rank; axis++) {
        const om_decl_dim *dim = &port->dims[axis];
        om_text_printf(&text, "%s", axis ? ", " : "");
        if (dim->has_size)
            om_text_printf(&text, "%" PRId64, dim->size);
        else
            om_text_add(&text, dim->name.len ? dim->name : om_str_of("?"));
    }
    om_text_printf(&text, "%s", port->rank >= 0 ? "]" : "");
    return om_text_cstr(&text);
}

static const char *list_ports(om_ctx *ctx, om_ports ports) {
    om_text text = {.ctx = ctx};
    size_t count = 0;
    for (size_t i = 0; i < ports.count; i++)
        if (!ports.items[i].has_default && count++ < MOST_LISTED)
            om_text_printf(&text, "%s%s", text.len ? ", " : "",
                           om_port_describe(ctx, &ports.items[i]));
    if (count > MOST_LISTED)
        om_text_printf(&text, " (and %zu more)", count - MOST_LISTED);
    return count ? om_text_cstr(&text) : "nothing";
}

const char *om_interface_describe(om_ctx *ctx, const om_interface *interface) {
    return om_format(ctx, "the model takes %s and gives %s", list_ports(ctx, interface->inputs),
                     list_ports(ctx, interface->outputs));
}

const char *om_inputs_describe(om_ctx *ctx, om_named_data inputs) {
    enum { MOST = 4 };
    om_text text = {.ctx = ctx};
    for (size_t i = 0; i < inputs.count && i < MOST; i++) {
        const om_datum *datum = inputs.items[i].datum;
        om_text_printf(&text, "%s%.*s ", i ? ", " : "", OM_S(inputs.items[i].name));
        if (datum->kind == OM_DATUM_TENSOR)
            om_text_printf(&text, "of shape %s", om_dims_text(ctx, datum->rank, datum->dims));
        else
            om_text_printf(&text, "as %s", om_datum_describe(ctx, datum));
    }
    if (inputs.count > MOST)
        om_text_printf(&text, " (and %zu more)", inputs.count - MOST);
    return inputs.count ? om_text_cstr(&text) : "no input";
}
