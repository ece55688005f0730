// Mutates a model as a tree of fields. Flipped bytes rarely get past the reader; these edits rewire
// nodes, swap operators, and change types, shapes, attributes and constants.
#include "fuzz.h"
#include "ops/tables.h"
#include "wire/onnx.h"
#include "wire/write.h"

typedef enum role {
    OTHER,
    NAME, // of a value
    OPERATOR,
    LABEL, // any other text that means something
    ELEM,
    NUMBER,
    VERSION,
    DATA,
    MODEL, // the messages start here
    IMPORT,
    GRAPH,
    FUNCTION,
    NODE,
    ATTR,
    TENSOR,
    SPARSE,
    DECL,
    TYPE,
    SHAPED,
    WRAPPER,
    SHAPE,
    DIM,
    ROLE_COUNT
} role;

// By message and field number.
static const uint8_t ROLES[ROLE_COUNT][32] = {
    [MODEL] = {[1] = ELEM, [2] = LABEL, [7] = GRAPH, [8] = IMPORT, [25] = FUNCTION},
    [IMPORT] = {[1] = LABEL, [2] = VERSION},
    [GRAPH] = {[1] = NODE, [5] = TENSOR, [11] = DECL, [12] = DECL, [13] = DECL, [15] = SPARSE},
    [FUNCTION] = {[1] = OPERATOR,
                  [4] = NAME,
                  [5] = NAME,
                  [6] = LABEL,
                  [7] = NODE,
                  [9] = IMPORT,
                  [10] = LABEL,
                  [11] = ATTR,
                  [12] = DECL},
    [NODE] = {[1] = NAME, [2] = NAME, [4] = OPERATOR, [5] = ATTR, [6] = DATA, [7] = LABEL},
    [ATTR] = {[1] = LABEL,
              [3] = NUMBER,
              [4] = LABEL,
              [5] = TENSOR,
              [6] = GRAPH,
              [8] = NUMBER,
              [10] = TENSOR,
              [11] = GRAPH,
              [14] = TYPE,
              [20] = ELEM,
              [21] = LABEL,
              [22] = SPARSE},
    [TENSOR] = {[1] = NUMBER, [2] = ELEM, [4] = DATA, [7] = NUMBER, [8] = NAME, [9] = DATA},
    [SPARSE] = {[1] = TENSOR, [2] = TENSOR, [3] = NUMBER},
    [DECL] = {[1] = NAME, [2] = TYPE},
    [TYPE] = {[1] = SHAPED, [4] = WRAPPER, [8] = SHAPED, [9] = WRAPPER},
    [SHAPED] = {[1] = ELEM, [2] = SHAPE},
    [WRAPPER] = {[1] = TYPE},
    [SHAPE] = {[1] = DIM},
    [DIM] = {[1] = NUMBER, [2] = LABEL},
};

typedef struct part {
    om_field field;
    role role;
    struct part *parent;
    OM_VEC(struct part *) parts;
} part;

typedef struct mutation {
    om_ctx *ctx;
    om_str input, donor, output;
    uint64_t state;
    OM_VEC(part *) own[ROLE_COUNT], known[ROLE_COUNT]; // the latter has the donor's too
} mutation;

static uint64_t below(mutation *m, uint64_t count) {
    m->state = om_hash_mix(m->state, 1) + 0x9e3779b97f4a7c15;
    return (m->state >> 16) % count;
}

static void parse(mutation *m, part *message, bool own, int depth) {
    om_reader reader = om_reader_of(message->field.bytes);
    for (om_field field; om_wire_next(&reader, &field);) {
        role role = field.tag >> 3 < 32 ? ROLES[message->role][field.tag >> 3] : OTHER;
        if (role >= MODEL && ((field.tag & 7) != OM_WIRE_BYTES || depth > 40))
            role = OTHER;
        part *inner = om_copy(m->ctx, &(part){field, role, message, {0}}, 1, sizeof(part));
        OM_PUSH(m->ctx, message->parts, inner);
        OM_PUSH(m->ctx, m->known[role], inner);
        if (own)
            OM_PUSH(m->ctx, m->own[role], inner);
        if (role >= MODEL)
            parse(m, inner, own, depth + 1);
    }
}

