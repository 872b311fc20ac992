#include "target/leak_check.h"

#include "base/text.h"
#include "image/dynamic.h"

bool leak_check_is_loaded(const struct address_space *space)
{
    AUTO_FREE struct export_list exports = {0};
    vector_for_each (module, &space->modules) {
        exports.count = 0;
        if (module->file && module->file->image)
            image_exports(module->file->image, &exports);
        vector_for_each (export, &exports)
            if (text_equal(export->name, "__lsan_do_leak_check"))
                return true;
    }
    return false;
}
