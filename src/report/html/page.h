/* The parts of the HTML report. The page is a style, a script and the data as JSON, which
 * html/data.d.ts describes; all that a reader sees is built from that data, as text nodes. */
#pragma once

#include "profile/function_tree.h"
#include "profile/timeline/rows.h"
#include "report/facts.h"
#include "report/profile_json.h"
#include "report/report.h"

/* Writes up to the inside of the data's object. */
void html_begin(struct json *json, const char *tool, const char *subject,
                const struct facts *facts);
void html_end(struct json *json);
void html_write_functions(struct json *json, const struct function_tree *tree);

/* A source line of a function. */
struct html_site {
    uint32_t function; /* of the function tree */
    uint32_t file;     /* an index into `files` */
    uint32_t line;
    bool is_inlined;
};

struct html_file {
    const char *path;
    const char *image; /* the path of the one that it went into */
    int64_t built;     /* when that was written, in seconds; 0 if unknown */
    bool is_script;
};

/* The stacks by source line: finer than functions, for the listings, and coarser than addresses. */
struct html_frames {
    struct function_tree names;
    VECTOR(struct html_file) files;      /* 0 is "unknown" */
    VECTOR(struct html_site) sites;      /* 0 is blank */
    VECTOR(struct profile_stack) frames; /* with a site in place of the location; 0 is the root */
    uint32_t *site_of_location;          /* the innermost in the user's code */
    uint32_t *frame_of_stack;
};

void html_frames_init(struct html_frames *frames, const struct profile *profile);
void html_frames_deinit(struct html_frames *frames);
void html_write_frames(struct json *json, const struct html_frames *frames);

/* What the profile knows of one source file. */
struct html_source {
    const struct html_file *file;
    const struct function_tree *names;
    const struct html_site *sites; /* by line */
    size_t site_count;
};

/* The file's text, which the caller frees, or NULL if it is not at hand. */
char *html_read_source(const struct html_source *source, bool *is_newer);
char *html_read_script(const struct html_source *source, const struct profile *profile,
                       const struct source_access *access, bool *is_newer);
/* The files' paths and, if that is allowed, the text around each site. */
void html_write_files(struct json *json, const struct profile *profile,
                      const struct html_frames *frames, const struct source_access *access);
void html_write_memory(struct json *json, const struct profile *profile,
                       const struct html_frames *frames);
void html_write_heap(struct json *json, const struct profile *profile,
                     const struct html_frames *frames);
/* The page's samples are the `rows`. */
void html_write_timeline(struct json *json, const struct profile *profile,
                         const struct timeline_rows *rows, const struct function_tree *tree);

/* `profile` was the last to join `tree`. */
void html_write_latency(struct json *json, const struct profile *profile,
                        const struct function_tree *tree);
/* Its fields, into an open object. */
void html_write_histogram(struct json *json, uint32_t function, const struct histogram *histogram);

/* An array of `value` for `i` from `first` up to `count`. */
#define json_integers(json, key, first, count, value) \
    do { \
        json_open(json, key, '['); \
        for (size_t i = (first); i < (count); i++) \
            json_integer(json, NULL, (int64_t)(value)); \
        json_close(json, ']'); \
    } while (0)
