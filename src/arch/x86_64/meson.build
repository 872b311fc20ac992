sources += files(
  'code_outline.c',
  'decoder.c', 'frame_analysis.c', 'frame_patterns.c', 'frame_switch.c', 'plt_stub.c',
  'register_sets.c', 'stopped_call.c', 'system_calls.c', 'thread_layout.c', 'transfer_stub.S',
  'v8_code.c',
  'emulate/access_finder.c', 'emulate/arithmetic.c', 'emulate/history.c', 'emulate/machine.c',
  'emulate/machine_undo.c', 'emulate/operation.c', 'emulate/routine.c', 'emulate/shadow_memory.c',
  'emulate/timing.c',
  'patch/backtrack.c', 'patch/instruction.c', 'patch/jump_tracer.c', 'patch/slot_tracer.c',
  'patch/stopped_thread.c', 'patch/stub_templates.S', 'patch/stub_writer.c',
  'syntax/disassembly.c', 'syntax/mnemonic.c', 'syntax/operands.c', 'syntax/prefixes.c',
)
libraries += cc.find_library('Zydis')
has_probes = true
