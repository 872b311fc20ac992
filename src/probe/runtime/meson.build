# This code is copied into the target, so nothing in it may refer to anything outside its section.
runtime = static_library('probe_runtime', 'heap_calls.c', 'heap_probes.S', 'heap_rules.c',
  'heap_stack.c', 'latency_probes.S', 'lengths.c', 'light.c', 'light_probes.S',
  'probes.S', 'revival.c', 'slow_paths.c', 'tracing.c', 'tracing_probes.S',
  include_directories: includes,
  c_args: ['-O2', '-ffreestanding', '-mgeneral-regs-only', '-mno-red-zone', '-fno-jump-tables',
           '-fno-stack-protector', '-fno-sanitize=all', '-fno-profile-arcs', '-fno-lto',
           '-fcf-protection=none'],
  override_options: ['b_sanitize=none', 'b_coverage=false', 'b_lto=false', 'b_pgo=off'])
libraries += declare_dependency(link_with: runtime)
