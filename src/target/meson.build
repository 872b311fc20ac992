sources += files(
  'address_space.c', 'cpu_time.c', 'data_map.c', 'file_cache.c', 'find.c', 'launch.c',
  'link_map.c', 'memory.c', 'proc.c', 'proc_text.c', 'process_tree.c', 'signals.c',
  'text_copy.c', 'thread_code.c', 'thread_storage.c',
  'ptrace/call_stub.c', 'ptrace/inject.c', 'ptrace/interrupted_call.c', 'ptrace/privileged_exec.c',
  'ptrace/stopper.c', 'ptrace/thread_watch.c', 'ptrace/tracer.c', 'ptrace/transfer.c',
  'ptrace/trial.c',
)
