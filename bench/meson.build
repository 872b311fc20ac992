executable('unwind_speed', 'unwind_speed.c', dependencies: core, build_by_default: false)
