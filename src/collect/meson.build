sources += files(
  'image_rules.c', 'provenance.c', 'stack_walker.c', 'still_reader.c',
  'calls/bindings.c', 'calls/calls.c', 'calls/functions.c', 'calls/lengths.c',
  'dcpi/epochs.c',
  'dprof/address_bounds.c', 'dprof/data_addresses.c', 'dprof/data_objects.c', 'dprof/data_tally.c',
  'dprof/false_sharing.c', 'dprof/pause_switch.c',
  'import/perf_import.c', 'import/recorded_files.c', 'import/recorded_kernel.c',
  'import/recorded_stacks.c', 'import/recorded_tasks.c',
  'runtimes/process_runtimes.c', 'runtimes/runtime_stacks.c',
  'sample/futex_kinds.c', 'sample/identities.c', 'sample/peers.c', 'sample/process_log.c',
  'sample/recorder.c', 'sample/sample.c', 'sample/tally.c', 'sample/wait_names.c',
  'sample/wait_objects.c',
  'trace/call_stream.c', 'trace/kept_calls.c', 'trace/trace.c',
)
