#include "arch/interface/plt_stub.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define BND_PREFIX "\xf2"
#define PUSH_IMMEDIATE "\x68"
#define MOVE_IMMEDIATE_TO_R11D "\x41\xbb"
#define JUMP_THROUGH_RIP_RELATIVE "\xff\x25"

static bool skip(struct cursor *code, const char *opcode)
{
    const size_t size = strlen(opcode);
    return code->left >= size && memcmp(code->at, opcode, size) == 0 && cursor_bytes(code, size);
}

bool plt_stub_decode(struct cursor code, uint64_t address, struct plt_stub *out)
{
    const size_t size = code.left;
    if (skip(&code, ENDBR64) && skip(&code, PUSH_IMMEDIATE)) {
        *out = (struct plt_stub){.is_lazy_half = true, .index = cursor_u32(&code)};
        return !code.failed;
    }
    if (skip(&code, MOVE_IMMEDIATE_TO_R11D))
        cursor_u32(&code);
    skip(&code, BND_PREFIX);
    if (!skip(&code, JUMP_THROUGH_RIP_RELATIVE))
        return false;
    const int64_t distance = (int32_t)cursor_u32(&code);
    *out = (struct plt_stub){.slot = address + (size - code.left) + (uint64_t)distance};
    return !code.failed;
}
