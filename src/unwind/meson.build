sources += files(
  'derive.c', 'expression.c', 'generated.c', 'rules.c', 'unwind.c',
)
