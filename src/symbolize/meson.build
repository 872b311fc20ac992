sources += files(
  'code.c', 'debug_server.c', 'jit_map.c', 'kernel_naming.c', 'kernel_symbols.c', 'missing_names.c',
  'jit_dump.c', 'jit_history.c', 'jit_naming.c',
  'naming.c', 'package.c', 'symbolizer.c',
)
