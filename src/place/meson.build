sources += files(
  'apply.c', 'nodes.c', 'page_mover.c', 'parse.c', 'placement.c', 'plan.c',
)
