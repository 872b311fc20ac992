# Man pages, completion and the tools' links all come from the command tables.
describe = executable('describe', 'describe.c', dependencies: core)
completions = get_option('datadir') / 'bash-completion/completions'

custom_target('completion', output: 'profkit', input: 'complete.bash', capture: true,
  command: ['sh', '-c', 'cat "$0" && "$1" completion', '@INPUT@', describe],
  install: true, install_dir: completions)
meson.add_install_script('install-commands', describe,
  get_option('bindir'), get_option('mandir'), completions)

custom_target('unit', input: 'dcpid.service', output: 'dcpid.service', capture: true,
  command: ['sed', 's|^ExecStart=[^ ]*|ExecStart=@0@/profkit|'.format(
    get_option('prefix') / get_option('bindir')), '@INPUT@'],
  install: true, install_dir: 'lib/systemd/system')
install_subdir('../docs', install_dir: get_option('datadir') / 'doc/profkit', strip_directory: true)
