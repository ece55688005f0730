#include "base/map.h"

uint64_t om_hash_mix(uint64_t hash, uint64_t more) {
    hash = (hash ^ more) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

uint64_t om_hash(om_str bytes) {
    uint64_t hash = om_hash_mix(0x2545f4914f6cdd1dU, bytes.len), word = 0;
    if (bytes.len < 8) {
        for (size_t i = 0; i < bytes.len; i++)
            word = word << 8 | (uint8_t)bytes.ptr[i];
    } else {
        for (size_t at = 0; at + 8 < bytes.len; at += 8) {
            memcpy(&word, bytes.ptr + at, 8);
            hash = om_hash_mix(hash, word);
        }
        memcpy(&word, bytes.ptr + bytes.len - 8, 8);
    }
    return om_hash_mix(om_hash_mix(hash, word), 0);
}

static om_map_entry *find(const om_map *map, om_str key, uint32_t hash) {
    size_t mask = map->capacity - 1;
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
        om_map_entry *entry = &map->entries[at];
        if (!entry->key ||
            (entry->hash == hash && om_str_eq((om_str){entry->key, entry->len}, key)))
            return entry;
    }
}

void om_map_reserve(om_ctx *ctx, om_map *map, size_t count) {
    if (count * 4 < map->capacity * 3)
        return;
    om_map old = *map;
    size_t capacity = 8;
    while (count * 4 >= capacity * 3)
        capacity *= 2;
    map->entries = OM_ARRAY(ctx, om_map_entry, capacity);
    map->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++) {
        const om_map_entry *entry = &old.entries[i];
        if (entry->key)
            *find(map, (om_str){entry->key, entry->len}, entry->hash) = *entry;
    }
}

void *om_map_get(const om_map *map, om_str key) {
    return map->count ? find(map, key, (uint32_t)om_hash(key))->value : NULL;
}

void om_map_prefetch(const om_map *map, om_str key) {
    if (map->capacity)
        OM_PREFETCH(&map->entries[om_hash(key) & (map->capacity - 1)]);
}

static om_map_entry *insert(om_ctx *ctx, om_map *map, om_str key) {
    om_map_reserve(ctx, map, map->count + 1);
    uint32_t hash = (uint32_t)om_hash(key);
    om_map_entry *entry = find(map, key, hash);
    if (!entry->key) {
        *entry = (om_map_entry){key.ptr ? key.ptr : "", (uint32_t)key.len, hash, NULL};
        map->count++;
    }
    return entry;
}

void **om_map_slot(om_ctx *ctx, om_map *map, om_str key) {
    return &insert(ctx, map, key)->value;
}

void *om_map_get_id(const om_map *map, uint64_t id) {
    return om_map_get(map, (om_str){(const char *)&id, sizeof id});
}

void **om_map_slot_id(om_ctx *ctx, om_map *map, uint64_t id) {
    om_str key = {(const char *)&id, sizeof id};
    if (map->count) {
        om_map_entry *entry = find(map, key, (uint32_t)om_hash(key));
        if (entry->key)
            return &entry->value;
    }
    key.ptr = om_copy(ctx, &id, 1, sizeof id);
    return om_map_slot(ctx, map, key);
}
