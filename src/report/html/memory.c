#include "profile/memory_view.h"
#include "report/html/page.h"

#include <inttypes.h>

/* As text: JavaScript's numbers do not hold every address. */
static void write_address(struct json *json, uint64_t address)
{
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, address);
    json_text(json, "address", text);
}

static void write_counts(struct json *json, const struct memory_counts *counts)
{
    json_integer(json, "samples", counts->samples);
    json_integer(json, "reads", counts->reads);
    json_integer(json, "writes", counts->writes);
}

static void write_rows(struct json *json, const struct memory_view *view)
{
    json_open(json, "rows", '[');
    vector_for_each (row, &view->rows) {
        json_open(json, NULL, '{');
        write_address(json, row->address);
        json_integer(json, "thread", row->thread);
        json_text(json, "object", row->object);
        json_integer(json, "offset", (int64_t)row->object_offset);
        write_counts(json, &row->counts);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_parts(struct json *json, const char *key, const struct memory_parts *parts,
                        const struct html_frames *frames)
{
    enum { MOST_PARTS = 4 };
    json_open(json, key, '[');
    for (size_t i = 0; i < MIN(parts->count, MOST_PARTS); i++) {
        json_open(json, NULL, '{');
        json_text(json, "field", parts->items[i].field);
        json_integer(json, "site", frames->site_of_location[parts->items[i].location]);
        write_counts(json, &parts->items[i].counts);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_objects(struct json *json, const struct memory_view *view,
                          const struct html_frames *frames)
{
    json_open(json, "objects", '[');
    vector_for_each (object, &view->objects) {
        json_open(json, NULL, '{');
        json_text(json, "name", object->name);
        write_counts(json, &object->counts);
        write_parts(json, "fields", &object->fields, frames);
        write_parts(json, "sources", &object->sources, frames);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_use(struct json *json, const struct memory_line_use *use,
                      const struct html_frames *frames)
{
    AUTO_FREE char *place = memory_object_name(use->object, use->object_offset);
    json_open(json, NULL, '{');
    json_integer(json, "thread", use->thread);
    json_integer(json, "offset", use->offset);
    json_integer(json, "size", use->size);
    json_boolean(json, "reads", use->reads);
    json_boolean(json, "writes", use->writes);
    json_integer(json, "samples", use->samples);
    json_text(json, "object", use->object);
    json_text(json, "place", place);
    json_text(json, "field", use->field);
    json_integer(json, "site", frames->site_of_location[use->location]);
    json_close(json, '}');
}

static void write_shared_lines(struct json *json, const struct memory_view *view,
                               const struct html_frames *frames)
{
    json_open(json, "sharedLines", '[');
    vector_for_each (line, &view->shared_lines) {
        json_open(json, NULL, '{');
        write_address(json, line->address);
        json_integer(json, "samples", line->samples);
        json_integer(json, "interleavings", line->interleavings);
        json_open(json, "uses", '[');
        vector_for_each (use, &line->uses)
            write_use(json, use, frames);
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

void html_write_memory(struct json *json, const struct profile *profile,
                       const struct html_frames *frames)
{
    CLEANUP(memory_view_deinit) struct memory_view view;
    memory_view_init(&view, profile);
    json_open(json, "memory", '{');
    json_integer(json, "bucketSize", (int64_t)view.bucket_size);
    json_integer(json, "lineSize", CACHE_LINE_SIZE);
    json_open(json, "outcomes", '[');
    vector_for_each (outcome, &view.outcomes) {
        json_open(json, NULL, '{');
        json_text(json, "found", outcome->found);
        json_boolean(json, "hasAddress", outcome->has_address);
        json_boolean(json, "isLost", outcome->is_lost);
        json_integer(json, "samples", outcome->samples);
        json_close(json, '}');
    }
    json_close(json, ']');
    write_rows(json, &view);
    write_objects(json, &view, frames);
    write_shared_lines(json, &view, frames);
    json_close(json, '}');
}
