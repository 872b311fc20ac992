sources += files(
  'commands.c', 'dcpicat.c', 'dcpictl.c', 'dcpid.c', 'dcpilabel.c', 'dcpilist.c',
  'dcpiprof.c', 'dcpiscan.c', 'dcpistats.c', 'dcpitopcounts.c', 'diff.c', 'doctor.c', 'dplace.c',
  'help.c', 'inputs.c', 'options.c', 'output_guard.c', 'outputs.c',
  'report.c', 'sample.c', 'selection.c', 'source_option.c',
  'foreign.c', 'table_settings.c', 'target_option.c',
  'input_file.c',
)
if has_probes
  sources += files(
    'dappprof.c', 'dapptrace.c', 'dprof.c', 'dprof_trigger.c', 'heap.c', 'perfcnt.c', 'probing.c',
  )
else
  sources += files('without_probes.c')
endif
