sources += files(
  'access_finder.c', 'arithmetic.c', 'decoder.c', 'frame_analysis.c', 'frame_patterns.c',
  'history.c', 'instruction.c', 'machine.c', 'machine_undo.c', 'operation.c', 'plt_stub.c',
  'registers.c', 'routine.c', 'shadow_memory.c', 'stopped_call.c', 'stopped_thread.c',
  'stub_templates.S', 'stub_writer.c', 'syscall_names.c', 'transfer_stub.S',
)
