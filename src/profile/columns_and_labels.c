#include "profile/columns_and_labels.h"

#include "base/text.h"
#include "profile/call_keys.h"
#include "profile/epoch_keys.h"
#include "profile/memory_keys.h"

const char *profile_tool(const struct profile *profile)
{
    return profile_property(profile, PROPERTY_TOOL) ?: "";
}

uint64_t profile_runs(const struct profile *profile)
{
    return profile_property_number(profile, PROPERTY_RUNS) ?: 1;
}

bool profile_count_column(const struct profile *profile, size_t column, size_t *out)
{
    const struct profile_value_type *const type = &profile->value_types.items[column];
    const bool counts_samples =
        text_equal(type->name, VALUE_SAMPLES) || text_ends_with(type->name, VALUE_SAMPLES_SUFFIX) ||
        (text_equal(profile_tool(profile), TOOL_DPROF) && text_equal(type->unit, "count"));
    if (counts_samples) {
        *out = column;
        return true;
    }
    AUTO_FREE char *name = string_format("%s" VALUE_SAMPLES_SUFFIX, type->name);
    return profile_find_value_type(profile, name, out) ||
           profile_find_value_type(profile, VALUE_SAMPLES, out);
}

double profile_stacks_per_sample(const struct profile *profile)
{
    const double stacks = (double)profile_property_number(profile, PROPERTY_RUNNING_STACKS);
    const double running_ns = (double)profile_property_number(profile, PROPERTY_RUNNING_NS);
    return stacks > 0 && running_ns > 0 && profile->period > 0
               ? MIN(stacks * (double)profile->period / running_ns, 1)
               : 1;
}

double profile_events_per_sample(const struct profile *profile)
{
    const double event_ns = (double)profile_property_number(profile, PROPERTY_EVENT_NS);
    return profile->period > 0 ? (double)profile->period / MAX(event_ns, (double)profile->period)
                               : 1;
}

bool profile_inclusive_column(const struct profile *profile, size_t column, size_t *out)
{
    const char *const name = profile->value_types.items[column].name;
    return (text_equal(name, VALUE_ELAPSED) &&
            profile_find_value_type(profile, VALUE_ELAPSED_INCLUSIVE, out)) ||
           (text_equal(name, VALUE_CPU) &&
            profile_find_value_type(profile, VALUE_CPU_INCLUSIVE, out));
}

struct error *profile_require_column(const struct profile *profile, const char *name, size_t *out)
{
    if (profile_find_value_type(profile, name, out))
        return NULL;
    AUTO_FREE char *known = NULL;
    vector_for_each (type, &profile->value_types) {
        AUTO_FREE char *before = known;
        known = string_format("%s%s%s", before ?: "", before ? ", " : "", type->name);
    }
    return error_remedy(error_new("the profile has no metric '%s'", name), "It has: %s.",
                        known ?: "none");
}

bool profile_is_waiting(const struct profile *profile, uint32_t labels)
{
    const char *const state = profile_label_text(profile, labels, LABEL_STATE);
    return text_equal(state, STATE_BLOCKED) || text_equal(state, STATE_RUNNABLE);
}

const struct profile_label *profile_thread_id(const struct profile *profile, uint32_t labels)
{
    return profile_find_label(profile, labels, LABEL_TID)
               ?: profile_find_label(profile, labels, LABEL_THREAD_NUMBER);
}

const char *profile_thread_name(const struct profile *profile, uint32_t labels)
{
    const char *const name = profile_label_text(profile, labels, LABEL_THREAD);
    return *name ? name : profile_label_text(profile, labels, LABEL_PROCESS);
}

struct thread_part {
    struct profile_thread thread;
    uint32_t labels;
    int64_t weight;
};

static int compare_ids(const struct profile_thread *a, const struct profile_thread *b)
{
    return COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid);
}

static int compare_parts(const void *left, const void *right)
{
    const struct profile_thread *const a = &((const struct thread_part *)left)->thread;
    const struct profile_thread *const b = &((const struct thread_part *)right)->thread;
    return compare_ids(a, b) ?: strcmp(a->name, b->name);
}

