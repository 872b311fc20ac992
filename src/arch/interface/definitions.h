/* The constants and types of the architecture that is being built. Portable code may use these:
 *
 *     names       ARCH_NAME, ARCH_NAME_IN_TEXT
 *     registers   struct registers and its functions; REGISTER_PC, _SP, _FP, _RESULT and
 *                 _THREAD_POINTER; their counts; the layouts of perf and ptrace
 *     frames      all of frame.h and hotspot_frame.h, ENTRY_CFA_OFFSET, V8_EXIT_SIZE
 *     ELF         the RELOCATION_ types, PLT_STUB_ALIGNMENT, PLT_STUB_MAX_SIZE,
 *                 PROPERTY_OF_FEATURES, FEATURE_SHADOW_STACK
 *     processes   HIGHEST_USER_ADDRESS, THREAD_TABLE_OFFSET, RESTART_SIGNATURE
 *     patches     the sizes and reaches of jumps, DETOUR_SIZE, BLOCK_REGISTER_NAME
 *
 * It may hold and copy a struct saved_registers, transfer_frame or detour_frame, but it leaves
 * their fields to the functions of this folder. */
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64/definitions.h"
#elif defined(__aarch64__)
#include "arch/aarch64/definitions.h"
#else
#error "profkit has not been ported to this architecture: see arch/arch.h"
#endif
