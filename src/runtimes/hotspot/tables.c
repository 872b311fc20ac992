#include "runtimes/hotspot/tables.h"

#include "arch/arch.h"
#include "base/map.h"
#include "base/text.h"
#include "runtimes/hotspot/layout_names.h"

enum { PAGE = 4096, MOST_PAGES = 2048, MOST_ENTRIES = 8192, LONGEST_NAME = 96 };

/* The tables point at thousands of strings, which share a few hundred pages. */
struct reading {
    const struct runtime_host *host;
    struct map pages;
    struct arena page_bytes;
    bool has_failed;
    struct {
        bool is_found;
        uint64_t value;
    } * answers; /* for each of JVM_LAYOUT_NAMES */
};

static void reading_deinit(struct reading *reading)
{
    map_deinit(&reading->pages);
    arena_deinit(&reading->page_bytes);
    free(reading->answers);
}

static const uint8_t *bytes_at(struct reading *reading, uint64_t address)
{
    uint8_t *page = map_pointer(&reading->pages, address / PAGE);
    if (!page && !reading->has_failed && reading->pages.count < MOST_PAGES) {
        page = arena_allocate(&reading->page_bytes, PAGE);
        if (!runtime_read(reading->host, address - address % PAGE, page, PAGE))
            page = NULL;
        map_insert(&reading->pages, address / PAGE)->pointer = page;
    }
    reading->has_failed |= !page;
    return page ? page + address % PAGE : NULL;
}

static uint64_t number_at(struct reading *reading, uint64_t address, size_t size)
{
    uint64_t value = 0;
    const uint8_t *const bytes = bytes_at(reading, address);
    if (bytes)
        memcpy(&value, bytes, MIN(size, PAGE - address % PAGE));
    return value;
}

/* The string that `pointer` points at; "" for a null pointer. */
static void string_at(struct reading *reading, uint64_t pointer, char out[LONGEST_NAME])
{
    const uint64_t address = number_at(reading, pointer, sizeof address);
    const uint8_t *bytes = NULL;
    size_t length = 0;
    for (; address && length < LONGEST_NAME - 1; length++, bytes++) {
        if (!bytes || (address + length) % PAGE == 0)
            bytes = bytes_at(reading, address + length);
        if (!bytes || !*bytes)
            break;
        out[length] = (char)*bytes;
    }
    out[length] = 0;
}

static uint64_t exported(struct reading *reading, const char *table, const char *suffix)
{
    char name[LONGEST_NAME];
    snprintf(name, sizeof name, "gHotSpotVM%s%s", table, suffix);
    const uint64_t address = runtime_find_export(reading->host, name);
    return address ? number_at(reading, address, sizeof address) : 0;
}

static void answer(struct reading *reading, enum jvm_entry_kind kind, const char *type,
                   const char *name, uint64_t value)
{
    for (size_t i = 0; i < JVM_LAYOUT_NAME_COUNT; i++) {
        const struct jvm_layout_name *const wanted = &JVM_LAYOUT_NAMES[i];
        if (wanted->kind == kind && text_equal(wanted->name, name) &&
            text_equal(wanted->type, type)) {
            reading->answers[i].is_found = true;
            reading->answers[i].value = value;
        }
    }
}

static void read_fields(struct reading *reading)
{
    const uint64_t stride = exported(reading, "Struct", "EntryArrayStride");
    const uint64_t type_at = exported(reading, "Struct", "EntryTypeNameOffset");
    const uint64_t name_at = exported(reading, "Struct", "EntryFieldNameOffset");
    const uint64_t is_static_at = exported(reading, "Struct", "EntryIsStaticOffset");
    const uint64_t offset_at = exported(reading, "Struct", "EntryOffsetOffset");
    const uint64_t address_at = exported(reading, "Struct", "EntryAddressOffset");
    uint64_t entry = exported(reading, "Struct", "s");
    for (size_t i = 0; i < MOST_ENTRIES && stride; i++, entry += stride) {
        char type[LONGEST_NAME];
        char name[LONGEST_NAME];
        string_at(reading, entry + type_at, type);
        if (!*type)
            return;
        string_at(reading, entry + name_at, name);
        const bool is_static = number_at(reading, entry + is_static_at, sizeof(int32_t));
        answer(reading, is_static ? JVM_VARIABLE : JVM_FIELD, type, name,
               number_at(reading, entry + (is_static ? address_at : offset_at), sizeof entry));
    }
}

