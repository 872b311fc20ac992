sources += files('frame_layouts.c', 'frame_machine.c', 'frame_search.c')
