project('profkit', 'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'])

cc = meson.get_compiler('c')

add_project_arguments(
  '-D_GNU_SOURCE', '-DPROFKIT_VERSION="@0@"'.format(meson.project_version()),
  '-Wconversion', '-Wshadow', '-Wformat=2', '-Wstrict-prototypes', '-Wmissing-prototypes',
  '-Wno-missing-field-initializers',
  language: 'c')

libraries = [
  dependency('threads'),
  dependency('libelf'),
  dependency('libdw'),
  dependency('zlib'),
  dependency('libdeflate'),
  dependency('liblzma'),
  dependency('libzstd'),
  dependency('numa'),
  cc.find_library('iberty'),
  cc.find_library('m'),
  cc.find_library('dl'),
]

subdir('src')
profkit = executable('profkit', 'src/cli/main.c', dependencies: core, install: true)

if get_option('tests')
  subdir('tests/unit')

  # For scripts/sanitize-threads. Only the code that dcpid's and dapptrace's other threads run is
  # compiled again; the linker takes the rest from the library.
  threaded_sources = not has_probes ? [] : files(
    'src/cli/dapptrace.c', 'src/collect/trace/call_stream.c',
    'src/collect/trace/kept_calls.c', 'src/collect/trace/trace.c', 'src/probe/ring/ring_drain.c',
    'src/probe/ring/ring_reader.c', 'src/report/calls/trace_lines.c')
  foreach folder : ['base', 'profile', 'symbolize', 'store', 'push', 'daemon']
    threaded_sources += sources_of[folder]
  endforeach
  executable('profkit-tsan', 'src/cli/main.c', threaded_sources,
    include_directories: includes, link_with: core_library, dependencies: libraries,
    c_args: '-fsanitize=thread', link_args: '-fsanitize=thread',
    override_options: ['optimization=1'], build_by_default: false)
endif
if get_option('fuzzers')
  subdir('fuzz')
endif
subdir('bench')
subdir('packaging')
