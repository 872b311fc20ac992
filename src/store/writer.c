#include "store/writer.h"

#include "base/file.h"
#include "base/notice.h"
#include "base/text.h"
#include "store/retention.h"
#include "store/summary.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <time.h>

enum { MOST_WAITING_BYTES = 64 << 20 };

struct callback {
    void (*done)(void *context, const struct error *error);
    void *context;
};

/* At most one batch an epoch, oldest first. */
struct backlog {
    VECTOR(struct batch) batches;
    VECTOR(struct callback) callbacks;
};

struct writer {
    struct writer_options options;
    char *host;
    int lock;
    struct retention retention;
    struct backlog in_hand; /* the thread's own */
    pthread_t thread;

    pthread_mutex_t mutex; /* guards all below */
    pthread_cond_t changed;
    struct backlog submitted;
    struct writer_status status;
    bool is_busy, is_ending;
};

static void file_deinit(struct batch_file *file)
{
    free(file->name);
    free(file->bytes);
}

static void batch_deinit(struct batch *batch)
{
    vector_for_each (file, &batch->files)
        file_deinit(file);
    vector_deinit(&batch->files);
    file_deinit(&batch->header);
}

static bool has_file(const struct batch *batch, const char *name)
{
    vector_for_each (file, &batch->files)
        if (text_equal(file->name, name))
            return true;
    return false;
}

static void backlog_add(struct backlog *backlog, struct batch batch)
{
    if (backlog->batches.count &&
        epoch_compare(&vector_last(&backlog->batches).epoch, &batch.epoch) == 0) {
        struct batch *const older = &backlog->batches.items[--backlog->batches.count];
        vector_for_each (file, &older->files) {
            if (has_file(&batch, file->name))
                file_deinit(file);
            else
                vector_push(&batch.files, *file);
        }
        vector_deinit(&older->files);
        file_deinit(&older->header);
    }
    vector_push(&backlog->batches, batch);
}

/* Drops the oldest epochs, never the newest, down to the bound. Returns the files lost. */
static size_t backlog_trim(struct backlog *backlog)
{
    size_t bytes = 0;
    size_t first_kept = backlog->batches.count;
    while (first_kept && bytes <= MOST_WAITING_BYTES) {
        first_kept--;
        bytes += sizeof(struct batch) + backlog->batches.items[first_kept].header.size;
        vector_for_each (file, &backlog->batches.items[first_kept].files)
            bytes += file->size;
    }
    size_t dropped = 0;
    for (size_t i = 0; i < backlog->batches.count; i++) {
        struct batch *const batch = &backlog->batches.items[i];
        if (i >= first_kept) {
            backlog->batches.items[i - first_kept] = *batch;
            continue;
        }
        dropped += batch->files.count;
        batch_deinit(batch);
    }
    backlog->batches.count -= first_kept;
    return dropped;
}

static void backlog_deinit(struct backlog *backlog)
{
    vector_for_each (batch, &backlog->batches)
        batch_deinit(batch);
    vector_deinit(&backlog->batches);
    vector_deinit(&backlog->callbacks);
}

static int make_host_directory(const struct writer *writer, const struct epoch *epoch)
{
    AUTO_FREE char *path = string_format("%s/%s", writer->options.database, epoch->name);
    AUTO_CLOSE int parent = directory_make(AT_FDCWD, path, writer->options.file_mode);
    return parent < 0 ? -1 : directory_make(parent, writer->host, writer->options.file_mode);
}

static bool write_file(const struct writer *writer, int directory, const struct batch_file *file)
{
    return directory_write(directory, file->name, writer->options.file_mode, file->bytes,
                           file->size);
}

static bool sync_directory(int directory)
{
    return fsync(directory) == 0 || errno == EINVAL;
}

/* Returns an errno or 0, and leaves in the batch the files that were not written. */
static int write_batch(const struct writer *writer, struct batch *batch)
{
    AUTO_CLOSE int directory = make_host_directory(writer, &batch->epoch);
    if (directory < 0)
        return errno;
    int errnum = 0;
    size_t kept = 0;
    vector_for_each (file, &batch->files) {
        if (write_file(writer, directory, file)) {
            file_deinit(file);
            continue;
        }
        errnum = errno;
        batch->files.items[kept++] = *file;
    }
    batch->files.count = kept;
    if (!sync_directory(directory))
        return errno;
    if (errnum)
        return errnum;
    /* Last, so that the epoch never claims time whose samples are not on the disk. */
    if (!write_file(writer, directory, &batch->header) || !sync_directory(directory))
        return errno;
    if (batch->closes_epoch)
        summary_write(directory, writer->options.file_mode, batch->time_ns, batch->duration_ns);
    return 0;
}

static struct error *write_backlog(struct writer *writer)
{
    struct backlog *const backlog = &writer->in_hand;
    struct error *error = NULL;
    size_t kept = 0;
    vector_for_each (batch, &backlog->batches) {
        const int errnum = write_batch(writer, batch);
        if (!errnum) {
            batch_deinit(batch);
            continue;
        }
        error = error
                    ?: error_errno(errnum, "cannot write to %s/%s", writer->options.database,
                                   batch->epoch.name);
        backlog->batches.items[kept++] = *batch;
    }
    backlog->batches.count = kept;
    return error;
}

