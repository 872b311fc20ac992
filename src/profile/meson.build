sources += files(
  'columns_and_labels.c', 'events.c', 'extract.c', 'function_tree.c', 'labels.c',
  'memory_view.c', 'merge.c', 'merge_header.c', 'profile.c', 'properties.c', 'sample_filter.c',
  'diff/compare.c', 'diff/stable_names.c', 'diff/t_distribution.c',
  'pprof/comments.c', 'pprof/decode.c', 'pprof/encode.c', 'pprof/protobuf.c', 'pprof/screen.c',
)
