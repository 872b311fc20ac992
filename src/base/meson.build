sources += files(
  'arena.c', 'cursor.c', 'error.c', 'file.c', 'gzip.c', 'hash.c', 'id_table.c', 'intake.c',
  'json_writer.c', 'map.c', 'memory.c', 'notice.c', 'number.c', 'output_file.c',
  'line_output.c', 'notice_relay.c', 'worker.c',
  'string_pool.c', 'text.c', 'vector.c',
)
