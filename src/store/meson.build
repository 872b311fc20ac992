sources += files(
  'database.c', 'database_path.c', 'epoch_files.c', 'epoch_range.c', 'load.c', 'retention.c',
  'run_log.c', 'selection_matcher.c', 'summary.c', 'summary_sum.c', 'writer.c',
)
