/* perf.data: whatever is accepted can be reported, saved and read again. */
#include "collect/import/perf_import.h"
#include "fuzz.h"
#include "profile/pprof/pprof.h"
#include "report/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static FILE *nowhere;
    nowhere = nowhere ?: fopen("/dev/null", "w");
    /* Without slashes the input names no files. The vDSO is left to unwind in. */
    AUTO_FREE uint8_t *bytes = memory_copy(data, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = bytes[i] == '/' ? '.' : bytes[i];
    AUTO_PROFILE struct profile *profile = NULL;
    if (!fuzz_succeeded(perf_import(&(struct perf_recording){cursor_over(bytes, size)}, &profile)))
        return 0;
    vector_for_each (sample, &profile->samples)
        REQUIRE(sample->stack);
    report_top(profile, profile->default_value, REPORT_USUAL_ROWS, nowhere);

    AUTO_FREE uint8_t *saved = NULL;
    pprof_encode(profile, &saved, &size);
    AUTO_PROFILE struct profile *again = NULL;
    REQUIRE(fuzz_succeeded(pprof_decode(saved, size, &again)));
    for (size_t column = 0; column < profile->value_types.count; column++)
        REQUIRE(profile_total(profile, column) >= 0 &&
                profile_total(again, column) == profile_total(profile, column));
    return 0;
}
