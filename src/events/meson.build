sources += files(
  'cgroups.c', 'listening.c', 'look.c', 'looking.c', 'perf_event.c', 'perf_record.c', 'perf_ring.c',
  'perf_set.c', 'perf_source.c', 'ptrace_source.c', 'sampled_event.c', 'sampler.c',
  'scope_counters.c', 'scope_sampler.c', 'source.c',
)
