sources += files(
  'perf/cpus.c', 'perf/event.c', 'perf/record.c', 'perf/ring.c', 'perf/sampled_event.c',
  'scope/cgroups.c', 'scope/counters.c', 'scope/cpu_account.c', 'scope/sampler.c',
  'threads/inspect.c', 'threads/perf_set.c', 'threads/perf_source.c', 'threads/polled_time.c',
  'threads/ptrace_source.c', 'threads/run_state.c', 'threads/switch_time.c',
  'threads/thread_sampler.c',
)
