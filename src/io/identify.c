#include "io/identify.h"

#include "base/limits.h"
#include "wire/onnx.h"

#include <inttypes.h>

enum { HEAD = 4096 };

#define EXPORT_FROM_TORCH "load it in PyTorch and export it with torch.onnx.export"
#define DOWNLOAD_AGAIN "download it again, from the link to the raw file"

// The first row that fits names the file.
typedef struct format {
    size_t offset;
    om_str magic;
    const char *inside; // also somewhere near the start; may be NULL
    const char *what, *advice;
} format;
#define MAGIC(text) {text, sizeof(text) - 1}

static const format BINARY_FORMATS[] = {
    {0, MAGIC("PK\3\4"), "data.pkl", "a PyTorch checkpoint", EXPORT_FROM_TORCH},
    {0, MAGIC("PK\3\4"), ".npy", "a NumPy .npz archive", "give it to --data, beside a model"},
    {0, MAGIC("PK\3\4"), "metadata.json", "a Keras model in a ZIP archive",
     "convert it with tf2onnx"},
    {0, MAGIC("PK\3\4"), NULL, "a ZIP archive, such as a PyTorch checkpoint",
     "unpack it if it holds an .onnx file, else export the model with torch.onnx.export"},
    {4, MAGIC("ORTM"), NULL, "a model in ONNX Runtime's own .ort format",
     "use the .onnx file that it was converted from"},
    {4, MAGIC("TFL3"), NULL, "a TFLite model", "convert it with tf2onnx --tflite"},
    {4, MAGIC("ET12"), NULL, "an ExecuTorch program",
     "export the PyTorch model with torch.onnx.export"},
    {0, MAGIC("GGUF"), NULL, "a GGUF model",
     "export the model that it was made from, with torch.onnx.export"},
    {7, MAGIC("\0{"), "\"", "a safetensors file, with weights but no graph", EXPORT_FROM_TORCH},
    {0, MAGIC("\x80\2\x8a\x0a"), NULL, "a PyTorch checkpoint", EXPORT_FROM_TORCH},
    {0, MAGIC("\x80\2"), NULL, "a Python pickle, such as a PyTorch checkpoint", EXPORT_FROM_TORCH},
    {0, MAGIC("\x80\3"), NULL, "a Python pickle, such as a PyTorch checkpoint", EXPORT_FROM_TORCH},
    {0, MAGIC("\x80\4"), NULL, "a Python pickle, such as a PyTorch checkpoint", EXPORT_FROM_TORCH},
    {0, MAGIC("\x80\5"), NULL, "a Python pickle, such as a PyTorch checkpoint", EXPORT_FROM_TORCH},
    {0, MAGIC("\x1f\x8b"), NULL, "compressed with gzip", "unpack it with gunzip"},
    {0, MAGIC("\3757zXZ\0"), NULL, "compressed with xz", "unpack it with unxz"},
    {0, MAGIC("BZh"), "1AY&SY", "compressed with bzip2", "unpack it with bunzip2"},
    {0, MAGIC("\x28\xb5\x2f\xfd"), NULL, "compressed with zstd", "unpack it with unzstd"},
    {257, MAGIC("ustar"), NULL, "a tar archive", "unpack it with tar -xf"},
    {0, MAGIC("\x93NUMPY"), NULL, "a NumPy .npy array",
     "give its folder to --data, beside a model"},
    {0, MAGIC("\x89HDF"), NULL, "an HDF5 file, such as a Keras model", "convert it with tf2onnx"},
    {0, MAGIC("ftrt"), NULL, "a TensorRT engine", "use the .onnx file that it was built from"},
};

// Matched after any white space.
static const format TEXT_FORMATS[] = {
    {0, MAGIC("version https://git-lfs"), NULL, "a Git LFS pointer",
     "fetch the real file with git lfs pull"},
    {0, MAGIC("/annex/objects/"), NULL, "a git-annex pointer",
     "fetch the real file with git annex get"},
    {0, MAGIC("<"), "ir_version", "a model in ONNX's text form",
     "convert it with onnx.parser.parse_model and onnx.save"},
    {0, MAGIC("<"), "html", "an HTML page", DOWNLOAD_AGAIN},
    {0, MAGIC("<"), "HTML", "an HTML page", DOWNLOAD_AGAIN},
    {0, MAGIC("<"), "<net ", "an OpenVINO model", "use the model that it was converted from"},
    {0, MAGIC("<"), "</", "an HTML or XML page", DOWNLOAD_AGAIN},
    {0, MAGIC("{"), "\"graph\"", "a model in ONNX's JSON form",
     "convert it with onnx.load(path, format=\"json\") and onnx.save"},
    {0, MAGIC("{"), NULL, "JSON text", "look for the .onnx file that goes with it"},
    {0, MAGIC(""), "graph {", "a model in protobuf's text form",
     "convert it with onnx.load(path, format=\"textproto\") and onnx.save"},
    {0, MAGIC(""), ") => (", "a model in ONNX's text form",
     "convert it with onnx.parser.parse_model and onnx.save"},
    {0, MAGIC(""), NULL, "plain text", "open it: a failed download may have left its reason there"},
};

