/* Folded stacks: whatever is accepted has the same total when it is written and read again. */
#include "fuzz.h"
#include "profile/import/folded.h"
#include "report/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    folded_is_likely(data, size, false);
    AUTO_PROFILE struct profile *profile = NULL;
    if (!folded_is_likely(data, size, true) || !fuzz_succeeded(folded_decode(data, size, &profile)))
        return 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        REQUIRE(profile->samples.items[i].stack && *profile_sample_values(profile, i) > 0);

    /* With a root in front, no name is taken for a comment; the last line is never a pair. */
    const struct profile_label root = {"thread", "root"};
    const uint32_t labels = profile_intern_labels(profile, &root, 1);
    vector_for_each (sample, &profile->samples)
        sample->labels = labels;
    AUTO_FREE char *text = NULL;
    size_t length = 0;
    FILE *const stream = open_memstream(&text, &length);
    report_folded(profile, 0, stream);
    fputs("end 0\n", stream);
    fclose(stream);
    AUTO_PROFILE struct profile *again = NULL;
    REQUIRE(fuzz_succeeded(folded_decode((const uint8_t *)text, length, &again)));
    REQUIRE(profile_total(again, 0) == profile_total(profile, 0));
    return 0;
}
