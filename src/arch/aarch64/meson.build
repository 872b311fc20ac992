sources += files(
  'code_outline.c', 'decoder.c', 'frame_analysis.c', 'frame_patterns.c', 'instruction.c',
  'plt_stub.c', 'register_sets.c', 'stopped_call.c', 'system_calls.c', 'thread_layout.c',
  'transfer_frame.c', 'transfer_stub.S', 'v8_code.c',
)
libraries += dependency('capstone')
has_probes = false
