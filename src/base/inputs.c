#include "base/inputs.h"

#include "base/map.h"

static uint64_t key_of(om_os_info file) {
    return om_hash_mix(om_hash_mix(1, file.device), file.inode);
}

void om_input_add(om_ctx *ctx, om_os_info file, const char *role) {
    if (file.kind != OM_OS_FILE)
        return;
    om_ctx *root = om_ctx_root(ctx);
    void **inputs = om_ctx_inputs(root);
    if (!*inputs)
        *inputs = OM_NEW(root, om_map);
    void **slot = om_map_slot_id(root, *inputs, key_of(file));
    if (role || !*slot)
        *slot = (void *)(role ? role : "data that this command reads");
}

const char *om_input_role(om_ctx *ctx, om_os_info file) {
    const om_map *inputs = *om_ctx_inputs(ctx);
    return inputs && file.kind == OM_OS_FILE ? om_map_get_id(inputs, key_of(file)) : NULL;
}
