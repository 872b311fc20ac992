if not has_probes
  subdir_done()
endif
sources += files(
  'counters/calibration.c', 'counters/call_tree.c', 'counters/counters.c', 'counters/harvest.c',
  'counters/call_latency.c', 'counters/estimates.c', 'counters/harvest_lengths.c',
  'engine/attach.c', 'engine/cancellation.c', 'engine/engine.c', 'engine/faults.c',
  'engine/held_process.c', 'engine/patch_cache.c', 'engine/positions.c',
  'engine/process.c', 'engine/refusal.c', 'engine/region.c',
  'heap/allocator_client.c', 'heap/allocator_sites.c', 'heap/allocators.c', 'heap/heap_area.c',
  'heap/heap_probes.c', 'heap/inlined_calls.c', 'heap/lifeline.c', 'heap/log_drain.c',
  'heap/log_reader.c', 'heap/log_stream.c',
  'plan/binder.c', 'plan/patch.c', 'plan/plan.c', 'plan/sites.c',
  'ring/ring_drain.c', 'ring/ring_reader.c', 'trace/trace_block.c',
  'runtime/rewind.c',
  'survey/code_map.c', 'survey/entrances.c', 'survey/flow_graph.c', 'survey/instructions.c',
  'survey/jumps.c', 'survey/ranges.c', 'survey/restartable.c', 'survey/survey.c',
)

subdir('runtime')
