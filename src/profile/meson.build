sources += files(
  'compare.c', 'events.c', 'extract.c', 'filter.c', 'function_tree.c', 'gzip.c', 'labels.c',
  'meaning.c', 'memory_view.c', 'merge.c', 'merge_header.c', 'pprof_comments.c', 'pprof_decode.c',
  'pprof_encode.c', 'profile.c', 'properties.c', 'protobuf.c', 'stable_names.c', 'student.c',
)
