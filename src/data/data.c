// Finds the data sets that a path stands for.
#include "data/data.h"

#include "base/path.h"
#include "data/numpy.h"
#include "data/safetensors.h"
#include "io/model.h"

#define ACCEPTED                                                                                   \
    "give an .npz or .safetensors file, a folder of .npy files, a test_data_set_N folder, a "      \
    "folder of those, or a model to compare with"

typedef struct reader {
    om_ctx *ctx;
    const om_model *model;
    const om_interface *interface;
    om_data_source source;
    const char *reading; // the file or folder that a failure is about; NULL if it names one itself
    om_text skipped;     // the files of this source that hold no data, or data that is not used
    om_data data;
} reader;

static om_data_set new_set(const reader *self, const char *path) {
    om_str name = om_str_of(path);
    while (name.len > 1 && om_str_ends(name, "/"))
        name.len--;
    return om_data_set_new(self->ctx, om_path_name(om_cstr(self->ctx, name)), self->interface);
}

static void add_set(reader *self, om_data_set set, const char *path) {
    om_ctx *ctx = self->ctx;
    self->reading = path;
    for (size_t i = 0; i < self->interface->inputs.count; i++) {
        const om_port *port = &self->interface->inputs.items[i];
        if (set.inputs[i])
            set.inputs[i] = om_data_fit(ctx, port, set.inputs[i], &self->data.notes);
        else if (!port->has_default && om_port_content(port) == port->type)
            om_fail(ctx, OM_ERROR_USAGE, "input '%.*s' is missing; %s", OM_S(port->name),
                    om_interface_describe(ctx, self->interface));
    }
    OM_PUSH(ctx, self->data.sets, set);
}

static void add_arrays(reader *self, om_named_data arrays, const char *path) {
    om_data_set set = new_set(self, path);
    self->reading = path;
    om_data_assign(self->ctx, arrays, self->model, self->interface, &set);
    add_set(self, set, path);
}

static const om_file *open_file(reader *self, const char *path) {
    self->reading = NULL;
    const om_file *file = om_file_open(self->ctx, path);
    self->reading = path;
    return file;
}

static void add_recording(reader *self, const om_model *recording, const char *path) {
    om_data_set set = new_set(self, path);
    set.recording = recording;
    for (size_t i = 0; i < recording->graph->initializers.count; i++) {
        const om_value *value = recording->graph->initializers.items[i];
        size_t input = om_port_find(self->interface->inputs, value->name);
        size_t output = om_port_find(self->interface->outputs, value->name);
        if (input != SIZE_MAX)
            set.inputs[input] = om_data_decode(self->ctx, value->initializer->source, 0).datum;
        if (output != SIZE_MAX)
            set.expected[output] = om_data_decode(self->ctx, value->initializer->source, 0).datum;
    }
    add_set(self, set, path);
}

static void add_model(reader *self, const om_file *file, const char *path) {
    self->reading = NULL;
    om_model *model = om_model_read(self->ctx, file);
    if (om_str_is(model->producer, OM_RECORDING))
        add_recording(self, model, path);
    else if (self->data.reference)
        om_fail(self->ctx, OM_ERROR_USAGE, "%s is a second model to compare with; give one", path);
    else
        self->data.reference = model;
}

static void read_whole_set(reader *self, const om_file *file, const char *path) {
    om_ctx *ctx = self->ctx;
    om_str bytes = file->bytes;
    self->reading = path;
    if (om_is_npz(bytes)) {
        add_arrays(self, om_npz_read(ctx, bytes), path);
    } else if (om_is_npy(bytes)) {
        om_named_datum array = {om_str_of("arr_0"), om_npy_read(ctx, bytes)};
        add_arrays(self, (om_named_data){&array, 1, 1}, path);
    } else if (om_is_safetensors(bytes)) {
        add_arrays(self, om_safetensors_read(ctx, bytes), path);
    } else if (om_str_starts(bytes, "\x08") || om_str_ends(om_str_of(path), ".onnx")) {
        add_model(self, file, path); // a model starts with its IR version
    } else {
        om_fail(ctx, OM_ERROR_FORMAT, "%s; " ACCEPTED,
                om_str_starts(bytes, "\x80") ? "it holds pickled objects, which are never read"
                                             : "it is not a NumPy file");
    }
}

// A value goes to the port that it names. Many carry no name, or a stale one, and go by position.
static void read_proto(reader *self, const char *path, size_t position, bool is_input,
                       om_data_set *set) {
    om_ctx *ctx = self->ctx;
    om_ports ports = is_input ? self->interface->inputs : self->interface->outputs;
    const om_datum **values = is_input ? set->inputs : set->expected;
    om_str bytes = open_file(self, path)->bytes;
    size_t index = om_data_port_at(ports, position);
    om_named_datum value =
        om_data_decode(ctx, bytes, index == SIZE_MAX ? 0 : ports.items[index].type);
    size_t named = om_port_find(ports, value.name);
    if (named != SIZE_MAX)
        index = named;
    if (index != SIZE_MAX && (!values[index] || named != SIZE_MAX))
        values[index] = value.datum;
    else if (is_input || !om_data_assign_inner(ctx, value, self->model, set))
        om_fail(ctx, OM_ERROR_USAGE, "it is one value too many; %s",
                om_interface_describe(ctx, self->interface));
}

