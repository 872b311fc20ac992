cmocka = dependency('cmocka')

foreach name : [
  'base', 'compare', 'false_sharing', 'frame_analysis', 'image', 'ledger', 'machine', 'options',
  'placement', 'pprof', 'probe_code', 'probe_times', 'proc_text', 'range_index', 'single_step',
  'push', 'short_name', 'store', 'symbol_lists', 'timeline', 'unsampled', 'unwind',
  'python', 'waits',
  'folded', 'latency_profile', 'perf_data',
  'jit_dump', 'runtime_host',
  'probe_lengths', 'heap_history',
  'ring',
  'heap_probes',
  'heap_books',
  'v8',
  'code_outline',
]
  test(name, executable(name + '_test', name + '_test.c', dependencies: [core, cmocka]),
    workdir: meson.project_source_root(), timeout: 120)
endforeach

# For tests/e2e/test_survey_against_runs.py
executable('list-windows', '../support/list_windows.c', dependencies: core)
# For tests/e2e/test_python.py
executable('step-stacks', '../support/step_stacks.c', dependencies: core)
# For tests/e2e/test_dcpi_listing.py
executable('disassemble', '../support/disassemble.c', dependencies: core)

test('hotspot', executable('hotspot_test', 'hotspot_test.c', '../support/fake_jvm.c',
  '../support/fake_jvm_session.c', dependencies: [core, cmocka]))
