#include "arch/x86_64/syntax/syntax.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void syntax_append(struct disassembly *out, const char *format, ...)
{
    const size_t length = strlen(out->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out->text + length, sizeof out->text - length, format, arguments);
    va_end(arguments);
}

size_t disassemble(const uint8_t *bytes, size_t size, uint64_t address, struct disassembly *out)
{
    *out = (struct disassembly){0};
    struct decoded decoded, next;
    if (!decoder_decode(bytes, size, &decoded))
        return 0;
    size_t length = decoded.info.length;
    const bool waits = decoded.info.mnemonic == ZYDIS_MNEMONIC_FWAIT &&
                       decoder_decode(bytes + length, size - length, &next) &&
                       syntax_is_x87(&next.info);
    if (waits) {
        decoded = next;
        length += next.info.length;
    }
    syntax_write_prefixes(&decoded, out);
    const bool names_immediate = syntax_write_mnemonic(&decoded, waits, out);
    syntax_write_operands(&decoded, address + length, names_immediate, out);
    return length;
}