static const format *find_format(const format *formats, size_t count, om_str head) {
    for (const format *row = formats; row < formats + count; row++)
        if (om_str_eq(om_str_slice(head, row->offset, row->offset + row->magic.len), row->magic) &&
            (!row->inside || om_str_find(head, row->inside) != SIZE_MAX))
            return row;
    return NULL;
}

static bool is_text(om_str head) {
    for (size_t i = 0; i < head.len; i++)
        if ((unsigned char)head.ptr[i] < ' ' && (!head.ptr[i] || !strchr("\t\r\n", head.ptr[i])))
            return false;
    return true;
}

const char *om_file_label(const om_file *file) {
    return !file->path ? "the input" : strcmp(file->path, "-") == 0 ? "standard input" : file->path;
}

static _Noreturn void refuse_as(om_ctx *ctx, const om_file *file, const char *what,
                                const char *advice) {
    om_fail(ctx, OM_ERROR_FORMAT, "%s is not an ONNX model file: it is %s; %s", om_file_label(file),
            what, advice);
}

static void refuse_known_format(om_ctx *ctx, const om_file *file) {
    om_str head = om_str_slice(file->bytes, 0, HEAD);
    const format *known = find_format(BINARY_FORMATS, OM_COUNT(BINARY_FORMATS), head);
    if (!known && is_text(head)) {
        size_t start = om_str_starts(head, "\xef\xbb\xbf") ? 3 : 0;
        while (start < head.len && (unsigned char)head.ptr[start] <= ' ')
            start++;
        known = find_format(TEXT_FORMATS, OM_COUNT(TEXT_FORMATS), om_str_slice(head, start, HEAD));
    }
    if (known)
        refuse_as(ctx, file, known->what, known->advice);
}

// Writers put fields in order, so a model opens with its IR version, its producer or its graph.
static bool starts_like_model(om_str bytes) {
    om_reader reader = om_reader_of(bytes);
    om_field field;
    if (om_wire_field(&reader, &field) == OM_WIRE_BAD)
        return false;
    if (field.tag == OM_TAG(OM_PB_MODEL_IR_VERSION, OM_WIRE_VARINT) && field.value < 100 &&
        (om_wire_field(&reader, &field) == OM_WIRE_BAD || field.tag >> 3 != 1))
        return field.tag >> 3 <= OM_PB_MODEL_IMPORT && field.tag != OM_TAG(2, OM_WIRE_VARINT);
    return field.tag == OM_TAG(OM_PB_MODEL_PRODUCER, OM_WIRE_BYTES) ||
           field.tag == OM_TAG(OM_PB_MODEL_GRAPH, OM_WIRE_BYTES);
}

static _Noreturn void refuse_unknown(om_ctx *ctx, const om_file *file) {
    refuse_as(ctx, file, "data in no format that onnxmend knows",
              "if it holds a model's external weights, name the .onnx file beside it");
}

_Noreturn void om_file_refuse(om_ctx *ctx, const om_file *file, const char *part, const char *at) {
    refuse_known_format(ctx, file);
    if (!starts_like_model(file->bytes))
        refuse_unknown(ctx, file);
    uintptr_t offset = (uintptr_t)at - (uintptr_t)file->bytes.ptr;
    om_fail(ctx, OM_ERROR_FORMAT,
            "%s is damaged: %s%s is not valid protobuf; copy it again in binary mode, or export "
            "it again",
            om_file_label(file), part,
            offset < file->bytes.len ? om_format(ctx, " at byte %zu", (size_t)offset) : "");
}