void profile_threads_init(struct profile_threads *threads, const struct profile *profile)
{
    const size_t count = profile->label_sets.count;
    *threads = (struct profile_threads){.of_labels = memory_zeroed(count, sizeof(uint32_t))};
    AUTO_FREE struct thread_part *parts = memory_zeroed(count, sizeof *parts);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const uint32_t labels = profile->samples.items[i].labels;
        const struct profile_label *const id = profile_thread_id(profile, labels);
        if (!parts[labels].thread.name)
            parts[labels] =
                (struct thread_part){{profile_label_number(profile, labels, LABEL_PID),
                                      id ? id->number : 0, profile_thread_name(profile, labels)},
                                     labels};
        parts[labels].weight += profile_sample_values(profile, i)[profile->default_value];
    }
    size_t used = 0;
    for (size_t i = 0; i < count; i++)
        if (parts[i].thread.name)
            parts[used++] = parts[i];
    qsort(parts, used, sizeof *parts, compare_parts);

    int64_t of_name = 0, most = 0;
    for (size_t i = 0; i < used; i++) {
        const struct profile_thread *const thread = &parts[i].thread;
        const bool is_new_name = !i || compare_parts(&parts[i - 1], &parts[i]);
        of_name = (is_new_name ? 0 : of_name) + parts[i].weight;
        if (is_new_name && (!i || !thread->tid || compare_ids(&parts[i - 1].thread, thread))) {
            vector_push(&threads->list, *thread);
            most = of_name;
        } else if (of_name > most) {
            vector_last(&threads->list).name = thread->name;
            most = of_name;
        }
        threads->of_labels[parts[i].labels] = (uint32_t)threads->list.count - 1;
    }
}

void profile_threads_deinit(struct profile_threads *threads)
{
    vector_deinit(&threads->list);
    free(TAKE(threads->of_labels));
}

static int compare_epochs(const void *left, const void *right)
{
    const struct profile_epoch *const a = left, *const b = right;
    return memcmp(a->name, b->name, MIN(a->name_length, b->name_length))
               ?: COMPARE(a->name_length, b->name_length);
}

static struct profile_epoch parse_span(const char *text)
{
    struct profile_epoch epoch = {text, strcspn(text, " ")};
    char *end = NULL;
    epoch.start_ns = strtoll(text + epoch.name_length, &end, 10);
    epoch.duration_ns = strtoll(end, NULL, 10);
    return epoch;
}

/* If a sample is in none of the epochs, they do not describe the profile, and it has none. */
void profile_epochs_init(struct profile_epochs *epochs, const struct profile *profile)
{
    *epochs = (struct profile_epochs){
        .of_labels = memory_zeroed(profile->label_sets.count, sizeof(uint32_t))};
    vector_for_each (property, &profile->properties)
        if (text_equal(property->key, PROPERTY_EPOCH_SPAN))
            vector_push(&epochs->list, parse_span(property->value));
    vector_sort(&epochs->list, compare_epochs);
    size_t distinct = 0; /* two databases may have epochs of one name */
    vector_for_each (epoch, &epochs->list) {
        struct profile_epoch *const last = distinct ? &epochs->list.items[distinct - 1] : NULL;
        if (last && compare_epochs(last, epoch) == 0)
            last->duration_ns = MAX(last->duration_ns, epoch->duration_ns);
        else
            epochs->list.items[distinct++] = *epoch;
    }
    epochs->list.count = distinct;
    for (size_t i = 0; i < profile->samples.count && epochs->list.count; i++) {
        const uint32_t labels = profile->samples.items[i].labels;
        const struct profile_epoch wanted =
            parse_span(profile_label_text(profile, labels, LABEL_EPOCH));
        const struct profile_epoch *const found =
            bsearch(&wanted, epochs->list.items, epochs->list.count, sizeof wanted, compare_epochs);
        if (found)
            epochs->of_labels[labels] = (uint32_t)(found - epochs->list.items);
        else
            epochs->list.count = 0;
    }
}

void profile_epochs_deinit(struct profile_epochs *epochs)
{
    vector_deinit(&epochs->list);
    free(TAKE(epochs->of_labels));
}