static void read_numbers(struct reading *reading, enum jvm_entry_kind kind, const char *table)
{
    const bool is_type = kind == JVM_TYPE;
    const uint64_t stride = exported(reading, table, "EntryArrayStride");
    const uint64_t name_at =
        exported(reading, table, is_type ? "EntryTypeNameOffset" : "EntryNameOffset");
    const uint64_t value_at =
        exported(reading, table, is_type ? "EntrySizeOffset" : "EntryValueOffset");
    uint64_t entry = exported(reading, table, "s");
    for (size_t i = 0; i < MOST_ENTRIES && stride; i++, entry += stride) {
        char name[LONGEST_NAME];
        string_at(reading, entry + name_at, name);
        if (!*name)
            return;
        answer(reading, kind, "", name,
               number_at(reading, entry + value_at, kind == JVM_INTEGER ? 4 : 8));
    }
}

/* Other profilers turn this option on in a running JVM, whose older code then lacks the records.
 * They write only its value, so its origin still says that it is the default. */
static bool may_have_been_set_late(const char *name, uint64_t origin)
{
    enum { ORIGIN_BITS = 0xf };
    return text_equal(name, "DebugNonSafepoints") && !(origin & ORIGIN_BITS);
}

static void read_options(struct reading *reading, const struct jvm_layout *layout)
{
    const uint64_t count = number_at(reading, layout->at.flag_count, sizeof count);
    uint64_t entry = number_at(reading, layout->at.flags, sizeof entry);
    for (size_t i = 0; i < MIN(count, MOST_ENTRIES); i++, entry += layout->flag.size) {
        char name[LONGEST_NAME];
        string_at(reading, entry + layout->flag.name, name);
        if (may_have_been_set_late(name, number_at(reading, entry + layout->flag.origin, 1)))
            continue;
        answer(reading, JVM_OPTION, "", name,
               number_at(reading, entry + layout->flag.address, sizeof entry));
    }
}

/* Returns the first name that is needed, and is missing or absurd. */
static const struct jvm_layout_name *fill(const struct reading *reading, unsigned versions,
                                          struct jvm_layout *layout)
{
    const struct jvm_layout_name *missing = NULL;
    for (size_t i = JVM_LAYOUT_NAME_COUNT; i-- > 0;) {
        const struct jvm_layout_name *const name = &JVM_LAYOUT_NAMES[i];
        const uint64_t value = reading->answers[i].value;
        const bool is_address = name->kind == JVM_VARIABLE || name->kind == JVM_OPTION;
        if (!(name->versions & versions))
            continue;
        if (reading->answers[i].is_found && (is_address || value <= JVM_LARGEST_OFFSET))
            memcpy((char *)layout + name->member, &value, sizeof value);
        else if (!(name->versions & JVM_OPTIONAL))
            missing = name;
    }
    return missing;
}

static unsigned version_bit(uint64_t version)
{
    if (version > HOTSPOT_NEWEST_VERSION)
        return 0;
    return version == 17 ? JVM_17 : version == 21 ? JVM_21 : version == 25 ? JVM_25 : 0;
}

enum jvm_layout_status jvm_layout_read(struct runtime_host *host, struct jvm_layout *out)
{
    CLEANUP(reading_deinit) struct reading reading = {host};
    reading.answers = memory_zeroed(JVM_LAYOUT_NAME_COUNT, sizeof *reading.answers);
    *out = (struct jvm_layout){0};
    read_fields(&reading);
    read_numbers(&reading, JVM_TYPE, "Type");
    read_numbers(&reading, JVM_INTEGER, "IntConstant");
    read_numbers(&reading, JVM_LONG, "LongConstant");
    fill(&reading, JVM_17, out);
    const uint64_t version = out->at.version ? number_at(&reading, out->at.version, 4) : 0;
    if (version_bit(version) && out->at.flags && out->at.flag_count)
        read_options(&reading, out);
    if (reading.has_failed)
        return JVM_LAYOUT_UNREADABLE;

    *out = (struct jvm_layout){version};
    const struct jvm_layout_name *const missing = fill(&reading, version_bit(version), out);
    if (!version_bit(version))
        runtime_notice(host,
                       "This is Java %u, and profkit knows the frames of HotSpot %s. "
                       "Only native frames are shown.",
                       (unsigned)version, HOTSPOT_KNOWN_VERSIONS);
    else if (missing)
        runtime_notice(host,
                       "This build of Java %u does not describe %s%s%s. Only native frames are "
                       "shown.",
                       (unsigned)version, missing->type, *missing->type ? "::" : "", missing->name);
    return version_bit(version) && !missing ? JVM_LAYOUT_READ : JVM_LAYOUT_UNKNOWN;
}