static void put_parts(om_writer *writer, const part *message) {
    for (size_t i = 0; i < message->parts.count; i++) {
        const part *inner = message->parts.items[i];
        uint32_t number = inner->field.tag >> 3, type = inner->field.tag & 7;
        if (inner->role >= MODEL) {
            om_mark mark = om_put_begin(writer, number);
            put_parts(writer, inner);
            om_put_end(writer, mark);
        } else if (type == OM_WIRE_BYTES) {
            om_put_bytes(writer, number, inner->field.bytes);
        } else if (type == OM_WIRE_FIXED32) {
            om_put_float(writer, number, om_wire_float(inner->field.value));
        } else {
            om_put_int(writer, number, (int64_t)inner->field.value);
        }
    }
}

static part *copy_of(mutation *m, const part *original, part *parent) {
    part *copy =
        om_copy(m->ctx, &(part){original->field, original->role, parent, {0}}, 1, sizeof(part));
    for (size_t i = 0; i < original->parts.count; i++)
        OM_PUSH(m->ctx, copy->parts, copy_of(m, original->parts.items[i], copy));
    return copy;
}

static part *any_known(mutation *m, role role) {
    return m->known[role].count ? m->known[role].items[below(m, m->known[role].count)] : NULL;
}

static uint64_t any_number(mutation *m) {
    static const int64_t EDGES[] = {
        INT64_MAX, INT64_MIN, INT64_MAX - 1, INT64_MIN + 1,    INT32_MAX,
        INT32_MIN, 65,        257,           (int64_t)1 << 32, 1 << 20};
    return below(m, 3) ? below(m, 9) - 3 : (uint64_t)EDGES[below(m, OM_COUNT(EDGES))];
}

static const om_schema *any_schema(mutation *m) {
    return &om_schemas[below(m, OM_SCHEMA_COUNT)];
}

static om_str mutated_data(mutation *m, om_str data) {
    char *bytes = om_copy(m->ctx, data.ptr, data.len, 1);
    uint64_t number = any_number(m);
    if (data.len >= sizeof number && below(m, 3))
        memcpy(bytes + below(m, data.len / sizeof number) * sizeof number, &number, sizeof number);
    else if (data.len)
        data.len = LLVMFuzzerMutate((uint8_t *)bytes, data.len, data.len);
    return (om_str){bytes, data.len};
}

static void change_value(mutation *m, part *target) {
    om_field *field = &target->field;
    const part *like = any_known(m, target->role);
    switch (target->role) {
    case ELEM:
        field->value = below(m, below(m, 2) ? 14 : OM_ELEM_COUNT + 1);
        break;
    case VERSION:
        field->value = below(m, 8) ? 1 + below(m, 28) : any_number(m);
        break;
    case OPERATOR:
        field->bytes =
            like && below(m, 4) == 0 ? like->field.bytes : om_str_of(any_schema(m)->name);
        break;
    case NAME:
    case LABEL:
        field->bytes = like && below(m, 12) ? like->field.bytes : om_str_of("");
        break;
    default:
        field->value = any_number(m);
        field->bytes = mutated_data(m, field->bytes);
    }
}

static part *add(mutation *m, part *message, uint32_t number, om_wire_type type) {
    part *added = OM_NEW(m->ctx, part);
    *added = (part){{.tag = OM_TAG(number, type)}, ROLES[message->role][number], message, {0}};
    OM_PUSH(m->ctx, message->parts, added);
    return added;
}

