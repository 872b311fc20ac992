#include "runtimes/hotspot/changes.h"

#include "base/clock.h"
#include "base/cursor.h"

enum { MOST_COUNTER_BYTES = 256 << 10, LAST_VERSION_WITH_SWEEPER = 17 };

static const uint64_t SEARCH_PAUSE_NS = 200 * NS_PER_MS;

/* As `jstat` knows them. -XX:-UsePerfData turns these off. */
static const char *const PUBLIC_NAMES[JVM_COUNTERS] = {
    [JVM_UNLOADED_CLASSES] = "java.cls.unloadedClasses",
    [JVM_FULL_COLLECTIONS] = "sun.gc.collector.1.invocations",
    [JVM_CONCURRENT_COLLECTIONS] = "sun.gc.collector.2.invocations",
};

static void start_counting(struct jvm *jvm, enum jvm_counter_kind kind, uint64_t address)
{
    uint32_t value = 0;
    if (!jvm->counters[kind].address && address &&
        runtime_read(jvm->host, address, &value, sizeof value))
        jvm->counters[kind] = (struct jvm_counter){address, value};
}

static uint32_t u32_in(struct cursor bytes, uint64_t offset)
{
    cursor_bytes(&bytes, offset);
    return cursor_u32(&bytes);
}

static void find_public_counters(struct jvm *jvm)
{
    const struct jvm_layout *const layout = &jvm->layout;
    const uint64_t start = jvm_word(jvm, layout->at.counters);
    const uint64_t used = start ? jvm_u32(jvm, start + layout->counter.used) : 0;
    if (!used || used > MOST_COUNTER_BYTES)
        return;
    AUTO_FREE char *bytes = memory_zeroed(used + 1, 1);
    const struct cursor all = cursor_over(bytes, runtime_read_some(jvm->host, start, bytes, used));
    for (uint64_t at = u32_in(all, layout->counter.first), length = 1; length; at += length) {
        const uint64_t name = at + u32_in(all, at + layout->counter.name);
        for (enum jvm_counter_kind kind = 0; name < all.left && kind < JVM_COUNTERS; kind++)
            if (PUBLIC_NAMES[kind] && strcmp(bytes + name, PUBLIC_NAMES[kind]) == 0)
                start_counting(jvm, kind, start + at + u32_in(all, at + layout->counter.value));
        length = u32_in(all, at + layout->counter.length);
    }
}

static bool counts_old_collections(const struct jvm *jvm)
{
    return jvm->counters[JVM_FULL_COLLECTIONS].address ||
           jvm->counters[JVM_CONCURRENT_COLLECTIONS].address;
}

/* Most are made while the JVM starts. */
static void find_counters(struct jvm *jvm)
{
    if (!jvm->next_search_ns && jvm->layout.version <= LAST_VERSION_WITH_SWEEPER)
        start_counting(jvm, JVM_SWEEPS,
                       jvm_find_variable(jvm, "_ZN14NMethodSweeper11_traversalsE"));
    jvm->next_search_ns = jvm->counted_ns + SEARCH_PAUSE_NS;
    const uint64_t heap =
        jvm->counters[JVM_COLLECTIONS].address ? 0 : jvm_word(jvm, jvm->layout.at.java_heap);
    if (heap)
        start_counting(jvm, JVM_COLLECTIONS, heap + jvm->layout.object.collections);
    if (!jvm->counters[JVM_UNLOADED_CLASSES].address || !counts_old_collections(jvm))
        find_public_counters(jvm);
}

void jvm_count_changes(struct jvm *jvm)
{
    struct iovec ranges[JVM_COUNTERS];
    struct jvm_counter *counters[JVM_COUNTERS];
    uint32_t values[JVM_COUNTERS];
    size_t count = 0;
    for (size_t kind = 0; kind < JVM_COUNTERS; kind++) {
        counters[count] = &jvm->counters[kind];
        ranges[count] = (struct iovec){(void *)jvm->counters[kind].address, sizeof *values};
        count += jvm->counters[kind].address != 0;
    }
    jvm->counted_ns = clock_now_ns();
    count = count ? runtime_read_ranges(jvm->host, ranges, count, values) / sizeof *values : 0;
    for (size_t i = 0; i < count; i++) {
        if (values[i] != counters[i]->value)
            counters[i]->changed_ns = clock_now_ns();
        counters[i]->value = values[i];
    }
    if (jvm->counted_ns >= jvm->next_search_ns)
        find_counters(jvm);
}

void jvm_begin_sample(struct jvm *jvm, uint64_t sample_ns, bool is_still)
{
    jvm->sample_ns = sample_ns;
    jvm->is_still = is_still;
    if (jvm->counted_ns < sample_ns)
        jvm_count_changes(jvm);
}

uint64_t jvm_last_unloading_ns(const struct jvm *jvm)
{
    const struct jvm_counter *const unloaded = &jvm->counters[JVM_UNLOADED_CLASSES];
    return unloaded->address ? unloaded->changed_ns : jvm->counters[JVM_COLLECTIONS].changed_ns;
}

/* After 17 it is the collector that frees code, though never in a young collection. */
uint64_t jvm_last_freeing_ns(const struct jvm *jvm)
{
    const struct jvm_counter *const counters = jvm->counters;
    const uint64_t freed_ns =
        jvm->layout.version <= LAST_VERSION_WITH_SWEEPER ? counters[JVM_SWEEPS].changed_ns
        : counts_old_collections(jvm) ? MAX(counters[JVM_FULL_COLLECTIONS].changed_ns,
                                            counters[JVM_CONCURRENT_COLLECTIONS].changed_ns)
                                      : counters[JVM_COLLECTIONS].changed_ns;
    return MAX(freed_ns, jvm_last_unloading_ns(jvm));
}

bool jvm_counts_freeing(const struct jvm *jvm)
{
    return jvm->layout.version > LAST_VERSION_WITH_SWEEPER || jvm->counters[JVM_SWEEPS].address;
}
