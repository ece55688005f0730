// Finds the data sets that a path stands for, and checks them against the model's inputs.
#include "data/data.h"

#include "base/os.h"
#include "base/path.h"
#include "data/numpy.h"

#define ACCEPTED                                                                                   \
    "give an .npz file, a folder of .npy files, a test_data_set_N folder or a folder of those"

typedef struct reader {
    om_ctx *ctx;
    const om_interface *interface;
    om_data_source source;
    const char *reading; // the file or folder that a failure is about; NULL if it names one itself
    om_data_sets sets;
} reader;

static om_data_set new_set(const reader *self, const char *path) {
    om_str name = om_str_of(path);
    while (name.len > 1 && om_str_ends(name, "/"))
        name.len--;
    return (om_data_set){om_path_name(om_cstr(self->ctx, name)),
                         OM_ARRAY(self->ctx, const om_datum *, self->interface->inputs.count),
                         OM_ARRAY(self->ctx, const om_datum *, self->interface->outputs.count)};
}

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

static const om_datum *checked_input(const reader *self, const om_port *port,
                                     const om_datum *datum) {
    om_ctx *ctx = self->ctx;
    if (!datum && !port->has_default && om_port_content(port) == port->type)
        om_fail(ctx, OM_ERROR_USAGE, "input '%.*s' is missing; %s", OM_S(port->name),
                om_interface_describe(ctx, self->interface));
    if (datum && !fits(port, datum))
        om_fail(ctx, OM_ERROR_USAGE, "input '%.*s' is %s, but the model expects %s",
                OM_S(port->name),
                datum->kind == OM_DATUM_SEQUENCE ? om_type_name(ctx, om_datum_type(datum))
                                                 : om_datum_describe(ctx, datum),
                om_port_describe(ctx, port));
    if (!datum || datum->kind != OM_DATUM_SEQUENCE || datum->count)
        return datum;
    om_datum *empty = om_datum_container(ctx, OM_DATUM_SEQUENCE, 0);
    empty->elem = om_type_elem(port->type);
    return empty;
}

static void add_set(reader *self, om_data_set set, const char *path) {
    self->reading = path;
    for (size_t i = 0; i < self->interface->inputs.count; i++)
        set.inputs[i] = checked_input(self, &self->interface->inputs.items[i], set.inputs[i]);
    OM_PUSH(self->ctx, self->sets, set);
}

static void add_arrays(reader *self, om_named_data arrays, const char *path) {
    om_data_set set = new_set(self, path);
    self->reading = path;
    om_data_assign(self->ctx, arrays, self->interface, &set);
    add_set(self, set, path);
}

static om_str read_file(reader *self, const char *path) {
    self->reading = NULL;
    om_str bytes = om_os_read(self->ctx, path).bytes;
    self->reading = path;
    return bytes;
}

static void read_numpy(reader *self, om_str bytes, const char *path) {
    om_ctx *ctx = self->ctx;
    om_named_data arrays = {0};
    self->reading = path;
    if (om_is_npz(bytes))
        arrays = om_npz_read(ctx, bytes);
    else if (om_is_npy(bytes))
        OM_PUSH(ctx, arrays, ((om_named_datum){om_str_of("arr_0"), om_npy_read(ctx, bytes)}));
    else if (om_str_starts(bytes, "\x80"))
        om_fail(ctx, OM_ERROR_FORMAT, "it holds pickled objects, which are never read; " ACCEPTED);
    else
        om_fail(ctx, OM_ERROR_FORMAT, "it is not a NumPy file; " ACCEPTED);
    add_arrays(self, arrays, path);
}

// A value goes to the port that it names. Many carry no name, or a stale one, and go by position.
static void read_proto(reader *self, const char *path, size_t position, om_ports ports,
                       const om_datum **values) {
    om_ctx *ctx = self->ctx;
    om_str bytes = read_file(self, path);
    size_t index = om_data_port_at(ports, position);
    om_named_datum value =
        om_data_decode(ctx, bytes, index == SIZE_MAX ? 0 : ports.items[index].type);
    size_t named = om_port_find(ports, value.name);
    if (named != SIZE_MAX)
        index = named;
    if (index == SIZE_MAX || (values[index] && named == SIZE_MAX))
        om_fail(ctx, OM_ERROR_USAGE, "it is one value too many; %s",
                om_interface_describe(ctx, self->interface));
    values[index] = value.datum;
}

