// A hash map from bytes to pointers, in an arena. All zeros is an empty one.
#ifndef OM_BASE_MAP_H
#define OM_BASE_MAP_H

#include "base/str.h"

typedef struct om_map_entry {
    const char *key; // NULL in a free slot
    uint32_t len, hash;
    void *value;
} om_map_entry;

typedef struct om_map {
    om_map_entry *entries;
    size_t count, capacity;
} om_map;

uint64_t om_hash(om_str bytes);
uint64_t om_hash_mix(uint64_t hash, uint64_t more);

// Makes room for `count` keys, so that filling the map leaves no outgrown tables behind.
void om_map_reserve(om_ctx *ctx, om_map *map, size_t count);
void *om_map_get(const om_map *map, om_str key);
// The place of the key's value, NULL inside if the key is new. Valid until the next insertion.
// The key's bytes must outlive the map.
void **om_map_slot(om_ctx *ctx, om_map *map, om_str key);

// Starts to fetch the key's place, so that a look-up soon after does not wait for memory.
void om_map_prefetch(const om_map *map, om_str key);

// The same for numbers, such as addresses.
void *om_map_get_id(const om_map *map, uint64_t id);
void **om_map_slot_id(om_ctx *ctx, om_map *map, uint64_t id);

#endif
