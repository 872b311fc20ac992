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
endif
if get_option('fuzzers')
  subdir('fuzz')
endif
subdir('bench')
subdir('packaging')