// Says which part of a graph's remaining bytes the cut went through.
static const char *cut_in_graph(om_ctx *ctx, om_str remains) {
    om_reader reader = om_reader_of(remains);
    om_field field;
    size_t nodes = 0, initializers = 0;
    while (om_wire_field(&reader, &field) == OM_WIRE_OK) {
        nodes += field.tag == OM_TAG(OM_PB_GRAPH_NODE, OM_WIRE_BYTES);
        initializers += field.tag == OM_TAG(OM_PB_GRAPH_INITIALIZER, OM_WIRE_BYTES);
    }
    if (field.tag == OM_TAG(OM_PB_GRAPH_NODE, OM_WIRE_BYTES))
        return om_format(ctx, ", inside node %zu of the graph", nodes + 1);
    if (field.tag != OM_TAG(OM_PB_GRAPH_INITIALIZER, OM_WIRE_BYTES))
        return ", inside the graph";
    om_str name = om_wire_string(field.bytes, OM_PB_TENSOR_NAME);
    return name.len ? om_format(ctx, ", inside the graph's tensor '%.*s'", OM_S(name))
                    : om_format(ctx, ", inside tensor %zu of the graph", initializers + 1);
}

static _Noreturn void refuse_truncated(om_ctx *ctx, const om_file *file, const om_field *cut) {
    bool sized = (cut->tag & 7) == OM_WIRE_BYTES && cut->value > cut->bytes.len;
    uint64_t missing = sized ? cut->value - cut->bytes.len : 1;
    const char *where = "";
    if (cut->tag == OM_TAG(OM_PB_MODEL_GRAPH, OM_WIRE_BYTES))
        where = cut_in_graph(ctx, cut->bytes);
    else if (cut->tag == OM_TAG(OM_PB_MODEL_FUNCTION, OM_WIRE_BYTES))
        where = ", inside a function";
    om_fail(ctx, OM_ERROR_FORMAT,
            "%s is truncated: it ends at byte %zu%s, and at least %" PRIu64
            " byte%s missing; download or copy it again",
            om_file_label(file), file->bytes.len, where, missing, missing == 1 ? " is" : "s are");
}

#define SEEN(number, wire_type) ((uint64_t)1 << ((number) + ((wire_type) == OM_WIRE_BYTES) * 32))

// `seen` has the fields of a well-formed message that lacks a graph.
static _Noreturn void refuse_other_message(om_ctx *ctx, const om_file *file, uint64_t seen) {
    if (seen & SEEN(OM_PB_TENSOR_ELEM, OM_WIRE_VARINT))
        refuse_as(ctx, file, "a bare tensor (a TensorProto), such as a test input",
                  "give its folder to --data, beside a model");
    if (seen & SEEN(OM_PB_GRAPH_NODE, OM_WIRE_BYTES) &&
        seen & SEEN(OM_PB_GRAPH_OUTPUT, OM_WIRE_BYTES))
        refuse_as(ctx, file, "a bare graph (a GraphProto)", "wrap it with onnx.helper.make_model");
    if (starts_like_model(file->bytes) && file->bytes.len < HEAD)
        om_fail(ctx, OM_ERROR_FORMAT,
                "%s has no graph: it was saved without one, or is truncated at byte %zu; "
                "download or export it again",
                om_file_label(file), file->bytes.len);
    refuse_as(ctx, file, "a protobuf message with no graph, such as a TensorFlow model",
              "convert it to ONNX first, with tf2onnx or the like");
}

void om_file_expect_model(om_ctx *ctx, const om_file *file) {
    if (!file->bytes.len)
        om_fail(ctx, OM_ERROR_FORMAT, "%s is empty; download or export the model again",
                om_file_label(file));
    uint64_t seen = 0;
    om_reader reader = om_reader_of(file->bytes);
    om_field field;
    om_wire_status status;
    while ((status = om_wire_field(&reader, &field)) == OM_WIRE_OK)
        if (field.tag >> 3 < 32)
            seen |= SEEN(field.tag >> 3, field.tag & 7);
    bool whole = !om_reader_failed(&reader);
    if (whole && seen & SEEN(OM_PB_MODEL_GRAPH, OM_WIRE_BYTES) &&
        // The same number holds a tensor's int64_data and a function's nodes.
        (!(seen & SEEN(OM_PB_TENSOR_ELEM, OM_WIRE_VARINT)) ||
         seen & SEEN(OM_PB_MODEL_PRODUCER, OM_WIRE_BYTES)))
        return;
    refuse_known_format(ctx, file);
    if (whole)
        refuse_other_message(ctx, file, seen);
    if (status == OM_WIRE_DEEP)
        om_fail(ctx, OM_ERROR_LIMIT,
                "cannot use %s: unknown fields are nested too deeply (the limit is %d)",
                om_file_label(file), OM_MAX_NESTING);
    if (status == OM_WIRE_SHORT && starts_like_model(file->bytes))
        refuse_truncated(ctx, file, &field);
    om_file_refuse(ctx, file, "the field", reader.at);
}
