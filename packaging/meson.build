# Man pages and completion come from the command tables.
describe = executable('describe', 'describe.c', dependencies: core)
completions = get_option('datadir') / 'bash-completion/completions'

tables = custom_target(output: 'tables.bash', command: [describe, 'completion'], capture: true)
custom_target('completion', output: 'profkit', input: ['complete.bash', tables], capture: true,
  command: ['cat', '@INPUT@'], install: true, install_dir: completions)

# meson uninstalls only the files that it knew of before the build, so the names are repeated here.
# tests/e2e/test_install.py fails if one is missing.
tools = [
  'sample', 'dappprof', 'perfcnt', 'dprof', 'dplace', 'dcpid', 'dcpictl', 'dcpiflush', 'dcpiepoch',
  'dcpiquit', 'dcpilabel', 'dcpicat', 'dcpiscan', 'dcpiprof', 'dcpilist', 'dcpitopcounts',
  'dcpistats', 'dapptrace',
]
other_pages = ['profkit', 'profkit-heap', 'profkit-report', 'profkit-diff', 'profkit-doctor']

foreach page : tools + other_pages
  custom_target(output: page + '.1', command: [describe, 'man', page], capture: true,
    install: true, install_dir: get_option('mandir') / 'man1')
endforeach
foreach tool : tools
  install_symlink(tool, pointing_to: 'profkit', install_dir: get_option('bindir'))
  install_symlink(tool, pointing_to: 'profkit', install_dir: completions)
endforeach

custom_target('unit', input: 'dcpid.service', output: 'dcpid.service', capture: true,
  command: ['sed', 's|^ExecStart=[^ ]*|ExecStart=@0@/profkit|'.format(
    get_option('prefix') / get_option('bindir')), '@INPUT@'],
  install: true, install_dir: 'lib/systemd/system')
install_subdir('../docs', install_dir: get_option('datadir') / 'doc/profkit', strip_directory: true)
