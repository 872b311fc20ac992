#include "arch/interface/plt_stub.h"

#include "arch/aarch64/encoding.h"

enum { PAGE_BITS = 12 }; /* of `adrp`, whatever the kernel's pages are */

/* An entry is `adrp x16, PAGE` and `ldr x17, [x16, OFFSET]`, after a landing pad if it has one. */
bool plt_stub_decode(struct cursor code, uint64_t address, struct plt_stub *out)
{
    struct code_position place = {code.at, code.left, 0};
    place.at = is_landing_pad(word_at(place, 0)) ? WORD : 0;
    const uint32_t page = word_at(place, 0), load = word_at(place, 1);
    if ((page & 0x9f00001f) != (0x90000000 | REGISTER_IP0) ||
        (load & 0xffc003ff) != (0xf9400000 | REGISTER_IP0 << 5 | REGISTER_IP1))
        return false;
    const int64_t pages = signed_bits(page, 5, 19) * 4 + bits(page, 29, 2);
    *out = (struct plt_stub){
        .slot = ((((address + place.at) >> PAGE_BITS) + (uint64_t)pages) << PAGE_BITS) +
                bits(load, 10, 12) * sizeof(uint64_t)};
    return true;
}
