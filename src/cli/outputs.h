/* The files that every profiling tool can write beside its text. */
#pragma once

#include "cli/command.h"
#include "cli/output_guard.h"
#include "profile/profile.h"
#include "report/report.h"

struct output_settings {
    const char *save, *html;
    const char *placement; /* dprof's, which writes it itself */
    bool no_source;
};

/* Entries for an option table; `base` is the offset of a struct output_settings in the settings. */
#define OUTPUT_OPTION(base, spelling, kind, field, value, text) \
    { \
        .name = (spelling), .type = (kind), \
        .offset = (base) + offsetof(struct output_settings, field), .value_name = (value), \
        .help = (text) \
    }
#define OUTPUT_OPTIONS(base) \
    OUTPUT_OPTION(base, "save", OPTION_TEXT, save, "FILE", "also save the profile, as pprof"), \
        OUTPUT_OPTION(base, "html", OPTION_TEXT, html, "FILE", \
                      "also write a page to explore in a browser"), \
        OUTPUT_OPTION(base, "no-source", OPTION_FLAG, no_source, NULL, \
                      "leave source code out of that page")

struct outputs {
    struct output_settings settings;
    struct output_file text, save, html, placement;
    void (*write_text)(const struct profile *profile, FILE *stream); /* at first, `report_text` */
    struct source_access sources;
};

/* Opens all of them before the run. `text_path` is "-" for standard output, "/dev/stderr" for
 * standard error, or NULL for no text; `text_mode` is the mode of a new text file. */
MUST_USE struct error *outputs_open(const struct output_settings *settings, const char *text_path,
                                    mode_t text_mode, const struct files_in_use *in_use,
                                    struct outputs *out);
/* Writes the tool's text report and the other files. One that fails does not cost the others. */
MUST_USE struct error *outputs_write(struct outputs *outputs, const struct profile *profile);
/* Harmless on zeroed or written outputs, so it suits CLEANUP. */
void outputs_discard(struct outputs *outputs);
