#include "store/summary.h"

#include "base/file.h"
#include "base/gzip.h"
#include "base/text.h"
#include "profile/events.h"
#include "profile/pprof/pprof.h"
#include "profile/pprof/protobuf.h"
#include "profile/scripts.h"
#include "store/epoch_files.h"

#include <fcntl.h>
#include <sys/stat.h>

struct row {
    uint32_t mapping, labels;
    const struct profile_function *procedure;
    const int64_t *values;
    bool is_script;
};

bool summary_list_files(int directory, struct directory_listing *out)
{
    if (!directory_list(directory, S_IFREG, out))
        return false;
    size_t kept = 0;
    vector_for_each (file, out) {
        if (file->name[0] != '.' && text_ends_with(file->name, DATABASE_PROFILE_SUFFIX))
            out->items[kept++] = *file;
        else
            free(file->name);
    }
    out->count = kept;
    return true;
}

static uint64_t fingerprint(const struct directory_listing *files)
{
    uint64_t hash = 0;
    vector_for_each (file, files) {
        const uint64_t stamp[] = {file->size, (uint64_t)file->modified_ns};
        hash = database_hash(hash, file->name, strlen(file->name) + 1);
        hash = database_hash(hash, stamp, sizeof stamp);
    }
    return hash;
}

static void put_bytes(struct protobuf_writer *out, const void *bytes, size_t size)
{
    vector_reserve(out, out->count + size + 1);
    if (size)
        memcpy(out->items + out->count, bytes, size);
    out->count += size;
}

static void put_string(struct protobuf_writer *out, const char *text)
{
    put_bytes(out, text, strlen(text) + 1);
}

static void put_blob(struct protobuf_writer *out, const void *bytes, size_t size)
{
    protobuf_varint(out, size);
    put_bytes(out, bytes, size);
}

static void put_image(struct protobuf_writer *out, const struct profile_mapping *image)
{
    put_string(out, image->path);
    put_string(out, image->build_id);
    put_string(out, image->content_hash);
    const uint64_t numbers[] = {
        image->kind, image->start,      image->limit,     image->file_offset,
        image->bias, image->text_start, image->text_size, (uint64_t)image->modified};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        protobuf_varint(out, numbers[i]);
}

bool summary_next_block(struct cursor *blocks, struct summary_block *out)
{
    if (!blocks->left)
        return false;
    struct profile_mapping *const image = &out->image;
    out->file_name = cursor_string(blocks);
    image->path = cursor_string(blocks);
    image->build_id = cursor_string(blocks);
    image->content_hash = cursor_string(blocks);
    image->kind = (enum profile_mapping_kind)(cursor_uleb(blocks) % (MAPPING_JIT + 1));
    image->start = cursor_uleb(blocks);
    image->limit = cursor_uleb(blocks);
    image->file_offset = cursor_uleb(blocks);
    image->bias = cursor_uleb(blocks);
    image->text_start = cursor_uleb(blocks);
    image->text_size = cursor_uleb(blocks);
    image->modified = (int64_t)cursor_uleb(blocks);
    out->counts = cursor_slice(blocks, cursor_uleb(blocks));
    return !blocks->failed;
}

static void put_tables(struct protobuf_writer *out, const struct profile *profile)
{
    protobuf_varint(out, profile->value_types.count);
    vector_for_each (type, &profile->value_types) {
        put_string(out, type->name);
        put_string(out, type->unit);
    }
    protobuf_varint(out, profile->label_sets.count);
    vector_for_each (labels, &profile->label_sets) {
        protobuf_varint(out, labels->count);
        vector_for_each (label, labels) {
            put_string(out, label->key);
            put_string(out, label->text ?: "");
        }
    }
}

static int compare_procedures(const struct row *a, const struct row *b)
{
    if (a->is_script && a->mapping == b->mapping)
        return COMPARE((uintptr_t)a->procedure, (uintptr_t)b->procedure);
    return COMPARE(a->mapping, b->mapping)
               ?: COMPARE(a->procedure->start, b->procedure->start)
                      ?: COMPARE((uintptr_t)a->procedure->name, (uintptr_t)b->procedure->name);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *const a = left;
    const struct row *const b = right;
    return compare_procedures(a, b) ?: COMPARE(a->labels, b->labels);
}

/* Each of these writes the rows that belong with the first, and returns the one after them. */
static const struct row *put_sums(struct protobuf_writer *out, const struct row *first,
                                  const struct row *end, size_t width)
{
    const struct row *after = first;
    while (after < end && after->labels == first->labels)
        after++;
    protobuf_varint(out, first->labels);
    for (size_t column = 0; column < width; column++) {
        uint64_t sum = 0;
        for (const struct row *row = first; row < after; row++)
            sum += (uint64_t)row->values[column];
        protobuf_varint(out, sum);
    }
    return after;
}

static const struct row *put_procedure(struct protobuf_writer *out, const struct row *first,
                                       const struct row *end, size_t width)
{
    size_t label_sets = 1;
    const struct row *after = first + 1;
    for (; after < end && compare_procedures(first, after) == 0; after++)
        label_sets += after->labels != after[-1].labels;
    put_string(out, first->procedure->name);
    protobuf_varint(out, first->procedure->start);
    if (first->is_script) {
        put_string(out, first->procedure->file);
        protobuf_varint(out, first->procedure->start_line);
    }
    protobuf_varint(out, label_sets);
    while (first < after)
        first = put_sums(out, first, after, width);
    return after;
}

