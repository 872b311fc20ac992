#include "cli/foreign.h"

#include "base/text.h"
#include "image/demangle.h"
#include "profile/columns_and_labels.h"
#include "profile/merge.h"
#include "profile/pprof/drop_frames.h"

static void demangle_functions(struct profile **profile)
{
    bool has_changed = false;
    vector_for_each (function, &(*profile)->functions) {
        /* macOS puts one more underscore before every symbol. */
        const char *const linked = function->name + text_starts_with(function->name, "__Z");
        AUTO_FREE char *name = demangle(linked);
        if (text_equal(name, linked))
            continue;
        if (!*function->system_name)
            function->system_name = function->name;
        function->name = profile_string(*profile, name);
        has_changed = true;
    }
    if (has_changed) /* functions are indexed by name */
        profile_keep_only(profile, NULL);
}

void foreign_profile_finish(struct profile **profile)
{
    if (*profile_tool(*profile))
        return;
    demangle_functions(profile);
    profile_drop_frames(profile);
}
