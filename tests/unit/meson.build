cmocka = dependency('cmocka')

foreach file : run_command('sh', '-c', 'cd "$0" && ls -- *_test.c', meson.current_source_dir(), check: true).stdout().split()
  name = fs.stem(file)
  test(name, executable(name, file, dependencies: [core, cmocka], build_by_default: false),
    workdir: meson.project_source_root())
endforeach
