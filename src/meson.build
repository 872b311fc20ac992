includes = include_directories('.')
sources = files(run_command('../scripts/list-sources', check: true).stdout().split())

# These folders add generated sources.
foreach folder : ['arch/x86_64', 'profile', 'probe', 'report']
  if fs.exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach

core_library = static_library('profkit', sources,
  include_directories: includes, dependencies: libraries)
core = declare_dependency(link_whole: core_library,
  include_directories: includes, dependencies: libraries)
