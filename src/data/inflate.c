#include "data/inflate.h"

enum { LONGEST_CODE = 15, LITERAL_CODES = 288, DISTANCE_CODES = 32, END_OF_BLOCK = 256 };
enum { QUICK_BITS = 9 };

typedef struct inflater {
    const uint8_t *next, *end;
    uint64_t held; // bits read ahead, the next one lowest
    unsigned held_count;
    bool damaged;
    char *out;
    size_t written, size;
} inflater;

// A canonical Huffman code.
typedef struct code {
    uint16_t quick[1 << QUICK_BITS]; // by the next bits: symbol << 4 | length; 0 for a longer code
    uint16_t per_length[LONGEST_CODE + 1];
    uint16_t sorted[LITERAL_CODES]; // symbols by length, then by number
} code;

// Zeros follow the end of the input: only `skip` minds.
static unsigned peek(inflater *self, unsigned count) {
    for (; self->held_count <= 56 && self->next < self->end; self->held_count += 8)
        self->held |= (uint64_t)*self->next++ << self->held_count;
    return (unsigned)self->held & ((1U << count) - 1);
}

static void skip(inflater *self, unsigned count) {
    if (count > self->held_count) {
        self->damaged = true;
        return;
    }
    self->held >>= count;
    self->held_count -= count;
}

static unsigned take(inflater *self, unsigned count) {
    unsigned bits = peek(self, count);
    skip(self, count);
    return bits;
}

static unsigned reversed(unsigned word, unsigned length) {
    unsigned result = 0;
    for (unsigned i = 0; i < length; i++)
        result = result << 1 | (word >> i & 1);
    return result;
}

static void build(inflater *self, code *table, const uint8_t *lengths, unsigned count) {
    *table = (code){0};
    unsigned word = 0, placed = 0;
    for (unsigned length = 1; length <= LONGEST_CODE; length++, word <<= 1) {
        for (unsigned symbol = 0; symbol < count; symbol++) {
            if (lengths[symbol] != length)
                continue;
            self->damaged |= word >> length != 0;
            table->per_length[length]++;
            table->sorted[placed++] = (uint16_t)symbol;
            for (unsigned at = reversed(word, length);
                 length <= QUICK_BITS && at < OM_COUNT(table->quick); at += 1U << length)
                table->quick[at] = (uint16_t)(symbol << 4 | length);
            word++;
        }
    }
}

static unsigned decode(inflater *self, const code *table) {
    unsigned bits = peek(self, LONGEST_CODE), quick = table->quick[bits % OM_COUNT(table->quick)];
    if (quick) {
        skip(self, quick & 15);
        return quick >> 4;
    }
    // `beyond` is how far the bits so far lie past the last shorter code.
    for (unsigned length = 1, beyond = 0, passed = 0; length <= LONGEST_CODE; length++) {
        beyond = beyond << 1 | (bits >> (length - 1) & 1);
        if (beyond < table->per_length[length]) {
            skip(self, length);
            return table->sorted[passed + beyond];
        }
        beyond -= table->per_length[length];
        passed += table->per_length[length];
    }
    self->damaged = true;
    return 0;
}

// Lengths and distances share a scheme: `group` symbols for each number of extra bits.
static size_t take_span(inflater *self, unsigned symbol, unsigned group) {
    if (symbol < 2 * group)
        return symbol;
    unsigned extra = symbol / group - 1;
    return ((size_t)(group + symbol % group) << extra) + take(self, extra);
}

static void copy_match(inflater *self, unsigned length_symbol, const code *distances) {
    size_t length = length_symbol == 28 ? 258 : 3 + take_span(self, length_symbol, 4);
    unsigned distance_symbol = decode(self, distances);
    size_t distance = 1 + take_span(self, distance_symbol, 2);
    self->damaged |= length_symbol > 28 || distance_symbol > 29 || distance > self->written ||
                     length > self->size - self->written;
    for (; !self->damaged && length; length--, self->written++)
        self->out[self->written] = self->out[self->written - distance];
}

