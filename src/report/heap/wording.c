#include "report/heap/wording.h"

#include "base/text.h"
#include "profile/heap/sampling.h"
#include "profile/own_code.h"
#include "report/short_name.h"

struct formatted heap_wording_margin(const struct heap_sum *sum, enum heap_metric metric)
{
    const double percent =
        format_percent(heap_margin(sum->variances[metric]), fabs((double)sum->values[metric]));
    struct formatted result = {""};
    if (percent > 0)
        snprintf(result.text, sizeof result.text, "±%.0f%%", fmin(fmax(percent, 1), 999));
    return result;
}

char *heap_wording_estimate(const struct heap_sum *sum, enum heap_metric metric)
{
    const struct formatted margin = heap_wording_margin(sum, metric);
    return string_format("%s%s%s", heap_wording_bytes((double)sum->values[metric]).text,
                         *margin.text ? " " : "", margin.text);
}

char *heap_wording_with_bias(const char *peak, struct heap_peak_bias bias)
{
    if (!bias.is_notable)
        return string_copy(peak);
    if (bias.least_bytes < 1)
        return string_format("%s; sampling inflates it, and it may be far lower", peak);
    return string_format("%s; sampling inflates it, and it may be as low as %s", peak,
                         heap_wording_bytes(bias.least_bytes).text);
}

char *heap_wording_place(const struct heap_frames *frames, struct heap_place place,
                         size_t name_width)
{
    const struct named_function *const function = &frames->tree.functions.items[place.function];
    AUTO_FREE char *name = short_name(function->name, name_width ?: SIZE_MAX);
    if (place.line && *place.file)
        return string_format("%s (%s:%u)", name, text_base_name(place.file), place.line);
    if (!*function->image ||
        (own_code_is_nameless(function) && text_starts_with(name, function->image)))
        return TAKE(name);
    return string_format("%s (in %s)", name, function->image);
}
