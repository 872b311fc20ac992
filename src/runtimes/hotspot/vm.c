#include "runtimes/hotspot/vm.h"

#include "base/clock.h"
#include "base/cursor.h"

enum { MOST_COUNTER_BYTES = 256 << 10 };

static const uint64_t SEARCH_PAUSE_NS = 200 * NS_PER_MS;
static const char UNLOADED_CLASSES[] = "java.cls.unloadedClasses";

uint64_t jvm_number(const struct jvm *jvm, uint64_t address, size_t size)
{
    uint64_t value = 0;
    return address && runtime_read(jvm->host, address, &value, size) ? value : 0;
}

bool jvm_read_object(const struct jvm *jvm, uint64_t address, size_t size, struct jvm_object *out)
{
    out->size = runtime_read_some(jvm->host, address, out->bytes, MIN(size, sizeof out->bytes));
    return out->size;
}

static uint64_t number_in(struct cursor bytes, uint64_t offset, size_t size)
{
    cursor_bytes(&bytes, offset);
    return cursor_number(&bytes, size);
}

uint64_t jvm_field(const struct jvm_object *object, uint64_t offset, size_t size)
{
    return number_in(cursor_over(object->bytes, object->size), offset, size);
}

void jvm_read_text(const struct jvm *jvm, uint64_t address, char *out, size_t size)
{
    out[runtime_read_some(jvm->host, address, out, size - 1)] = 0;
}

/* Among the counters that `jstat` shows, which -XX:-UsePerfData turns off. */
static uint64_t find_unloaded_classes(const struct jvm *jvm)
{
    const struct jvm_layout *const layout = &jvm->layout;
    const uint64_t start = jvm_word(jvm, layout->at.counters);
    const uint64_t used = start ? jvm_u32(jvm, start + layout->counter.used) : 0;
    if (!used || used > MOST_COUNTER_BYTES)
        return 0;
    AUTO_FREE char *bytes = memory_zeroed(used, 1);
    const struct cursor all = cursor_over(bytes, runtime_read_some(jvm->host, start, bytes, used));
    for (uint64_t at = number_in(all, layout->counter.first, 4), length = 1; length; at += length) {
        const uint64_t name = at + number_in(all, at + layout->counter.name, 4);
        if (name + sizeof UNLOADED_CLASSES <= all.left &&
            memcmp(bytes + name, UNLOADED_CLASSES, sizeof UNLOADED_CLASSES) == 0)
            return start + at + number_in(all, at + layout->counter.value, 4);
        length = number_in(all, at + layout->counter.length, 4);
    }
    return 0;
}

static void recount(const struct jvm *jvm, struct jvm_counter *counter)
{
    uint32_t value = 0;
    if (!counter->address || !runtime_read(jvm->host, counter->address, &value, sizeof value))
        return;
    if (value != counter->value)
        counter->changed_ns = clock_now_ns();
    counter->value = value;
}

static void start_counting(const struct jvm *jvm, struct jvm_counter *counter, uint64_t address)
{
    *counter = (struct jvm_counter){address, jvm_u32(jvm, address)};
}

void jvm_count_changes(struct jvm *jvm)
{
    jvm->counted_ns = clock_now_ns();
    recount(jvm, &jvm->collections);
    recount(jvm, &jvm->unloaded_classes);
    if (jvm->counted_ns < jvm->next_search_ns)
        return;
    /* Both are made while the JVM starts. */
    jvm->next_search_ns = jvm->counted_ns + SEARCH_PAUSE_NS;
    const uint64_t heap = jvm->collections.address ? 0 : jvm_word(jvm, jvm->layout.at.java_heap);
    if (heap)
        start_counting(jvm, &jvm->collections, heap + jvm->layout.object.collections);
    if (!jvm->unloaded_classes.address)
        start_counting(jvm, &jvm->unloaded_classes, find_unloaded_classes(jvm));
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
    return (jvm->unloaded_classes.address ? jvm->unloaded_classes : jvm->collections).changed_ns;
}
