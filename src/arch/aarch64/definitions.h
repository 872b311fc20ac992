/* The constants and types that portable code takes from aarch64. */
#pragma once

#include "arch/aarch64/frame.h"
#include "arch/aarch64/hotspot_frame.h"
#include "arch/aarch64/registers.h"

#include <elf.h>

#define ARCH_NAME "ARM64" /* as a report's Code Type */
#define ARCH_NAME_IN_TEXT "aarch64"

enum { ARCH_HAS_PROBES = false, INSTRUCTION_ALIGNMENT = 4 };

enum {
    RELOCATION_ADDRESS = R_AARCH64_ABS64,
    RELOCATION_RELATIVE = R_AARCH64_RELATIVE,
    RELOCATION_RESOLVED = R_AARCH64_IRELATIVE,
    RELOCATION_PLT_SLOT = R_AARCH64_JUMP_SLOT,
    RELOCATION_GOT_SLOT = R_AARCH64_GLOB_DAT,
};

enum { PLT_STUB_ALIGNMENT = 4, PLT_STUB_MAX_SIZE = 24 };

/* From the thread pointer to the address of the thread's table of thread-local blocks. */
enum { THREAD_TABLE_OFFSET = 0 };

/* The bytes of one of V8's exits to the deoptimizer. */
enum { V8_EXIT_SIZE = 4 };

enum { SYSCALL_SIZE = 4, STOPS_HIDE_CALLS = true };

/* What the code of transfer_stub.S finds at its stack pointer. */
struct transfer_frame {
    uint64_t done;
    uint64_t arguments[5];
    uint64_t number, unused;
    uint64_t pc, sp;
};
