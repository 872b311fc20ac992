sources += files(
  'address_space.c', 'call_stub.c', 'data_map.c', 'file_cache.c', 'find.c', 'inject.c',
  'interrupted_call.c', 'launch.c', 'link_map.c', 'memory.c', 'privileged_exec.c', 'proc.c',
  'proc_text.c', 'process_tree.c', 'signals.c', 'stopper.c', 'thread_code.c', 'thread_storage.c',
  'thread_watch.c', 'tracer.c', 'transfer.c', 'trial.c',
)
