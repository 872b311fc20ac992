#include "target/leak_check.h"

#include "base/text.h"
#include "image/dynamic.h"

bool leak_check_is_loaded(const struct address_space *space)
{
    AUTO_FREE struct export_list exports = {0};
    AUTO_FREE struct import_list imports = {0};
    vector_for_each (module, &space->modules) {
        if (!module->file || !module->file->image)
            continue;
        exports.count = imports.count = 0;
        image_exports(module->file->image, &exports);
        image_imports(module->file->image, &imports);
        /* GCC's static runtime exports nothing, but asks for the program's hook. */
        vector_for_each (import, &imports)
            if (text_equal(import->name, "__lsan_is_turned_off"))
                return true;
        vector_for_each (export, &exports)
            if (text_equal(export->name, "__lsan_do_leak_check"))
                return true;
    }
    return false;
}
