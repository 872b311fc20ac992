sources += files('edits.c', 'host.c', 'registry.c')

# CPython

# HotSpot

# V8
