sources += files(
  'call_graph.c', 'dappprof.c', 'dcpi_tally.c', 'dcpicat.c', 'dcpilist.c', 'dcpiprof.c',
  'dcpistats.c', 'diff.c', 'dprof.c', 'facts.c', 'folded.c', 'format.c', 'html.c', 'html_diff.c',
  'html_frames.c', 'html_memory.c', 'html_page.c', 'html_source.c', 'json.c', 'json_writer.c',
  'perfcnt.c', 'probe_notes.c', 'sample.c', 'sample_header.c', 'sample_summary.c',
  'sample_threads.c', 'text.c', 'top.c',
)

# The HTML report's assets, built in. The scripts share one scope and run in this order.
embed = find_program('../../scripts/embed')
assets = {
  'html_style': files('html/style.css'),
  'html_script': files(
    'html/dom.js', 'html/format.js', 'html/model.js', 'html/colours.js',
    'html/table.js', 'html/flame_tree.js',
    'html/flame_paint.js', 'html/flame.js', 'html/functions.js', 'html/source.js', 'html/details.js',
    'html/libraries.js', 'html/memory.js', 'html/sharing.js', 'html/epochs.js', 'html/answer.js',
    'html/toolbar.js', 'html/main.js'),
}
foreach name, inputs : assets
  sources += custom_target(name, input: inputs, output: name + '.c', capture: true,
    command: [embed, name, '@INPUT@'])
endforeach
