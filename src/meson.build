includes = include_directories('.')
all_sources = []
sources_of = {}
foreach folder : [
  'base', 'arch/shared', 'arch' / host_machine.cpu_family(), 'image', 'unwind', 'symbolize', 'target',
  'events', 'probe', 'profile', 'runtimes', 'collect', 'store', 'push', 'daemon', 'place', 'report', 'cli',
]
  sources = []
  subdir(folder)
  all_sources += sources
  sources_of += {folder: sources}
endforeach

core_library = static_library('profkit', all_sources,
  include_directories: includes, dependencies: libraries)
# Whole, because one unit test reads its own executable as a large sample of DWARF.
core = declare_dependency(link_whole: core_library,
  include_directories: includes, dependencies: libraries)
