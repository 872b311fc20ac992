sources += files(
  'address_bounds.c', 'bindings.c', 'calls.c', 'data_addresses.c', 'data_objects.c', 'data_tally.c',
  'describe.c', 'epochs.c', 'false_sharing.c', 'functions.c', 'pause_switch.c', 'sample.c',
  'stacks.c',
)
