sources += files(
  'perf/cpus.c', 'perf/event.c', 'perf/record.c', 'perf/ring.c', 'perf/sampled_event.c',
  'scope/cgroups.c', 'scope/counters.c', 'scope/cpu_account.c', 'scope/sampler.c',
  'threads/call_weights.c',
  'threads/corrections.c', 'threads/discovery.c', 'threads/displacement.c', 'threads/dormancy.c',
  'threads/holders.c', 'threads/lock_reading.c',
  'threads/inspect.c', 'threads/kernel_share.c', 'threads/ledger.c', 'threads/perf_set.c',
  'threads/perf_source.c', 'threads/polled_time.c', 'threads/ptrace_source.c', 'threads/rescue.c',
  'threads/run_state.c', 'threads/search.c', 'threads/stops.c', 'threads/switch_time.c',
  'threads/thread_sampler.c', 'threads/throttle.c', 'threads/tree_time.c', 'threads/unanswered.c',
  'threads/unsampled.c',
  'threads/unseen_run.c', 'threads/waits.c',
)
if has_probes
  sources += files(
    'threads/glances.c',
  )
endif
