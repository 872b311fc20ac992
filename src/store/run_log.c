#include "store/run_log.h"

#include "profile/extract.h"
#include "profile/pprof/pprof.h"

void run_log_add(struct run_log *log, const struct epoch *epoch, const struct profile *profile,
                 size_t columns)
{
    AUTO_FREE struct sample_list samples = {0};
    profile_list_nonzero(profile, profile->values.items, columns, &samples);
    AUTO_PROFILE struct profile *stored =
        profile_extract_columns(profile, columns, samples.items, samples.count);
    struct logged_epoch added = {*epoch};
    added.bytes = pprof_compress(stored, &added.size);
    log->held_bytes += added.size;
    while (log->held_bytes > log->most_bytes && log->first_held < log->epochs.count) {
        struct logged_epoch *const oldest = &log->epochs.items[log->first_held++];
        log->held_bytes -= oldest->size;
        free(TAKE(oldest->bytes));
    }
    vector_push(&log->epochs, added);
}

void run_log_deinit(struct run_log *log)
{
    vector_for_each (epoch, &log->epochs)
        free(epoch->bytes);
    vector_deinit(&log->epochs);
}