static void read_coded(inflater *self, const uint8_t *lengths, unsigned literal_count,
                       unsigned distance_count) {
    code literals, distances;
    build(self, &literals, lengths, literal_count);
    build(self, &distances, lengths + literal_count, distance_count);
    while (!self->damaged) {
        unsigned symbol = decode(self, &literals);
        if (symbol == END_OF_BLOCK)
            return;
        if (symbol > END_OF_BLOCK)
            copy_match(self, symbol - END_OF_BLOCK - 1, &distances);
        else if (self->written < self->size)
            self->out[self->written++] = (char)symbol;
        else
            self->damaged = true;
    }
}

static void read_stored(inflater *self) {
    skip(self, self->held_count % 8);
    size_t length = take(self, 16), complement = take(self, 16);
    self->damaged |= (length ^ complement) != 0xffff || length > self->size - self->written;
    for (; !self->damaged && length; length--)
        self->out[self->written++] = (char)take(self, 8);
}

static void read_fixed(inflater *self) {
    uint8_t lengths[LITERAL_CODES + DISTANCE_CODES];
    memset(lengths, 8, LITERAL_CODES);
    memset(lengths + 144, 9, 256 - 144);
    memset(lengths + 256, 7, 280 - 256);
    memset(lengths + LITERAL_CODES, 5, DISTANCE_CODES);
    read_coded(self, lengths, LITERAL_CODES, DISTANCE_CODES);
}

static void read_dynamic(inflater *self) {
    static const uint8_t ORDER[] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                    11, 4,  12, 3, 13, 2, 14, 1, 15};
    unsigned literal_count = 257 + take(self, 5), distance_count = 1 + take(self, 5);
    unsigned header_count = 4 + take(self, 4), total = literal_count + distance_count;
    uint8_t header_lengths[OM_COUNT(ORDER)] = {0}, lengths[LITERAL_CODES + DISTANCE_CODES] = {0};
    for (unsigned i = 0; i < header_count; i++)
        header_lengths[ORDER[i]] = (uint8_t)take(self, 3);
    code header;
    build(self, &header, header_lengths, OM_COUNT(ORDER));
    for (unsigned at = 0; at < total && !self->damaged;) {
        unsigned symbol = decode(self, &header), length = symbol, repeats = 1;
        if (symbol == 16) {
            self->damaged |= at == 0;
            length = at ? lengths[at - 1] : 0;
            repeats = 3 + take(self, 2);
        } else if (symbol > 16) {
            length = 0;
            repeats = symbol == 17 ? 3 + take(self, 3) : 11 + take(self, 7);
        }
        self->damaged |= repeats > total - at;
        for (; repeats && !self->damaged; repeats--)
            lengths[at++] = (uint8_t)length;
    }
    read_coded(self, lengths, literal_count, distance_count);
}

bool om_inflate(om_str packed, char *out, size_t size) {
    static void (*const READERS[])(inflater *) = {read_stored, read_fixed, read_dynamic};
    const uint8_t *start = (const uint8_t *)packed.ptr;
    inflater self = {.next = start, .end = start + packed.len, .out = out, .size = size};
    for (bool last = false; !last && !self.damaged;) {
        last = take(&self, 1);
        unsigned kind = take(&self, 2);
        if (kind >= OM_COUNT(READERS))
            return false;
        READERS[kind](&self);
    }
    return !self.damaged && self.written == size;
}

uint32_t om_crc32(om_str bytes) {
    uint32_t table[256], crc = UINT32_MAX;
    for (uint32_t byte = 0; byte < OM_COUNT(table); byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320 : 0);
    }
    for (size_t i = 0; i < bytes.len; i++)
        crc = crc >> 8 ^ table[(crc ^ (uint8_t)bytes.ptr[i]) & 0xff];
    return ~crc;
}
