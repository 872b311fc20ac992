/* What an architecture supplies. Portable code includes this header, and no other of arch/.
 *
 * An architecture is a folder, named as meson names its CPU family, and the build compiles only
 * that folder. Its definitions.h gives the constants and types that interface/definitions.h lists,
 * and its sources implement the headers below.
 *
 *     For                  It implements                     Which tell
 *     every tool           system_calls.h, stopped_call.h    the call that a stopped thread is in
 *     stacks and names     plt_stub.h, and its own frame.h   frames and PLT entries, from the code
 *     Java's frames        code_outline.h, hotspot_frame.h   the caller, anywhere in a JVM's code
 *     JavaScript's frames  v8_code.h                         the same in V8's code
 *     dcpilist, dcpiprof   disassembly.h, timing.h           an instruction as text, and its cost
 *     dprof                access_finder.h, thread_layout.h  the data that a sample was using
 *     the probes           instruction.h, stub_writer.h,     how to move code, and how to make a
 *                          stopped_thread.h, jump_tracer.h   thread run some of profkit's;
 *                                                            where a computed jump leads
 *
 * The probes also need the code that runs in the target, which is in probe/runtime/. */
#pragma once

#include "arch/interface/access_finder.h"
#include "arch/interface/code_outline.h"
#include "arch/interface/definitions.h"
#include "arch/interface/disassembly.h"
#include "arch/interface/frames.h"
#include "arch/interface/instruction.h"
#include "arch/interface/jump_tracer.h"
#include "arch/interface/plt_stub.h"
#include "arch/interface/stopped_call.h"
#include "arch/interface/stopped_thread.h"
#include "arch/interface/stub_writer.h"
#include "arch/interface/system_calls.h"
#include "arch/interface/thread_layout.h"
#include "arch/interface/timing.h"
#include "arch/interface/v8_code.h"
