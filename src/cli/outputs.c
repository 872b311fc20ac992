#include "cli/outputs.h"

#include "base/notice.h"
#include "profile/pprof/pprof.h"
#include "report/report.h"

static struct error *open_all(const char *text_path, mode_t text_mode,
                              const struct files_in_use *in_use, struct outputs *out)
{
    const char *const paths[] = {text_path, out->settings.save, out->settings.html,
                                 out->settings.placement};
    struct output_file *const files[] = {&out->text, &out->save, &out->html, &out->placement};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (paths[i])
            TRY(output_guard_open(paths[i], i ? 0666 : text_mode, in_use, files[i]));
        for (size_t earlier = 0; earlier < i; earlier++)
            TRY(output_guard_check_pair(files[earlier], files[i]));
    }
    return NULL;
}

struct error *outputs_open(const struct output_settings *settings, const char *text_path,
                           mode_t text_mode, const struct files_in_use *in_use, struct outputs *out)
{
    *out = (struct outputs){
        .settings = *settings, .write_text = report_text, .sources = {!settings->no_source}};
    struct error *const error = open_all(text_path, text_mode, in_use, out);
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
        report_html(profile, &outputs->sources, outputs->html.stream);
        commit(&outputs->html, &failure);
    }
    if (outputs->text.stream) {
        outputs->write_text(profile, outputs->text.stream);
        commit(&outputs->text, &failure);
    }
    return failure;
}

void outputs_discard(struct outputs *outputs)
{
    output_file_discard(&outputs->text);
    output_file_discard(&outputs->save);
    output_file_discard(&outputs->html);
    output_file_discard(&outputs->placement);
}