// What a folder may hold. Only the first of these kinds that it has is read.
typedef enum entry_kind { PROTO, ARRAY, WHOLE_SET, OTHER, CLUTTER } entry_kind;

static entry_kind kind_of(const reader *self, const char *folder, const char *entry, bool descend) {
    om_str name = om_str_of(entry);
    if (om_str_starts(name, "._") || om_str_is(name, ".DS_Store")) // macOS leaves these about
        return CLUTTER;
    if (om_data_number(name, "input_", ".pb") != SIZE_MAX ||
        om_data_number(name, "output_", ".pb") != SIZE_MAX)
        return PROTO;
    if (om_str_ends(name, ".npy"))
        return ARRAY;
    bool is_set_folder = descend && om_str_starts(name, "test_data_set") &&
                         om_os_stat(om_path_join(self->ctx, folder, entry)).kind == OM_OS_FOLDER;
    return is_set_folder || om_str_ends(name, ".npz") || om_str_ends(name, ".safetensors")
               ? WHOLE_SET
               : OTHER;
}

// The entries to read, which are all of `kind`.
static om_paths list_data(reader *self, const char *folder, bool descend, entry_kind *kind) {
    om_paths names = om_os_list(self->ctx, folder), wanted = {0};
    entry_kind *kinds = OM_ARRAY(self->ctx, entry_kind, names.count);
    *kind = WHOLE_SET;
    for (size_t i = 0; i < names.count; i++) {
        kinds[i] = kind_of(self, folder, names.items[i], descend);
        *kind = kinds[i] < *kind ? kinds[i] : *kind;
    }
    for (size_t i = 0; i < names.count; i++) {
        if (kinds[i] == *kind)
            OM_PUSH(self->ctx, wanted, names.items[i]);
        else if (kinds[i] != CLUTTER)
            om_text_printf(&self->skipped, "%s%s%s%s", self->skipped.len ? ", " : "",
                           descend ? "" : om_path_name(folder), descend ? "" : "/", names.items[i]);
    }
    return wanted;
}

static void read_folder(reader *self, const char *folder, bool descend) {
    om_ctx *ctx = self->ctx;
    self->reading = NULL;
    entry_kind kind;
    om_paths names = list_data(self, folder, descend, &kind);
    om_data_set set = new_set(self, folder);
    om_named_data arrays = {0};
    for (size_t i = 0; i < names.count; i++) {
        om_str name = om_str_of(names.items[i]);
        const char *path = om_path_join(ctx, folder, names.items[i]);
        if (kind == PROTO) {
            bool is_input = om_str_starts(name, "input_");
            read_proto(self, path, om_data_number(name, is_input ? "input_" : "output_", ".pb"),
                       is_input, &set);
        } else if (kind == ARRAY) {
            const om_datum *array = om_npy_read(ctx, open_file(self, path)->bytes);
            OM_PUSH(ctx, arrays, ((om_named_datum){{name.ptr, name.len - strlen(".npy")}, array}));
        } else if (descend && om_os_stat(path).kind == OM_OS_FOLDER) {
            read_folder(self, path, false);
        } else {
            read_whole_set(self, open_file(self, path), path);
        }
    }
    self->reading = folder;
    if (!names.count)
        om_fail(ctx, OM_ERROR_USAGE, "the folder holds no data; " ACCEPTED);
    if (kind == PROTO)
        add_set(self, set, folder);
    if (kind == ARRAY)
        add_arrays(self, arrays, folder);
}

static void read_source(om_ctx *ctx, void *argument) {
    reader *self = argument;
    const char *path = self->source.path;
    if (self->source.bytes.ptr)
        read_whole_set(self, om_file_of_bytes(ctx, self->source.bytes), path);
    else if (om_os_stat(path).kind == OM_OS_FOLDER)
        read_folder(self, path, true);
    else
        read_whole_set(self, open_file(self, path), path);
}

om_data om_data_read(om_ctx *ctx, const om_options *options, const om_model *model,
                     const om_interface *interface) {
    reader self = {.ctx = ctx, .model = model, .interface = interface};
    if (options->reference)
        self.data.reference = om_model_read(ctx, options->reference);
    for (size_t i = 0; i < options->data.count; i++) {
        self.source = options->data.items[i];
        self.skipped = (om_text){.ctx = ctx};
        om_error error = om_try(ctx, read_source, &self);
        const char *skipped =
            self.skipped.len
                ? om_format(ctx, "skipped in %s: %s", self.source.path, om_text_cstr(&self.skipped))
                : NULL;
        if (error != OM_OK)
            om_fail(ctx, error, "%s%s%s%s",
                    self.reading ? om_format(ctx, "cannot use %s: ", self.reading) : "",
                    om_ctx_message(ctx), skipped ? "; " : "", skipped ? skipped : "");
        if (skipped)
            OM_PUSH(ctx, self.data.notes, skipped);
    }
    return self.data;
}
