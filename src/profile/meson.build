sources += files(
  'columns_and_labels.c', 'events.c', 'extract.c', 'function_tree.c', 'labels.c',
  'memory_view.c', 'merge.c', 'merge_header.c', 'profile.c', 'properties.c', 'sample_filter.c',
  'ending.c', 'own_code.c', 'own_line.c', 'units.c', 'pprof/drop_frames.c',
  'diff/compare.c', 'diff/heap_sampling.c', 'diff/stable_names.c', 'diff/t_distribution.c',
  'import/folded.c', 'import/perf_columns.c', 'import/perf_fields.c', 'import/perf_header.c',
  'import/perf_stream.c', 'import/text_lines.c',
  'pprof/comments.c', 'pprof/decode.c', 'pprof/encode.c', 'pprof/protobuf.c', 'pprof/screen.c',
  'pprof/latency_records.c', 'pprof/own_fields.c', 'pprof/timeline_records.c',
  'latency/by_function.c', 'latency/histogram.c', 'latency/latency.c',
  'timeline/blame.c', 'timeline/deadlocks.c', 'timeline/dwells.c', 'timeline/main_stacks.c',
  'timeline/reshape.c', 'timeline/rows.c', 'timeline/slices.c', 'timeline/stalls.c',
  'timeline/thinning.c', 'timeline/timeline.c', 'timeline/tracks.c', 'timeline/waits.c',
)
