/* The one header of arch/ that portable code includes. */
#pragma once

#include "arch/x86_64/decoder.h"
#include "arch/x86_64/emulate/access_finder.h"
#include "arch/x86_64/emulate/machine.h"
#include "arch/x86_64/emulate/routine.h"
#include "arch/x86_64/frame.h"
#include "arch/x86_64/patch/instruction.h"
#include "arch/x86_64/patch/stopped_thread.h"
#include "arch/x86_64/patch/stub_writer.h"
#include "arch/x86_64/plt_stub.h"
#include "arch/x86_64/registers.h"
#include "arch/x86_64/stopped_call.h"
#include "arch/x86_64/syscall_names.h"
