sources += files('code_outline.c', 'frame_layouts.c', 'frame_machine.c', 'frame_search.c')
