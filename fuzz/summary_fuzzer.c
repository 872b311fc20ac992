/* The blocks of an epoch's summary, the tables made from them, and a range of epochs. */
#include "fuzz.h"
#include "report/report.h"
#include "store/epoch_range.h"
#include "store/summary_sum.h"

static void check_blocks(const uint8_t *data, size_t size)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    const struct selection_matcher everything = {&(struct store_selection){0}};
    struct summary_sum sum = {profile, profile_merger_create(profile), &everything};
    fuzz_succeeded(
        summary_sum_add(&sum, &(struct summary){.blocks = cursor_over(data, size)}, "e", "h"));
    profile_merger_destroy(sum.merger);
    summary_sum_deinit(&sum);
    vector_for_each (value, &profile->values)
        REQUIRE(*value >= 0);

    AUTO_FREE char *text = NULL;
    size_t length = 0;
    FILE *const stream = open_memstream(&text, &length);
    report_dcpid(profile, stream);
    fclose(stream);
    REQUIRE(strlen(text) == length && !strchr(text, '\033'));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_blocks(data, size);
    AUTO_FREE char *text = fuzz_text(data, size);
    struct epoch_range range;
    if (fuzz_succeeded(epoch_range_parse(text, &(struct epoch_context){.now = 1779211440}, &range)))
        REQUIRE(epoch_range_holds(&range, &range.first));
    return 0;
}
