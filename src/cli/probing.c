#include "cli/probing.h"

#include "collect/provenance.h"
#include "profile/call_keys.h"
#include "target/find.h"
#include "target/signals.h"
#include "target/stand_in.h"

#include <signal.h>

void probing_announce(void)
{
    fputs("Tracing... Hit Ctrl-C to end...\n", stderr);
}

static struct error *find_target(const struct probing_settings *settings, char *const *command,
                                 struct launch *launch, struct probe_options *out)
{
    *out = (struct probe_options){.duration_ns = settings->duration_ns,
                                  .trusts_seccomp = settings->trusts_seccomp,
                                  .no_children = settings->target.no_children,
                                  .on_attached = command ? NULL : probing_announce};
    if (!command) {
        TRY(find_process_by_id((pid_t)settings->target.pid, &out->pid));
        return target_option_delay(&settings->target, out->pid, NULL);
    }
    TRY(launch_prepare(&(struct launch_options){command}, launch));
    out->launch = launch;
    out->pid = launch->pid;
    return target_option_delay(&settings->target, out->pid, launch);
}

struct error *probing_run(const struct probing_tool *tool, const void *tool_settings,
                          const struct probing_settings *settings, char *const *command,
                          int *status)
{
    if (!command == !settings->target.pid)
        return error_usage(command ? "give either -p or a command, not both"
                                   : "name a command to run, or a process with -p");
    CLEANUP(outputs_discard) struct outputs outputs = {0};
    const struct files_in_use in_use = {command, (pid_t)settings->target.pid};
    TRY(outputs_open(&settings->outputs, settings->out ?: tool->default_out, 0666, &in_use,
                     &outputs));
    if (tool->take_outputs)
        tool->take_outputs(tool_settings, &outputs);
    CLEANUP(launch_deinit) struct launch launch = {0};
    struct probe_options options;
    TRY(find_target(settings, command, &launch, &options));
    if (!command)
        stand_in_leave(options.pid);
    signals_hold();
    AUTO_PROFILE struct profile *profile = profile_create();
    provenance_record_run(profile, tool->name);
    provenance_record_process(profile, options.pid, options.launch);
    target_option_record(&settings->target, profile);
    struct error *error = tool->collect(tool_settings, options, profile);
    provenance_record_ending(profile, options.launch);
    if (launch.is_released) /* first, as a pager may keep the report waiting */
        signals_release(SIGTSTP);
    if (!error && !stand_in_was_killed())
        error = outputs_write(&outputs, profile);
    if (launch.is_released) {
        if (error && launch.delay_ns)
            return target_option_outlast(error, &launch, status);
        *status = launch_wait(&launch);
    }
    return error;
}

void timing_apply(const struct timing_settings *timing, bool keeps_classic,
                  struct probe_options *probes, struct profile *profile)
{
    probes->measures_latency = timing_has_latency(timing);
    probes->slowest_count = (uint32_t)timing->slowest;
    probes->is_light = timing->light;
    if (probes->measures_latency)
        profile_set_property(profile, PROPERTY_SHOW_LATENCY, "%s",
                             keeps_classic ? LATENCY_BESIDE : LATENCY_ALONE);
}

void probing_show(struct profile *profile, const char *key, bool is_shown)
{
    if (is_shown)
        profile_set_property(profile, key, "1");
}
