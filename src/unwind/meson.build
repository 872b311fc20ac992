sources += files(
  'derive.c', 'expression.c', 'rules.c', 'unwind.c',
)