static void put_file(struct protobuf_writer *out, const char *name, const struct profile *profile)
{
    AUTO_VECTOR(struct row) rows = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_location *const leaf = profile_leaf(profile, i);
        vector_push(&rows, {leaf->mapping, profile->samples.items[i].labels,
                            profile_procedure(profile, leaf), profile_sample_values(profile, i),
                            scripts_is_mapping(&profile->mappings.items[leaf->mapping])});
    }
    if (!rows.count)
        return;
    vector_sort(&rows, compare_rows);
    for (const struct row *row = rows.items, *const end = row + rows.count; row < end;) {
        const uint32_t mapping = row->mapping;
        AUTO_FREE struct protobuf_writer counts = {0};
        put_tables(&counts, profile);
        while (row < end && row->mapping == mapping)
            row = put_procedure(&counts, row, end, profile->value_types.count);
        put_string(out, name);
        put_image(out, &profile->mappings.items[mapping]);
        put_blob(out, counts.items, counts.count);
    }
}

/* Takes `header`. */
static struct summary assemble(const struct directory_listing *files, struct profile *header,
                               const struct protobuf_writer *blocks)
{
    AUTO_FREE uint8_t *encoded = NULL;
    size_t size = 0;
    pprof_encode(header, &encoded, &size);
    struct protobuf_writer out = {0};
    put_string(&out, SUMMARY_MAGIC);
    protobuf_varint(&out, fingerprint(files));
    put_blob(&out, encoded, size);
    put_bytes(&out, blocks->items, blocks->count);
    return (struct summary){out.items, out.count, header,
                            cursor_over(out.items + out.count - blocks->count, blocks->count)};
}

bool summary_build(int directory, const struct directory_listing *files,
                   summary_damage_handler *on_damage, void *context, struct summary *out)
{
    struct profile *header = NULL;
    AUTO_FREE struct protobuf_writer blocks = {0};
    bool is_whole = true;
    vector_for_each (file, files) {
        AUTO_PROFILE struct profile *profile = NULL;
        struct error *const error = epoch_file_read(directory, file->name, &profile);
        if (error) {
            is_whole = false;
            on_damage(context, file->name, error);
            continue;
        }
        put_file(&blocks, file->name, profile);
        epoch_file_keep_newer_header(&header, profile);
    }
    *out = assemble(files, header ?: profile_create(), &blocks);
    return is_whole;
}

static struct error *check_start(void *context, const uint8_t *bytes, size_t size)
{
    (void)context;
    uint8_t start[sizeof SUMMARY_MAGIC] = {0};
    if (gzip_is_compressed(bytes, size))
        gzip_peek(bytes, size, start, &(size_t){sizeof start});
    else
        memcpy(start, bytes, MIN(size, sizeof start));
    return memcmp(start, SUMMARY_MAGIC, sizeof start) == 0 ? NULL : error_new("it is no summary");
}

static struct error *parse(int fd, const struct directory_listing *files, struct summary *out)
{
    AUTO_FREE char *compressed = NULL;
    size_t size = 0;
    const struct intake_check check = {check_start};
    TRY(file_read_checked(fd, PPROF_MOST_BYTES, &check, &compressed, &size));
    TRY(gzip_expand((const uint8_t *)compressed, size, PPROF_MOST_BYTES, &check, &out->bytes,
                    &out->size));
    out->blocks = cursor_over(out->bytes, out->size);
    if (!text_equal(cursor_string(&out->blocks), SUMMARY_MAGIC) ||
        cursor_uleb(&out->blocks) != fingerprint(files))
        return error_new("the summary is out of date");
    const struct cursor header = cursor_slice(&out->blocks, cursor_uleb(&out->blocks));
    return pprof_decode(header.at, header.left, &out->header);
}

bool summary_read(int directory, const struct directory_listing *files, struct summary *out)
{
    *out = (struct summary){0};
    AUTO_CLOSE int fd =
        openat(directory, DATABASE_SUMMARY, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct error *const error = fd < 0 ? NULL : parse(fd, files, out);
    if (error)
        summary_deinit(out);
    error_destroy(error);
    return out->header;
}

void summary_save(int directory, mode_t mode, const struct summary *summary)
{
    size_t size = 0;
    AUTO_FREE uint8_t *bytes = gzip_compress(summary->bytes, summary->size, &size);
    directory_write(directory, DATABASE_SUMMARY, mode, bytes, size);
}

static void ignore_damage(void *context, const char *name, struct error *error)
{
    (void)context, (void)name;
    error_destroy(error);
}

void summary_write(int directory, mode_t mode, int64_t time_ns, int64_t duration_ns)
{
    AUTO_LISTING struct directory_listing files = {0};
    CLEANUP(summary_deinit) struct summary summary = {0};
    if (!summary_list_files(directory, &files))
        return;
    if (!files.count) {
        struct profile *const header = profile_create();
        header->time_ns = time_ns;
        header->duration_ns = duration_ns;
        profile_add_value_type(header, "samples", "count");
        summary = assemble(&files, header, &(struct protobuf_writer){0});
    } else if (!summary_build(directory, &files, ignore_damage, NULL, &summary)) {
        return;
    }
    summary_save(directory, mode, &summary);
}

void summary_deinit(struct summary *summary)
{
    free(summary->bytes);
    profile_destroy(summary->header);
    *summary = (struct summary){0};
}
