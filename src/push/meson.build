sources += files(
  'http.c', 'pusher.c', 'pyroscope.c',
)
