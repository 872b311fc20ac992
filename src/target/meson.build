sources += files(
  'address_space.c', 'cpu_time.c', 'data_map.c', 'file_cache.c', 'find.c', 'launch.c',
  'link_map.c', 'memory.c', 'proc.c', 'proc_text.c', 'process_tree.c', 'signals.c',
  'text_copy.c', 'thread_code.c', 'thread_storage.c',
  'ptrace/inject.c', 'ptrace/privileged_exec.c', 'ptrace/stopper.c', 'ptrace/thread_watch.c',
  'ptrace/tracer.c', 'ptrace/trial.c',
  'ptrace/core/release.c', 'ptrace/core/seize.c', 'ptrace/core/threads.c', 'ptrace/core/wait.c',
  'ptrace/repair/call_guard.c', 'ptrace/repair/call_stub.c', 'ptrace/repair/interrupted_call.c',
  'ptrace/repair/transfer.c',
)
