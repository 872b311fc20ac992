#include "runtimes/v8/deoptimizer.h"

#include "runtimes/v8/heap.h"

enum {
    RECORD_WORDS = 24, /* of the class Deoptimizer, as far as they are needed */
    CLOSURE_WORD = 1,
    PADDING = 2 * V8_WORD, /* the most that aligns the stack on either side of a pushed word */
};

/* A run of the record's members. V8 does not export its place, which differs between versions. */
struct caller_members {
    uint64_t sp, fp, return_address, constant_pool, argument_count, lifted_fp;
};

/* The built-in has pushed the record's address at `slot`, where the caller's part of the stack
 * ends. The members that say so, and have this frame pointer, prove the record. */
static bool read_record(const struct runtime_host *host, uint64_t record, uint64_t slot,
                        uint64_t fp, struct v8_lifted_frame *out)
{
    uint64_t words[RECORD_WORDS];
    if (!runtime_read(host, record, words, sizeof words))
        return false;
    struct caller_members caller;
    for (size_t i = 0; i * V8_WORD + sizeof caller <= sizeof words; i++) {
        memcpy(&caller, words + i, sizeof caller);
        if (caller.lifted_fp == fp && caller.sp > slot && caller.sp - slot <= PADDING) {
            *out = (struct v8_lifted_frame){words[CLOSURE_WORD], caller.sp, caller.fp,
                                            return_address_plain(caller.return_address)};
            return true;
        }
    }
    return false;
}

bool v8_deoptimizer_find_frame(const struct runtime_host *host, const struct runtime_sample *sample,
                               const struct unwind_frame *frame, struct v8_lifted_frame *out)
{
    if (!sample->is_still || !frame->is_return || !frame->fp || frame->fp > frame->sp)
        return false;
    uint64_t record = 0;
    for (uint64_t slot = frame->sp; slot <= frame->sp + PADDING; slot += V8_WORD)
        if (unwind_memory_read(sample->stack, slot, &record) &&
            read_record(host, record, slot, frame->fp, out))
            return true;
    return false;
}
