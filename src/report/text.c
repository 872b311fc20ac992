#include "base/text.h"
#include "profile/columns_and_labels.h"
#include "report/report.h"

static const struct {
    const char *tool;
    void (*write)(const struct profile *profile, FILE *stream);
} layouts[] = {
    {"sample", report_sample}, {"dappprof", report_dappprof}, {"perfcnt", report_perfcnt},
    {"dprof", report_dprof},   {"dcpid", report_dcpid},       {"dapptrace", report_dapptrace},
    {"heap", report_heap},
};

void report_text(const struct profile *profile, FILE *stream)
{
    const char *const tool = profile_tool(profile);
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (text_equal(tool, layouts[i].tool)) {
            layouts[i].write(profile, stream);
            return;
        }
    }
    report_top(profile, profile->default_value, REPORT_USUAL_ROWS, stream);
}
