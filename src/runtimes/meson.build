sources += files('edits.c', 'host.c', 'registry.c')

# CPython
sources += files(
  'python/code_objects.c', 'python/frame_chain.c', 'python/interpreters.c', 'python/layout.c',
  'python/layout_tables.c', 'python/line_table.c', 'python/native_stack.c', 'python/objects.c',
  'python/python.c', 'python/qualified_names.c', 'python/reader.c', 'python/threads.c',
  'python/view.c', 'python/half_linked.c',
)

# HotSpot
sources += files(
  'hotspot/blob.c', 'hotspot/chain.c', 'hotspot/changes.c',
  'hotspot/code_cache.c', 'hotspot/encoding.c', 'hotspot/hotspot.c',
  'hotspot/layout_names.c', 'hotspot/marks.c', 'hotspot/methods.c',
  'hotspot/routines.c', 'hotspot/sites.c', 'hotspot/tables.c', 'hotspot/threads.c',
  'hotspot/vm.c', 'hotspot/walk.c',
)

# V8
sources += files(
  'v8/bodies.c', 'v8/body.c', 'v8/built_ins.c', 'v8/bytecode.c', 'v8/call_places.c',
  'v8/deoptimizer.c', 'v8/exits.c', 'v8/frames.c', 'v8/function.c', 'v8/heap.c', 'v8/layout.c',
  'v8/machine.c', 'v8/positions.c', 'v8/script.c', 'v8/step.c', 'v8/strings.c',
  'v8/translations.c', 'v8/v8.c',
)
