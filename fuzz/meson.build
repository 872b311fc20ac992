foreach name : [
  'image', 'jit_dump', 'jit_map', 'patch_plan', 'perf_record', 'placement', 'proc_text', 'profile', 'summary',
  'unwind',
  'python',
  'folded', 'perf_data',
  'trace_ring',
  'v8',
  'heap_log',
]
  executable(name + '_fuzzer', name + '_fuzzer.c', dependencies: core,
    link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach

executable('hotspot_fuzzer', 'hotspot_fuzzer.c', '../tests/support/fake_jvm.c',
  '../tests/support/fake_jvm_session.c', dependencies: core,
  link_args: '-fsanitize=fuzzer', build_by_default: false)
