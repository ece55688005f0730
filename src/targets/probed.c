#include "targets/probed.h"

static om_type type_at(const om_gap_query *query, int slot) {
    bool is_output = slot == OM_PROBED_SLOTS - 1;
    const om_formal *formal = is_output ? om_schema_output(query->schema, 0)
                                        : om_schema_input(query->schema, (size_t)slot);
    return formal ? query->vars[formal->var] : 0;
}

static om_gap type_gap(const om_target *target, const om_gap_query *query, const om_support *row) {
    static const char *const PREPOSITIONS[OM_PROBED_SLOTS] = {"on", "on", "that gives"};
    for (int slot = 0; slot < OM_PROBED_SLOTS; slot++) {
        om_type type = type_at(query, slot);
        // A type that it lacks altogether has a fault of its own.
        if (type >= OM_ELEM_COUNT || !(row->lacking[slot] >> type & 1) ||
            om_target_lacks_type(target, type))
            continue;
        om_gap gap = {.kind = OM_GAP_TYPE};
        if (query->ctx)
            gap.message =
                om_format(query->ctx, "%s has no correct %s %s %s", target->title,
                          query->schema->name, PREPOSITIONS[slot], om_type_name(query->ctx, type));
        return gap;
    }
    return (om_gap){0};
}

om_gap om_probed_gap(const om_target *target, const om_gap_query *query, const om_probed *table,
                     const om_restriction *quirks) {
    const om_support *row = &table->operators[query->schema->op];
    if (!row->exists)
        return om_operator_gap(target, query);
    om_gap gap = type_gap(target, query, row);
    if (!gap.kind)
        gap = om_restriction_gap(target, query, quirks, target->release);
    return gap.kind ? gap : om_restriction_gap(target, query, table->restrictions, target->release);
}
