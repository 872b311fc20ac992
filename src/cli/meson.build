sources += files(
  'commands.c', 'dappprof.c', 'dcpicat.c', 'dcpictl.c', 'dcpid.c', 'dcpilabel.c', 'dcpilist.c',
  'dcpiprof.c', 'dcpiscan.c', 'dcpistats.c', 'dcpitopcounts.c', 'diff.c', 'doctor.c', 'dplace.c',
  'dprof.c', 'dprof_trigger.c', 'heap.c', 'help.c', 'inputs.c', 'options.c', 'output_guard.c', 'outputs.c',
  'perfcnt.c', 'probing.c', 'report.c', 'sample.c', 'selection.c', 'source_option.c',
  'foreign.c', 'table_settings.c', 'target_option.c',
  'input_file.c', 'dapptrace.c',
)
