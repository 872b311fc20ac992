sources += files(
  'image_rules.c', 'jit_codes.c', 'provenance.c', 'recent_calls.c', 'stack_walker.c', 'still_reader.c',
  'stub_snapshot.c',
  'dcpi/epochs.c',
  'import/perf_import.c', 'import/recorded_files.c', 'import/recorded_kernel.c',
  'import/recorded_stacks.c', 'import/recorded_tasks.c',
  'runtimes/process_runtimes.c', 'runtimes/runtime_gaps.c', 'runtimes/runtime_stacks.c',
  'runtimes/script_homes.c',
  'sample/futex_kinds.c', 'sample/identities.c', 'sample/peers.c', 'sample/process_log.c',
  'sample/recorder.c', 'sample/sample.c', 'sample/tally.c', 'sample/wait_names.c',
  'sample/wait_objects.c',
)
if has_probes
  sources += files(
    'calls/bindings.c', 'calls/calls.c', 'calls/functions.c', 'calls/lengths.c',
    'dprof/address_bounds.c', 'dprof/block_feed.c', 'dprof/block_finder.c', 'dprof/block_history.c',
    'dprof/data_addresses.c', 'dprof/data_objects.c', 'dprof/data_tally.c', 'dprof/false_sharing.c',
    'dprof/findings.c', 'dprof/heap_objects.c', 'dprof/pause_switch.c', 'dprof/probed_run.c',
    'heap/allocating_stacks.c', 'heap/books.c', 'heap/heap.c', 'heap/live_blocks.c',
    'heap/live_mappings.c', 'heap/program_watch.c', 'heap/thread_names.c', 'trace/call_stream.c', 'trace/kept_calls.c',
    'trace/trace.c',
  )
endif
