cmocka = dependency('cmocka')

names = [
  'base', 'compare', 'folded', 'frame_analysis', 'generated', 'heap_history', 'image', 'jit_dump',
  'large_symbol_table', 'latency_profile', 'ledger', 'options', 'perf_data', 'pprof', 'proc_text',
  'pace', 'push', 'python', 'range_index', 'runtime_host', 'short_name', 'store', 'symbol_lists',
  'timeline', 'unsampled', 'v8', 'waits',
]
if has_probes
  names += [
    'false_sharing', 'heap_books', 'heap_probes', 'placement', 'probe_code', 'probe_lengths',
    'probe_times', 'ring',
  ]
endif
if host_machine.cpu_family() == 'x86_64' # as the fake JVM's code is
  test('hotspot', executable('hotspot_test', 'hotspot_test.c', '../support/fake_jvm.c',
    '../support/fake_jvm_session.c', dependencies: [core, cmocka]))
endif
names += {
  'x86_64': ['code_outline', 'machine', 'single_step', 'unwind'],
  'aarch64': ['aarch64', 'aarch64_outline'],
}[host_machine.cpu_family()]

foreach name : names
  test(name, executable(name + '_test', name + '_test.c', dependencies: [core, cmocka]),
    workdir: meson.project_source_root(), timeout: 120,
    suite: name == 'compare' ? 'arithmetic' : [])
endforeach

if has_probes
  # For tests/e2e/test_survey_against_runs.py
  executable('list-windows', '../support/list_windows.c', dependencies: core)
endif
# For tests/e2e/test_python.py
executable('step-stacks', '../support/step_stacks.c', dependencies: core)
# For tests/e2e/test_dcpi_listing.py
executable('disassemble', '../support/disassemble.c', dependencies: core)
# For tests/e2e/test_every_instruction.py
executable('check-steps', '../support/check_steps.c', dependencies: core)
