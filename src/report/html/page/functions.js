'use strict';
// The table of functions. Its columns depend on what was measured.

/**
 * @param {string} title
 * @param {Float64Array} values
 * @returns {Column<number>}
 */
function valueColumn(title, values, metric = state.metric, hint = '') {
  return {title, hint, value: fn => values[fn], cell: fn => formatMetric(values[fn], metric)};
}

/**
 * A column of times, which may be estimates.
 * @param {string} title
 * @param {Float64Array} values
 * @param {'self' | 'total'} kind
 * @returns {Column<number>}
 */
function timeColumn(title, values, kind, metric = state.metric, hint = '') {
  return {title, hint, value: fn => values[fn], cell: fn => formatOf(values[fn], fn, kind, metric)};
}

/**
 * @param {string} title
 * @param {Float64Array} values
 * @returns {Column<number>}
 */
function shareColumn(title, values) {
  const {whole} = sums(state.metric);
  return {title, value: fn => Math.abs(values[fn]), cell: fn =>
    [formatShare(values[fn], whole), bar(values[fn] / whole, imageColour(data.functions[fn][1]))]};
}

function sampledColumns() {
  const {self, total} = sums(state.metric);
  const counts = data.countMetrics ? data.countMetrics[state.metric] : -1;
  return [
    valueColumn('Self', self, state.metric, 'In the function itself'), shareColumn('Self %', self),
    valueColumn('Total', total, state.metric, 'With what it calls'), shareColumn('Total %', total),
    ...counts >= 0 && counts !== state.metric ?
      [valueColumn('Samples', sums(counts).self, counts, 'In the function itself')] : [],
  ];
}

/** For each function, whether any of its calls went untimed. */
const untimedFunctions = cached(() => {
  const marks = new Uint8Array(data.functions.length), untimed = data.samples.untimed || [];
  forEachSample(i => marks[leafFunction(i)] |= untimed[i]);
  return marks;
});

/**
 * @param {number} metric
 * @returns {Column<number>[]}
 */
function timeColumns(metric) {
  const {self, total} = sums(metric), {name} = data.metrics[metric];
  const title = name === 'cpu' ? 'CPU' : 'Elapsed';
  const column = timeColumn(title, total, 'total', metric, 'With what it calls');
  /** @param {number} fn */
  const cell = fn => !total[fn] && untimedFunctions(0)[fn] ?
    h('span.dim', {title: 'Its time is counted in its callers'}, 'untimed') : column.cell(fn);
  return [{...column, cell},
    timeColumn(`${title}, self`, self, 'self', metric, 'In the function itself')];
}

function callColumns() {
  const times = shownMetrics.filter(metric => metric !== callsMetric);
  const columns = times.flatMap(timeColumns);
  if (callsMetric >= 0) {
    const calls = sums(callsMetric).self;
    const time = times.includes(state.metric) ? state.metric : times[0];
    columns.unshift(valueColumn('Calls', calls, callsMetric));
    if (times.length) {
      const means = sums(time).total.map((total, fn) => calls[fn] ? total / calls[fn] : 0);
      columns.push(timeColumn('Per call', means, 'total', time,
        `Mean ${data.metrics[time].name} time`));
    }
  }
  return [...columns, shareColumn('Self %', sums(state.metric).self)];
}

/** Whether a comparison goes by functions' own values, or by those with callees. */
const judged = data.diff ? data.diff.judged : 'self';

/** @param {'self' | 'total'} kind */
function changesByFunction(kind) {
  return new Map((data.diff ? data.diff[kind] : []).map(entry => [entry.fn, entry]));
}

const diffChanges = {self: changesByFunction('self'), total: changesByFunction('total')};

/**
 * A function's change in percent, coloured if it is real.
 * @param {number} fn
 */
function growthBadge(fn, kind = judged) {
  const {isReal, fails} = diffChanges[kind].get(fn) || {isReal: false, fails: false};
  return badge(sums(0)[kind][fn], sums(1)[kind][fn], isReal, fails ? ' FAIL' : '');
}

/**
 * @param {string} title
 * @param {'self' | 'total'} kind
 * @returns {Column<number>}
 */
function changeColumn(title, kind) {
  const old = sums(0)[kind], now = sums(1)[kind];
  return {title, value: fn => Math.abs(now[fn] - old[fn]),
    cell: fn => formatSigned(now[fn] - old[fn], data.metrics[0].unit)};
}

/** @returns {Column<number>[]} */
function diffColumns() {
  const old = sums(0)[judged], now = sums(1)[judged];
  const noise = new Float64Array(data.functions.length);
  diffChanges[judged].forEach(entry => noise[entry.fn] = entry.noise);
  return [
    timeColumn('Old', old, judged), timeColumn('New', now, judged), changeColumn('Change', judged),
    {title: 'Percent', value: fn => now[fn] / old[fn] || 0, cell: fn => growthBadge(fn)},
    valueColumn('Noise', noise, 0, 'A change up to this size is not to be believed'),
    judged === 'self' ? changeColumn('With callees', 'total') : changeColumn('Itself', 'self'),
  ];
}

/** @returns {View} */
function functionsView() {
  /** @type {SortableTable<number>} */
  const table = new SortableTable('Functions').remembered();
  const update = () => {
    const matches = searchMatches();
    const shown = (data.diff || isCalls ? shownMetrics : [state.metric]).map(sums);
    const rows = data.functions.map((_, fn) => fn).filter(fn =>
      shown.some(({self, total}) => self[fn] || total[fn]) && (!state.search || matches[fn]));
    table.show([
      {title: 'Function', isText: true, value: fn => data.functions[fn][0],
        cell: fn => functionLink(fn)},
      {title: 'Image', isText: true, isMinor: true, value: fn => data.functions[fn][1],
        cell: fn => h('span.dim', {}, data.functions[fn][1])},
      ...data.diff ? diffColumns() : isCalls ? callColumns() : sampledColumns(),
    ], rows, data.diff ? 'Change' : 'Self %', fn => fn === state.selected);
  };
  return {element: h('div.scrolls', {}, table.element), update};
}