// One that the node's operator knows, with a value of the right kind.
static void add_attribute(mutation *m, part *node) {
    om_str op_type = om_wire_string(node->field.bytes, OM_PB_NODE_OP_TYPE);
    const om_schema *schema = om_schema_find(NULL, om_str_of(""), op_type, 1 + (int)below(m, 26));
    if (!schema || !schema->attr_count)
        return;
    const om_attr_spec *spec = &schema->attrs[below(m, schema->attr_count)];
    part *attr = add(m, node, OM_PB_NODE_ATTR, OM_WIRE_BYTES);
    add(m, attr, OM_PB_ATTR_NAME, OM_WIRE_BYTES)->field.bytes = om_str_of(spec->name);
    add(m, attr, OM_PB_ATTR_KIND, OM_WIRE_VARINT)->field.value = spec->kind;
    if (spec->kind == OM_ATTR_INT)
        change_value(m, add(m, attr, OM_PB_ATTR_INT, OM_WIRE_VARINT));
    for (uint64_t left = spec->kind == OM_ATTR_INTS ? below(m, 5) : 0; left > 0; left--)
        change_value(m, add(m, attr, OM_PB_ATTR_INTS, OM_WIRE_VARINT));
}

static void add_field(mutation *m, part *message) {
    if (message->role == NODE && below(m, 2)) {
        add_attribute(m, message);
        return;
    }
    uint32_t number;
    do
        number = (uint32_t)below(m, 32);
    while (ROLES[message->role][number] == OTHER);
    role role = ROLES[message->role][number];
    bool is_number = role == ELEM || role == NUMBER || role == VERSION;
    const part *like = role >= MODEL ? any_known(m, role) : NULL;
    part *copy = like ? copy_of(m, like, message) : NULL;
    part *added = add(m, message, number, is_number ? OM_WIRE_VARINT : OM_WIRE_BYTES);
    if (copy)
        added->parts = copy->parts;
    else if (role < MODEL)
        change_value(m, added);
}

static void rearrange(mutation *m, part *target) {
    part *parent = target->parent;
    size_t at = 0;
    while (at < parent->parts.count && parent->parts.items[at] != target)
        at++;
    if (at == parent->parts.count) // an earlier edit removed it
        return;
    part **parts = parent->parts.items;
    size_t other = below(m, parent->parts.count);
    switch (below(m, 3)) {
    case 0:
        memmove(parts + at, parts + at + 1, (--parent->parts.count - at) * sizeof *parts);
        break;
    case 1:
        OM_PUSH(m->ctx, parent->parts, copy_of(m, target, parent));
        break;
    default:
        parts[at] = parts[other];
        parts[other] = target;
    }
}

static void edit(mutation *m) {
    static const role LIKELY[] = {NAME, NAME, OPERATOR, OPERATOR, ELEM, ELEM, NUMBER, NODE, DATA};
    role role = below(m, 2) ? LIKELY[below(m, OM_COUNT(LIKELY))] : below(m, ROLE_COUNT);
    if (!m->own[role].count)
        return;
    part *target = m->own[role].items[below(m, m->own[role].count)];
    if (below(m, 5) == 0)
        rearrange(m, target);
    else if (role < MODEL)
        change_value(m, target);
    else if (below(m, 2))
        add_field(m, below(m, 8) ? target : target->parent);
    else
        target->parts = copy_of(m, any_known(m, role), target)->parts;
}

static void mutate(om_ctx *ctx, void *argument) {
    mutation *m = argument;
    m->ctx = ctx;
    part model = {.field.bytes = m->input, .role = MODEL};
    part donor = {.field.bytes = m->donor, .role = MODEL};
    parse(m, &model, true, 0);
    parse(m, &donor, false, 0);
    for (uint64_t left = 1 + below(m, 3); left > 0; left--)
        edit(m);
    om_writer writer = {.ctx = ctx};
    put_parts(&writer, &model);
    m->output = om_writer_join(&writer);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t most, unsigned seed) {
    mutation m = {.input = {(const char *)first, first_size},
                  .donor = {(const char *)second, second_size},
                  .state = seed};
    om_ctx *ctx = om_ctx_new();
    bool fits = om_try(ctx, mutate, &m) == OM_OK && m.output.len <= most;
    if (fits)
        memcpy(out, m.output.ptr, m.output.len);
    om_ctx_free(ctx);
    return fits ? m.output.len : 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    size_t length =
        seed % 32 ? LLVMFuzzerCustomCrossOver(data, size, NULL, 0, data, most, seed) : 0;
    return length ? length : LLVMFuzzerMutate(data, size, most);
}
