sources += files(
  'control.c', 'daemon.c', 'flush.c', 'status.c',
)
