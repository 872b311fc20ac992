#include "cli/command.h"
#include "place/apply.h"
#include "target/signals.h"

struct dplace_settings {
    const char *place;
    bool verbose;
};

static const struct option OPTIONS[] = {
    {"place", 0, OPTION_TEXT, offsetof(struct dplace_settings, place), "FILE",
     "the placement, as dprof -pout writes it"},
    {"verbose", 0, OPTION_FLAG, offsetof(struct dplace_settings, verbose), NULL,
     "tell where each thread runs and how many pages moved"},
    {0},
};

static struct error *run(void *context, const struct arguments *arguments, int *status)
{
    const struct dplace_settings *const settings = context;
    if (!settings->place)
        return error_usage("give a placement with -place FILE");
    if (!arguments->command)
        return error_usage("give a command to run");
    CLEANUP(placement_deinit) struct placement placement = {0};
    TRY(placement_read(settings->place, &placement));

    signals_hold();
    struct launch launch;
    TRY(launch_prepare(
        &(struct launch_options){.argv = arguments->command, .fixed_addresses = true}, &launch));
    struct error *const error = placement_apply(&placement, &launch, settings->verbose);
    *status = launch.exit_status;
    launch_deinit(&launch);
    return error;
}

const struct command dplace_command = {
    .name = "dplace",
    .is_tool = true,
    .summary = "Run a command with its threads and memory on chosen NUMA nodes",
    .usage = "dplace -place FILE COMMAND [ARG...]",
    .description = "A placement has a statement on each line; # starts a comment:\n"
                   "  memories M in topology cube\n"
                   "  threads T\n"
                   "  run thread T on memory M\n"
                   "  distribute threads across memories\n"
                   "  place range LO to HI on memory M",
    .examples = "# measure, then run with each thread next to its data\n"
                "dprof -pout plan -out histogram ./solver\n"
                "dplace -place plan ./solver",
    .options = OPTIONS,
    .operand_style = OPERANDS_COMMAND,
    .settings_size = sizeof(struct dplace_settings),
    .run = run,
};
