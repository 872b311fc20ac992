sources += files(
  'decoder.c', 'frame_analysis.c', 'frame_patterns.c', 'instruction.c', 'plt_stub.c', 'registers.c',
  'stopped_call.c', 'system_calls.c', 'thread_layout.c', 'transfer_frame.c', 'transfer_stub.S',
)
libraries += dependency('capstone')
has_probes = false
knows_hotspot = false
