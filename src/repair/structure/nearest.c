#include "repair/structure/nearest.h"

// Bytes compared, once the common start and end are set aside.
enum { MAX_SPAN = 64 };
// Visiting a candidate costs about as much as this many cells of the table.
enum { VISIT_COST = 8 };

static char fold(char c) {
    return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c;
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

// Edits that turn one into the other, where a swap of neighbours is one and case is free.
static size_t edit_distance(om_str a, om_str b) {
    uint8_t table[MAX_SPAN + 1][MAX_SPAN + 1];
    for (size_t i = 0; i <= a.len; i++) {
        for (size_t j = 0; j <= b.len; j++) {
            size_t cost = i + j;
            if (i && j) {
                char x = fold(a.ptr[i - 1]), y = fold(b.ptr[j - 1]);
                cost = least(least(table[i - 1][j], table[i][j - 1]) + 1,
                             table[i - 1][j - 1] + (size_t)(x != y));
                if (i > 1 && j > 1 && x == fold(b.ptr[j - 2]) && y == fold(a.ptr[i - 2]))
                    cost = least(cost, table[i - 2][j - 2] + (size_t)1);
            }
            table[i][j] = (uint8_t)cost;
        }
    }
    return table[a.len][b.len];
}

om_nearest om_nearest_start(om_str wanted, size_t *budget) {
    return (om_nearest){.wanted = wanted, .distance = (wanted.len + 1) / 2 + 1, .budget = budget};
}

bool om_nearest_spend(om_nearest *nearest, size_t steps) {
    *nearest->budget -= least(steps, *nearest->budget);
    return *nearest->budget > 0;
}

bool om_nearest_consider(om_nearest *nearest, om_str candidate) {
    om_str a = nearest->wanted, b = candidate;
    if (!om_nearest_spend(nearest, VISIT_COST))
        return false;
    if ((a.len > b.len ? a.len - b.len : b.len - a.len) >= nearest->distance)
        return true;
    for (; a.len && b.len && *a.ptr == *b.ptr; a.len--, b.len--)
        a.ptr++, b.ptr++;
    while (a.len && b.len && a.ptr[a.len - 1] == b.ptr[b.len - 1])
        a.len--, b.len--;
    size_t steps = candidate.len - b.len;
    if (a.len <= MAX_SPAN && b.len <= MAX_SPAN) {
        size_t distance = edit_distance(a, b);
        steps += a.len * b.len;
        if (distance < nearest->distance) {
            nearest->distance = distance;
            nearest->best = candidate;
        }
    }
    return om_nearest_spend(nearest, steps);
}
