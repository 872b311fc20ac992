/* The name in HotSpot's tables of each member of a `struct jvm_layout`. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum jvm_entry_kind { JVM_FIELD, JVM_VARIABLE, JVM_TYPE, JVM_INTEGER, JVM_LONG, JVM_OPTION };

enum {
    JVM_17 = 1,
    JVM_21 = 2,
    JVM_25 = 4,
    JVM_OPTIONAL = 8, /* frames can do without it */
};

struct jvm_layout_name {
    uint16_t member; /* its offset in the layout */
    uint8_t kind, versions;
    const char *type, *name; /* `type` is "" but for a field or a variable */
};

extern const struct jvm_layout_name JVM_LAYOUT_NAMES[];
extern const size_t JVM_LAYOUT_NAME_COUNT;
