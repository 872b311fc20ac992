/* The frames that HotSpot lays out alike on every CPU. The rest is in arch/'s hotspot_frame.h. */
#pragma once

#include "arch/arch.h"

/* From the address of a return address to that of the frame pointer that is saved with it. */
enum { HOTSPOT_SAVED_FP_OFFSET = -8 };

static const struct caller_places HOTSPOT_INTERPRETED_FRAME = {
    {REGISTER_FP, true, -8}, {REGISTER_FP, true, 8}, {REGISTER_FP, true, 0}, true};

static const struct caller_places HOTSPOT_LINKED_FRAME = {
    {REGISTER_FP, false, 16}, {REGISTER_FP, true, 8}, {REGISTER_FP, true, 0}, true};

/* `size` is in bytes, and counts the return address. */
static inline struct caller_places hotspot_sized_frame(int32_t size)
{
    if (size < 16)
        return HOTSPOT_JUST_CALLED;
    return (struct caller_places){
        {REGISTER_SP, false, size}, {REGISTER_SP, true, size - 8}, {REGISTER_SP, true, size - 16}};
}
