/* The constants and types that portable code takes from x86-64. */
#pragma once

#include "arch/x86_64/frame.h"
#include "arch/x86_64/hotspot_frame.h"
#include "arch/x86_64/registers.h"

#include <elf.h>

#define ARCH_NAME "X86-64" /* as a report's Code Type */
#define ARCH_NAME_IN_TEXT "x86-64"

enum { ARCH_HAS_PROBES = true, INSTRUCTION_ALIGNMENT = 1 };

enum {
    RELOCATION_ADDRESS = R_X86_64_64,             /* a symbol's address plus the addend */
    RELOCATION_RELATIVE = R_X86_64_RELATIVE,      /* the load address plus the addend */
    RELOCATION_RESOLVED = R_X86_64_IRELATIVE,     /* what the function at the addend returns */
    RELOCATION_PLT_SLOT = R_X86_64_JUMP_SLOT,     /* an import that may be bound lazily */
    RELOCATION_GOT_SLOT = R_X86_64_GLOB_DAT,      /* one that is bound at the start */
    RELOCATION_THREAD_OFFSET = R_X86_64_TPOFF64,  /* a variable's, from the thread pointer */
    RELOCATION_THREAD_MODULE = R_X86_64_DTPMOD64, /* an index into a thread's table of blocks */
};

#define PROPERTY_OF_FEATURES GNU_PROPERTY_X86_FEATURE_1_AND
#define FEATURE_SHADOW_STACK GNU_PROPERTY_X86_FEATURE_1_SHSTK

/* What the C library tells the kernel to expect before the handler of a restartable sequence. */
enum { RESTART_SIGNATURE = 0x53053053 };

enum { PLT_STUB_ALIGNMENT = 8, PLT_STUB_MAX_SIZE = 16 };

#define HIGHEST_USER_ADDRESS UINT64_C(0x7ffffffff000)

/* From the thread pointer to the address of the thread's table of thread-local blocks. */
enum { THREAD_TABLE_OFFSET = 8 };

enum {
    JUMP_SIZE = 5,
    HOP_SIZE = 2,
    LONGEST_PATCH = 8, /* bytes; only a call with prefixes is that long */
    DISTANCE_SIZE = 4,
    HOP_REACH_BACK = 128, /* from the hop's end */
    HOP_REACH_FORWARD = 127,
    STACK_WORD = 8,
    DETOUR_SIZE = 64,
    STUB_PROBE_RETURN_SIZE = 8,
    NOT_A_GENERAL_REGISTER = 16,
};

/* How far apart a stub and its code may be. */
#define STUB_REACH ((UINT64_C(1) << 31) - 4096)

/* Linux programs leave it unused. */
#define BLOCK_REGISTER_NAME "GS"

/* The bytes of one of V8's exits to the deoptimizer. */
enum { V8_EXIT_SIZE = 4 };

enum { SYSCALL_SIZE = 2, STOPS_HIDE_CALLS = false };

/* What the code of transfer_stub.S finds at its stack pointer. */
struct transfer_frame {
    uint64_t done;
    uint64_t arguments[5];
    uint64_t pc, flags, sp;
};

/* What the detour of patch/stub_templates.S finds there. */
struct detour_frame {
    uint64_t signal_mask, rax, rdi, rsi, rdx, r10, r8, r9, rcx, r11, rsp;
};
