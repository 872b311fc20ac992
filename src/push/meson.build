sources += files(
  'frames.c', 'http.c', 'pusher.c', 'pyroscope.c', 'queue.c', 'series.c',
)
