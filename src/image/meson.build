sources += files(
  'cfi.c', 'cfi_row.c', 'debug_file.c', 'demangle.c', 'dynamic.c', 'elf_file.c',
  'elf_symbols.c', 'fields.c', 'file_map.c', 'frame_index.c', 'frame_table.c', 'go_table.c', 'image.c',
  'image_lifetime.c', 'plt_symbols.c', 'range_index.c', 'source_lines.c', 'symbols.c',
  'unwind_ranges.c',
  'dwarf/form.c', 'dwarf/lines.c', 'dwarf/scope_names.c', 'dwarf/scopes.c', 'dwarf/section.c',
  'dwarf/split.c', 'dwarf/unit.c', 'dwarf/unit_index.c', 'dwarf/value.c',
)
if has_probes
  sources += files(
    'code_layout.c', 'thread_block.c',
  )
endif
