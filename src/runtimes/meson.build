sources += files('edits.c', 'host.c', 'registry.c')

# CPython
sources += files(
  'python/code_objects.c', 'python/frame_chain.c', 'python/interpreters.c', 'python/layout.c',
  'python/layout_tables.c', 'python/line_table.c', 'python/native_stack.c', 'python/objects.c',
  'python/python.c', 'python/qualified_names.c', 'python/reader.c', 'python/threads.c',
  'python/view.c',
)

# HotSpot
sources += files(
  'hotspot/blob.c', 'hotspot/code_cache.c', 'hotspot/encoding.c', 'hotspot/hotspot.c',
  'hotspot/layout_names.c', 'hotspot/marks.c', 'hotspot/methods.c',
  'hotspot/routines.c', 'hotspot/sites.c', 'hotspot/tables.c', 'hotspot/threads.c',
  'hotspot/vm.c', 'hotspot/walk.c',
)

# V8
