sources += files('edits.c', 'host.c', 'registry.c')

# CPython
sources += files(
  'python/code_objects.c', 'python/frame_chain.c', 'python/interpreters.c', 'python/layout.c',
  'python/layout_tables.c', 'python/line_table.c', 'python/native_stack.c', 'python/objects.c',
  'python/python.c', 'python/qualified_names.c', 'python/reader.c', 'python/threads.c',
  'python/view.c',
)

# HotSpot

# V8
