'use strict';
// perfcnt's matrix: what each object spends on calls into each other.

/** @typedef {{from: number, values: Float64Array, calls: Float64Array, sum: number}} MatrixRow */

function matrixRows() {
  const {from, to} = facets, values = data.samples.values[state.metric];
  /** @type {MatrixRow[]} */
  const rows = from.names.map((_, group) => ({from: group, sum: 0,
    values: new Float64Array(to.names.length), calls: new Float64Array(to.names.length)}));
  const matches = searchMatches();
  const [findsFrom, findsTo] = [from, to].map(({names}) => names.map(name => searchFinds(name)));
  forEachSample(i => {
    if (!findsFrom[from.of[i]] && !findsTo[to.of[i]] && !matches[leafFunction(i)]) return;
    const row = rows[from.of[i]];
    row.values[to.of[i]] += values[i];
    row.sum += values[i];
    if (callsMetric >= 0) row.calls[to.of[i]] += data.samples.values[callsMetric][i];
  }, 'from', 'to');
  return rows.filter(row => from.names[row.from] && (row.sum || row.calls.some(Boolean)));
}

/**
 * @param {MatrixRow} row
 * @param {number} to
 */
function matrixCell(row, to) {
  return (row.values[to] !== 0 || row.calls[to] !== 0) && h('button.cell', {
    title: 'Show these functions', onclick: () => {
      state.tab = 'Functions';
      // A search for either object has done its work, and would hide the functions.
      if (searchFinds(facets.from.names[row.from], facets.to.names[to])) state.search = '';
      changeFilters({from: [row.from], to: [to]});
    },
  }, h('b', {}, formatMetric(row.values[to])),
  callsMetric >= 0 && callsMetric !== state.metric && h('span', {}, plural(row.calls[to], 'call')));
}

/** @returns {View} */
function librariesView() {
  /** @type {SortableTable<MatrixRow>} */
  const table = new SortableTable('Calls between objects').remembered();
  const update = () => {
    const rows = matrixRows(), {from, to} = facets;
    const most = Math.max(...rows.map(row => Math.max(...row.values)));
    const called = heaviest(to.names.map((_, group) =>
      rows.reduce((sum, row) => sum + row.values[group] + row.calls[group], 0)));
    table.show([
      {title: 'Caller', isText: true, value: row => from.names[row.from],
        cell: row => h('b', {}, from.names[row.from])},
      ...called.map(group => /** @type {Column<MatrixRow>} */ ({
        title: to.names[group], value: row => row.values[group],
        cell: row => matrixCell(row, group),
        background: row => heatColour(row.values[group] / most / 2),
      })),
      {title: 'All', value: row => row.sum, cell: row => formatMetric(row.sum)},
    ], rows, 'All');
  };
  return {update, element: h('div.scrolls.matrix', {},
    h('p.dim', {}, 'A row calls, a column is called. Select a cell for its functions.'),
    table.element)};
}