// Reads the one set that the files of a folder make up. False if there is none.
static bool read_loose_files(reader *self, const char *folder, om_paths names) {
    om_ctx *ctx = self->ctx;
    om_data_set set = new_set(self, folder);
    bool has_protos = false;
    for (size_t i = 0; i < names.count; i++) {
        const char *path = om_path_join(ctx, folder, names.items[i]);
        size_t input = om_data_number(om_str_of(names.items[i]), "input_", ".pb");
        size_t output = om_data_number(om_str_of(names.items[i]), "output_", ".pb");
        if (input != SIZE_MAX)
            read_proto(self, path, input, self->interface->inputs, set.inputs);
        if (output != SIZE_MAX)
            read_proto(self, path, output, self->interface->outputs, set.expected);
        has_protos |= input != SIZE_MAX || output != SIZE_MAX;
    }
    om_named_data arrays = {0};
    for (size_t i = 0; !has_protos && i < names.count; i++) {
        om_str name = om_str_of(names.items[i]);
        if (!om_str_ends(name, ".npy") || om_str_starts(name, "._"))
            continue;
        om_str bytes = read_file(self, om_path_join(ctx, folder, names.items[i]));
        name.len -= strlen(".npy");
        OM_PUSH(ctx, arrays, ((om_named_datum){name, om_npy_read(ctx, bytes)}));
    }
    if (has_protos)
        add_set(self, set, folder);
    else if (arrays.count)
        add_arrays(self, arrays, folder);
    return has_protos || arrays.count;
}

static void read_folder(reader *self, const char *folder, bool descend) {
    om_ctx *ctx = self->ctx;
    self->reading = NULL;
    om_paths names = om_os_list(ctx, folder);
    if (read_loose_files(self, folder, names))
        return;
    size_t before = self->sets.count;
    for (size_t i = 0; i < names.count; i++) {
        om_str name = om_str_of(names.items[i]);
        const char *path = om_path_join(ctx, folder, names.items[i]);
        if (om_str_ends(name, ".npz"))
            read_numpy(self, read_file(self, path), path);
        else if (descend && om_str_starts(name, "test_data_set") &&
                 om_os_stat(path).kind == OM_OS_FOLDER)
            read_folder(self, path, false);
    }
    self->reading = folder;
    if (self->sets.count == before)
        om_fail(ctx, OM_ERROR_USAGE, "the folder holds no data; " ACCEPTED);
}

static void read_source(om_ctx *ctx, void *argument) {
    (void)ctx;
    reader *self = argument;
    const char *path = self->source.path;
    if (self->source.bytes.ptr)
        read_numpy(self, self->source.bytes, path);
    else if (om_os_stat(path).kind == OM_OS_FOLDER)
        read_folder(self, path, true);
    else
        read_numpy(self, read_file(self, path), path);
}

om_data_sets om_data_read(om_ctx *ctx, const om_options *options, const om_interface *interface) {
    reader self = {.ctx = ctx, .interface = interface};
    for (size_t i = 0; i < options->data.count; i++) {
        self.source = options->data.items[i];
        om_error error = om_try(ctx, read_source, &self);
        if (error != OM_OK && self.reading)
            om_fail(ctx, error, "cannot use %s: %s", self.reading, om_ctx_message(ctx));
        if (error != OM_OK)
            om_fail(ctx, error, "%s", om_ctx_message(ctx));
    }
    return self.sets;
}

om_named_data om_data_set_feed(om_ctx *ctx, const om_data_set *set, const om_interface *interface) {
    om_named_data feed = {0};
    for (size_t i = 0; i < interface->inputs.count; i++)
        if (set->inputs[i])
            OM_PUSH(ctx, feed, ((om_named_datum){interface->inputs.items[i].name, set->inputs[i]}));
    return feed;
}