static void record_outcome(struct writer *writer, const struct error *error, size_t removed)
{
    struct writer_status *const status = &writer->status;
    if (error && !*status->last_error)
        notice("%s; sampling goes on, and the next flush tries again", error->message);
    else if (!error && *status->last_error)
        notice("the database is being written again");
    pthread_mutex_lock(&writer->mutex);
    snprintf(status->last_error, sizeof status->last_error, "%s", error ? error->message : "");
    status->failures += error != NULL;
    status->removed_epochs += removed;
    status->dropped_files += backlog_trim(&writer->in_hand);
    status->waiting_files = 0;
    vector_for_each (batch, &writer->in_hand.batches)
        status->waiting_files += batch->files.count;
    pthread_mutex_unlock(&writer->mutex);
}

static void work(struct writer *writer, struct backlog *submitted)
{
    const struct epoch newest = vector_last(&submitted->batches).epoch;
    vector_for_each (batch, &submitted->batches)
        backlog_add(&writer->in_hand, *batch);
    submitted->batches.count = 0;

    struct error *error = write_backlog(writer);
    const size_t removed =
        retention_apply(&writer->retention, writer->options.database, &newest, time(NULL));
    if (error && removed) {
        error_destroy(error);
        error = write_backlog(writer);
    }
    record_outcome(writer, error, removed);
    vector_for_each (callback, &submitted->callbacks)
        callback->done(callback->context, error);
    error_destroy(error);
    backlog_deinit(submitted);
}

static void *run(void *context)
{
    struct writer *const writer = context;
    database_sweep(writer->options.database, writer->host);
    pthread_mutex_lock(&writer->mutex);
    while (writer->submitted.batches.count || !writer->is_ending) {
        if (!writer->submitted.batches.count) {
            pthread_cond_wait(&writer->changed, &writer->mutex);
            continue;
        }
        struct backlog submitted = writer->submitted;
        writer->submitted = (struct backlog){0};
        writer->is_busy = true;
        pthread_mutex_unlock(&writer->mutex);
        work(writer, &submitted);
        pthread_mutex_lock(&writer->mutex);
        writer->is_busy = false;
        pthread_cond_broadcast(&writer->changed);
    }
    pthread_mutex_unlock(&writer->mutex);
    return NULL;
}

/* A POSIX lock: no child inherits it, it ends with its process, and it tells who holds it. */
static struct error *lock_database(const struct writer_options *options, int *out)
{
    const char *const database = options->database;
    AUTO_CLOSE int root = open(database, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0 && errno == ENOENT)
        root = directory_make(AT_FDCWD, database, options->file_mode);
    AUTO_CLOSE int fd =
        root < 0 ? -1
                 : openat(root, DATABASE_LOCK, O_CREAT | O_RDWR | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_remedy(error_errno(errno, "cannot write to the database %s", database),
                            "Name a directory that you can write to, or a new one inside it.");
    struct flock whole = {.l_type = F_WRLCK};
    if (fcntl(fd, F_SETLK, &whole) != 0) {
        if (errno != EAGAIN && errno != EACCES)
            return error_errno(errno, "cannot lock the database %s", database);
        fcntl(fd, F_GETLK, &whole);
        return error_remedy(
            error_new("another dcpid (pid %d) is already writing to %s", whole.l_pid, database),
            "End it with 'profkit dcpiquit -db %s', or name another database.", database);
    }
    *out = fd;
    fd = -1;
    return NULL;
}

struct error *writer_create(const struct writer_options *options, struct writer **out)
{
    int lock = -1;
    TRY(lock_database(options, &lock));
    struct writer *const writer = memory_zeroed(1, sizeof *writer);
    *writer = (struct writer){.options = *options,
                              .host = database_host_name(),
                              .lock = lock,
                              .retention = {options->max_age, options->max_size},
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    writer->retention.host = writer->host;
    const int errnum = pthread_create(&writer->thread, NULL, run, writer);
    if (errnum) {
        close(lock);
        free(writer->host);
        free(writer);
        return error_errno(errnum, "cannot start a thread");
    }
    *out = writer;
    return NULL;
}

void writer_destroy(struct writer *writer)
{
    if (!writer)
        return;
    pthread_mutex_lock(&writer->mutex);
    writer->is_ending = true;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->mutex);
    pthread_join(writer->thread, NULL);
    backlog_deinit(&writer->in_hand);
    retention_deinit(&writer->retention);
    close(writer->lock);
    free(writer->host);
    free(writer);
}

void writer_submit(struct writer *writer, struct batch *batch)
{
    pthread_mutex_lock(&writer->mutex);
    backlog_add(&writer->submitted, *batch);
    writer->status.dropped_files += backlog_trim(&writer->submitted);
    if (batch->done)
        vector_push(&writer->submitted.callbacks, {batch->done, batch->context});
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->mutex);
    *batch = (struct batch){0};
}

struct error *writer_settle(struct writer *writer)
{
    pthread_mutex_lock(&writer->mutex);
    while (writer->is_busy || writer->submitted.batches.count)
        pthread_cond_wait(&writer->changed, &writer->mutex);
    const struct writer_status status = writer->status;
    pthread_mutex_unlock(&writer->mutex);
    return *status.last_error ? error_new("%s", status.last_error) : NULL;
}

struct writer_status writer_status(struct writer *writer)
{
    pthread_mutex_lock(&writer->mutex);
    const struct writer_status status = writer->status;
    pthread_mutex_unlock(&writer->mutex);
    return status;
}
