#include "cli/outputs.h"

#include "base/notice.h"
#include "base/text.h"
#include "profile/pprof/pprof.h"
#include "report/report.h"

static struct error *open_if_named(const char *path, mode_t mode, struct output_file *out)
{
    return path ? output_file_open(path, mode, out) : NULL;
}

static struct error *check_distinct(const struct output_file *a, const struct output_file *b)
{
    if (a->stream && b->stream && text_equal(a->final ?: a->path, b->final ?: b->path) &&
        !text_equal(a->path, "/dev/null"))
        return error_usage("two outputs would both go to '%s'", b->path);
    return NULL;
}

static struct error *open_all(const char *text_path, mode_t text_mode, struct outputs *out)
{
    TRY(open_if_named(text_path, text_mode, &out->text));
    TRY(open_if_named(out->settings.save, 0666, &out->save));
    TRY(open_if_named(out->settings.html, 0666, &out->html));
    TRY(check_distinct(&out->text, &out->save));
    TRY(check_distinct(&out->text, &out->html));
    return check_distinct(&out->save, &out->html);
}

struct error *outputs_open(const struct output_settings *settings, const char *text_path,
                           mode_t text_mode, struct outputs *out)
{
    *out = (struct outputs){.settings = *settings};
    struct error *const error = open_all(text_path, text_mode, out);
    if (error)
        outputs_discard(out);
    return error;
}

/* The last failure is the caller's to report; earlier ones are reported here. */
static void commit(struct output_file *file, struct error **failure)
{
    struct error *const error = output_file_commit(file);
    if (error) {
        notice_error(*failure);
        *failure = error;
    }
}

struct error *outputs_write(struct outputs *outputs, const struct profile *profile)
{
    struct error *failure = NULL;
    /* The text comes last: a pipe whose reader has gone ends profkit. */
    if (outputs->save.stream) {
        pprof_write(profile, outputs->save.stream);
        commit(&outputs->save, &failure);
    }
    if (outputs->html.stream) {
        report_html(profile, !outputs->settings.no_source, outputs->html.stream);
        commit(&outputs->html, &failure);
    }
    if (outputs->text.stream) {
        report_text(profile, outputs->text.stream);
        commit(&outputs->text, &failure);
    }
    return failure;
}

void outputs_discard(struct outputs *outputs)
{
    output_file_discard(&outputs->text);
    output_file_discard(&outputs->save);
    output_file_discard(&outputs->html);
}
