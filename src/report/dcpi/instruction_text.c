#include "report/dcpi/instruction_text.h"

#include "arch/arch.h"
#include "base/text.h"
#include "image/symbols.h"
#include "report/short_name.h"

#include <inttypes.h>

enum { WIDEST_NAME = 72 };

/* Unlike objdump, this never names an address after a symbol that only lies before it. */
static bool find_target(struct image *image, const struct disassembly *code,
                        struct image_symbol *out)
{
    if (code->reference == REFERENCE_ABSOLUTE)
        return !image_info(image)->is_position_independent &&
               image_variable_at(image, code->target, out);
    return code->reference != REFERENCE_NONE &&
           (image_function_at(image, code->target, out) ||
            image_variable_at(image, code->target, out) || image_slot_at(image, code->target, out));
}

/* " <name+0x10>", or "". The caller frees it. */
static char *target_name(struct image *image, const struct disassembly *code)
{
    struct image_symbol symbol;
    if (!find_target(image, code, &symbol))
        return string_copy("");
    AUTO_FREE char *whole = image_symbol_display_name(image, &symbol);
    AUTO_FREE char *escaped = text_escaped(whole, NULL);
    AUTO_FREE char *name = short_name(escaped, WIDEST_NAME);
    if (code->target == symbol.address)
        return string_format(" <%s>", name);
    return string_format(" <%s+0x%" PRIx64 ">", name, code->target - symbol.address);
}

char *instruction_text(struct image *image, uint64_t address)
{
    size_t size = 0;
    const uint8_t *const bytes = image_bytes_at(image, address, &size);
    struct disassembly code;
    if (!bytes || !image_info(image)->is_native || !disassemble(bytes, size, address, &code))
        return NULL;
    AUTO_FREE char *name = target_name(image, &code);
    if (code.reference == REFERENCE_RELATIVE || (code.reference == REFERENCE_ABSOLUTE && *name))
        return string_format("%s # %" PRIx64 "%s", code.text, code.target, name);
    return string_format("%s%s", code.text, name);
}
