/* What depends on the processor in V8's code. A port adds a machine_CPU.c. */
#pragma once

#include "arch/arch.h"

/* The bytes of one exit to the deoptimizer. */
extern const uint32_t V8_EXIT_SIZE;

/* The register that V8 numbers so; 0 if it is not known. */
uint64_t v8_machine_register(const struct registers *registers, int32_t number);
