sources += files(
  'database.c', 'epoch_files.c', 'epoch_range.c', 'filter.c', 'http.c', 'load.c', 'pusher.c',
  'pyroscope.c', 'retention.c', 'summary.c', 'summary_sum.c', 'writer.c',
)
