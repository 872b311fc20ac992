'use strict';
// The Latency view: all functions' percentiles, and the selected one's histogram and slowest calls.

const CALLERS_IN_A_ROW = 3;
const STANDINGS = {compared: '', few: 'few calls', new: 'new', gone: 'gone', none: 'no maximum'};

/** @returns {Column<number>[]} */
function percentileColumns() {
  const all = distributions(0), elapsed = metricNamed('elapsed');
  /** @param {number} fn */
  const of = fn => /** @type {Distribution} */ (all.get(fn));
  /** @type {(title: string, value: (fn: number) => number) => Column<number>} */
  const column = (title, value) => ({title, value, isMinor: !['P50', 'P99'].includes(title),
    cell: fn => of(fn).format(value(fn))});
  return [
    ...callsMetric < 0 ? [] :
      [{...valueColumn('Count', sums(callsMetric).self, callsMetric), isMinor: true}],
    ...elapsed < 0 ? [] : [column('Total', fn => sums(elapsed).total[fn])],
    column('Mean', fn => of(fn).mean),
    ...PERCENTILES.map(([title, share]) => column(title, fn => of(fn).percentile(share))),
    {title: 'Max', value: fn => of(fn).isEstimated ? -1 : of(fn).max,
      cell: fn => of(fn).formatMax()},
  ];
}

/** @param {LatencyChange} entry */
function latencyBadge({values: [old, now], isReal, fails, standing}) {
  return old === null || now === null || (!isReal && standing === 'few') ?
    h('span.dim', {}, STANDINGS[standing]) : badge(old, now, isReal, fails ? ' FAIL' : '');
}

/**
 * @param {LatencyChange} entry
 * @param {number} side
 */
function latencyOfSide({values, isEstimated}, side) {
  const value = values[side];
  return value === null ? '-' : (isEstimated[side] ? ESTIMATE_MARK : '') + formatTime(value);
}

/** @returns {Column<number>[]} */
function latencyChangeColumns() {
  const ranks = new Map([...latencyChanges.keys()].map((fn, rank) => [fn, rank]));
  /** @param {number} fn */
  const of = fn => /** @type {LatencyChange} */ (latencyChanges.get(fn));
  /** @type {(fn: number, isOld: number) => number} */
  const calls = (fn, isOld) => (distributions(isOld).get(fn) || {calls: 0}).calls;
  return [
    ...['Old', 'New'].map((title, side) => /** @type {Column<number>} */ (
      {title, value: fn => of(fn).values[side] || 0, cell: fn => latencyOfSide(of(fn), side)})),
    {title: 'Change', hint: 'Sorts real changes first', value: fn => -(ranks.get(fn) || 0),
      cell: fn => latencyBadge(of(fn))},
    {title: 'Noise', value: fn => of(fn).noise ?? Infinity,
      cell: fn => of(fn).noise === null ? '-' : formatTime(Number(of(fn).noise))},
    {title: 'Calls', value: fn => calls(fn, 0),
      cell: fn => `${formatValue(calls(fn, 1))} → ${formatValue(calls(fn, 0))}`},
  ];
}

/**
 * The nearest first.
 * @param {SlowCall} call
 */
function callerTrail(call, most = Infinity) {
  const callers = call.stack.slice(1);
  return h('div.trail', {}, callers.slice(0, most).flatMap((fn, i) =>
    [i > 0 && '←', functionLink(fn, `${callKey(call)}:${i}`, NAME_AMONG_OTHERS)]),
  callers.length > most && h('button.more', {onclick: () => change({call})},
    `${callers.length - most} more`));
}

/**
 * @param {SortableTable<SlowCall>} table
 * @param {(call: SlowCall) => void} showCall
 */
