if get_option('fuzzers')
  foreach file : run_command('sh', '-c', 'cd "$0" && ls -- *_fuzzer.c', meson.current_source_dir(), check: true).stdout().split()
    executable(fs.stem(file), file, dependencies: core, link_args: '-fsanitize=fuzzer',
      build_by_default: false)
  endforeach
endif
