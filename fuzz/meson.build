names = [
  'folded', 'image', 'jit_dump', 'jit_map', 'perf_data', 'perf_record', 'proc_text', 'profile',
  'python', 'summary', 'unwind', 'v8',
]
if has_probes
  names += ['heap_log', 'patch_plan', 'placement', 'trace_ring']
endif
if host_machine.cpu_family() == 'x86_64' # as the fake JVM's code is
  executable('hotspot_fuzzer', 'hotspot_fuzzer.c', '../tests/support/fake_jvm.c',
    '../tests/support/fake_jvm_session.c', dependencies: core,
    link_args: '-fsanitize=fuzzer', build_by_default: false)
endif

foreach name : names
  executable(name + '_fuzzer', name + '_fuzzer.c', dependencies: core,
    link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach
