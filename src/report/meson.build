sources += files(
  'books.c', 'diff.c', 'dprof.c', 'facts.c', 'folded.c', 'format.c', 'json.c', 'profile_json.c', 'text.c',
  'callers.c', 'diff_json.c', 'short_name.c', 'table_parts.c', 'top.c', 'tree.c',
  'calls/dappprof.c', 'calls/perfcnt.c', 'calls/probe_notes.c',
  'calls/dapptrace.c', 'calls/trace_lines.c',
  'calls/call_rows.c', 'calls/latency_json.c', 'calls/outliers.c', 'calls/slowest_calls.c',
  'calls/unit_tables.c',
  'dcpi/dcpicat.c', 'dcpi/dcpilist.c', 'dcpi/dcpiprof.c', 'dcpi/dcpistats.c', 'dcpi/tally.c',
  'dcpi/block_graph.c', 'dcpi/block_marks.c', 'dcpi/instruction_text.c', 'dcpi/loops.c',
  'dcpi/time_taken.c',
  'heap/callers.c', 'heap/counters.c', 'heap/heap_json.c', 'heap/layout.c', 'heap/limits.c',
  'heap/processes.c', 'heap/summary.c', 'heap/wording.c', 'html/heap.c',
  'html/diff.c', 'html/frames.c', 'html/html.c', 'html/latency.c', 'html/memory.c', 'html/page.c',
  'html/source_file.c',
  'html/script_file.c', 'html/source_text.c', 'html/timeline.c',
  'timeline/findings.c', 'timeline/process_list.c', 'timeline/processes.c', 'timeline/timeline_json.c',
  'timeline/trace.c', 'timeline/waits.c', 'timeline/wording.c',
  'sample/call_graph.c', 'sample/header.c', 'sample/layout.c', 'sample/summary.c',
  'sample/heavy_path.c', 'sample/idle_threads.c', 'sample/thread_states.c',
)

# The HTML report's assets, built in. The scripts share one scope and run in this order.
embed = find_program('../../scripts/embed')
assets = {
  'html_style': files('html/page/style.css'),
  'html_script': files(
    'html/page/dom.js', 'html/page/format.js', 'html/page/names.js', 'html/page/model.js',
    'html/page/pattern.js', 'html/page/search.js', 'html/page/address.js', 'html/page/colours.js',
    'html/page/table.js', 'html/page/flame_tree.js', 'html/page/flame_paint.js',
    'html/page/flame.js', 'html/page/functions.js', 'html/page/source.js', 'html/page/details.js',
    'html/page/libraries.js', 'html/page/heat_map.js', 'html/page/memory.js',
    'html/page/sharing.js', 'html/page/epochs.js',
    'html/page/range.js', 'html/page/blame.js', 'html/page/waits.js', 'html/page/processes.js',
    'html/page/time_window.js', 'html/page/timeline_paint.js', 'html/page/timeline.js',
    'html/page/lengths.js', 'html/page/histogram.js', 'html/page/latency.js',
    'html/page/slow_timeline.js',
    'html/page/heap_model.js', 'html/page/heap_chart.js', 'html/page/heap.js',
    'html/page/answer.js', 'html/page/toolbar.js', 'html/page/main.js'),
}
foreach name, inputs : assets
  sources += custom_target(name, input: inputs, output: name + '.c', capture: true,
    command: [embed, name, '@INPUT@'])
endforeach
