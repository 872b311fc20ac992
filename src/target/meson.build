sources += files(
  'address_space.c', 'cpu_time.c', 'data_map.c', 'descriptor.c', 'exit_watch.c',
  'file_cache.c', 'file_locks.c', 'find.c', 'leak_check.c', 'locks.c', 'sockets.c',
  'group_witness.c', 'launch.c', 'link_map.c', 'memory.c', 'own_name.c', 'proc.c', 'proc_text.c',
  'process_tree.c', 'sandbox.c', 'signals.c', 'stand_in.c', 'text_copy.c', 'thread_code.c',
  'thread_storage.c',
  'ptrace/privileged_exec.c', 'ptrace/stopper.c',
  'ptrace/thread_watch.c', 'ptrace/trial.c',
  'ptrace/core/leave.c', 'ptrace/core/release.c', 'ptrace/core/seize.c', 'ptrace/core/shield.c',
  'ptrace/core/threads.c', 'ptrace/core/wait.c',
  'ptrace/repair/call_guard.c', 'ptrace/repair/call_stub.c', 'ptrace/repair/interrupted_call.c',
  'ptrace/repair/time_out.c', 'ptrace/repair/transfer.c', 'ptrace/repair/wait_note.c',
)
if has_probes
  sources += files(
    'ptrace/inject.c', 'ptrace/sequence.c', 'ptrace/tracer.c',
  )
endif