function slowCallSection(table, showCall) {
  const calls = slowCallsOf(state.selected), chosen = chosenCall();
  if (!calls.length) {
    return !allSlowCalls.length && !data.diff &&
      h('p.dim', {}, 'With --slowest N, the longest calls are listed here.');
  }
  table.show([
    {title: 'Length', value: call => call.length, cell: call => h('button.more',
      {title: 'Show on the timeline', 'data-key': callKey(call), onclick: () => showCall(call)},
      callLength(call))},
    {title: 'Start', value: call => call.start, cell: callStart},
    {title: 'Thread', isText: true, value: callThread, cell: callThread},
    {title: 'Callers', isText: true, value: call => call.stack.join(),
      cell: call => callerTrail(call, call === chosen ? Infinity : CALLERS_IN_A_ROW)},
  ], calls, 'Length', call => call === chosen);
  return h('section.slowest', {}, h('h3', {}, 'Slowest calls'), table.element);
}

/**
 * @param {(call: SlowCall) => void} showCall
 * @returns {View}
 */
function latencyView(showCall) {
  /** @type {SortableTable<number>} */
  const table = new SortableTable('Latency').remembered();
  /** @type {SortableTable<SlowCall>} */
  const slowest = new SortableTable('Slowest calls');
  const chosen = h('div.scrolls.lengths');
  const update = () => {
    const matches = searchMatches(), fn = state.selected;
    const rows = [...(data.diff ? latencyChanges : distributions(0)).keys()];
    table.show([
      {title: 'Function', isText: true, value: row => data.functions[row][0],
        cell: row => functionLink(row)},
      ...data.diff ? latencyChangeColumns() : percentileColumns(),
    ], rows.filter(row => !state.search || matches[row]),
    data.diff ? 'Change' : outliers(0).length ? 'Max' : 'Total', row => row === fn);
    fill(chosen, h('h2.name', {}, fittedName(shortName(fn))),
      functionHistogram(fn) || h('p.dim', {}, 'No timed call of this function has ended.'),
      slowCallSection(slowest, showCall));
  };
  return {element: h('div.latency', {}, h('div.scrolls', {}, table.element), chosen), update};
}

/**
 * For the details of a function. The Latency view has the histogram already.
 * @param {number} fn
 */
function latencyDetails(fn) {
  const lengths = distributions(0).get(fn), entry = latencyChanges.get(fn);
  return [entry && h('div.figures', {}, figure(data.latency?.metric || '', latencyBadge(entry),
    `${latencyOfSide(entry, 0)} → ${latencyOfSide(entry, 1)}`)),
  !data.diff && lengths && h('div.figures', {},
    figure('P50', lengths.format(lengths.percentile(0.5))),
    figure('P99', lengths.format(lengths.percentile(0.99))), figure('Max', lengths.formatMax())),
  state.tab !== 'Latency' && functionHistogram(fn)];
}

function latencyChangeCards() {
  const real = [...latencyChanges.values()].filter(entry => entry.isReal).slice(0, CARDS);
  const sizes = real.map(({values: [old, now]}) => Number(now) - Number(old));
  return real.map((entry, i) => card(entry.fn, latencyBadge(entry),
    formatSigned(sizes[i], 'nanoseconds'), sizes[i] / sizes[0]));
}

/** @param {number} count */
function outlierCards(count) {
  return outliers(0).slice(0, count).map(({fn, lengths, length}, _, [worst]) =>
    card(fn, formatTime(length), `P50 ${formatTime(lengths.percentile(0.5))}`,
      length / worst.length));
}

function outlierFinding() {
  /** @param {number} fn */
  const name = fn => fitName(shortName(fn), NAME_AMONG_OTHERS);
  return outliers(0).slice(0, 1).map(({fn, lengths, length, call}) => h('p.finding', {},
    h('b', {}, 'Outlier'), ` A call of ${name(fn)} took ${formatTime(length)}`,
    call?.core && call.core.fn !== fn &&
      `, ${formatTime(call.core.length)} of it in ${name(call.core.fn)}`,
    `; half of its ${formatValue(lengths.calls)} calls took at most ` +
    `${formatTime(lengths.percentile(0.5))}. `,
    h('button.more', {onclick: () => change({tab: 'Latency', selected: fn, call})}, 'Show')));
}
