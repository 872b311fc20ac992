/* Prints every instruction of a file's .text as the listings do: its address, a tab and its text.
 */
#include "arch/arch.h"
#include "base/notice.h"
#include "report/dcpi/instruction_text.h"

#include <inttypes.h>
#include <stdio.h>

int main(int count, char **arguments)
{
    struct image *image = NULL;
    struct error *const error =
        count == 2 ? image_open(arguments[1], &image) : error_new("usage: disassemble FILE");
    struct image_section code = {0};
    if (error || !image_find_section(image, ".text", &code)) {
        notice_error(error);
        return ERROR_FAILURE;
    }
    struct disassembly unnamed;
    for (uint64_t at = 0; at < code.size;
         at += disassemble(code.bytes + at, code.size - at, 0, &unnamed) ?: 1) {
        AUTO_FREE char *text = instruction_text(image, code.address + at);
        printf("%" PRIx64 "\t%s\n", code.address + at, text ?: "(bad)");
    }
    image_release(image);
    return 0;
}
