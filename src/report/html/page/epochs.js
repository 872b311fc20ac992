'use strict';
// A database over time: a stacked bar for each epoch, by image or by procedure.

const SERIES_HUES = [26, 205, 160, 318, 48, 248, 110, 350];
const EPOCH_COLUMNS = 6;

/** @typedef {{name: string, fn: number, values: Float64Array, sum: number}} Series */

/**
 * "05-19 17:24" from "202605191724".
 * @param {number} epoch
 */
function epochLabel(epoch) {
  return facets.epoch.names[epoch].replace(/^\d{4}(\d\d)(\d\d)(\d\d)(\d\d)/, '$1-$2 $3:$4');
}

/**
 * The function that a sample's code was compiled into, as dcpiprof counts it.
 * @param {number} sample
 */
function procedureOf(sample) {
  const {site} = data.frames, isInlined = data.sites.isInlined || [];
  let frame = data.samples.frame[sample];
  while (isInlined[site[frame]]) frame = tree.frameParent[frame];
  return data.sites.fn[site[frame]];
}

class EpochsView {
  constructor() {
    this.element = h('div.scrolls');
    this.byImage = true;
    this.perSecond = true;
    /** @type {SortableTable<Series>} */
    this.table = new SortableTable('Epochs');
  }

  /** Heaviest first. */
  series() {
    const {of, names} = facets.epoch, values = data.samples.values[state.metric];
    const matches = searchMatches();
    /** @type {Map<string | number, Series>} */
    const found = new Map();
    forEachSample(i => {
      const fn = procedureOf(i), [name, image] = data.functions[fn];
      if (!values[i] || (state.search && !matches[fn])) return;
      const key = this.byImage ? image : fn;
      const series = found.get(key) || {name: this.byImage ? image || 'unknown' : name,
        fn: this.byImage ? 0 : fn, values: new Float64Array(names.length), sum: 0};
      found.set(key, series);
      series.values[of[i]] += values[i];
      series.sum += values[i];
    }, 'epoch');
    return [...found.values()].sort((a, b) => b.sum - a.sum);
  }

  /**
   * @param {number} value
   * @param {number} epoch
   */
  rate(value, epoch) {
    const seconds = (facets.epoch.durations || [])[epoch] / 1e9;
    return !this.perSecond ? value : seconds > 0 ? value / seconds : 0;
  }

  /** @param {number} value */
  format(value) {
    return formatMetric(value) + (this.perSecond && value ? '/s' : '');
  }

  update() {
    const series = this.series();
    const colours = new Map(series.slice(0, SERIES_HUES.length).map((one, i) =>
      [one, this.byImage ? imageColour(one.name) : `hsl(${SERIES_HUES[i]} 70% 55%)`]));
    this.showTable(series, colours);
    fill(this.element, h('div.controls', {},
      segments('Group', [[true, 'By image'], [false, 'By procedure']], this.byImage, byImage => {
        this.byImage = byImage;
        this.update();
      }),
      segments('Scale', [[true, 'Per second'], [false, 'Sum']], this.perSecond, perSecond => {
        this.perSecond = perSecond;
        this.update();
      }),
      h('span.dim', {}, 'Select a bar to narrow the other views to its epoch. Times are UTC.')),
    this.chart(series, colours), this.table.element);
  }

  /**
   * @param {Series[]} series
   * @param {Map<Series, string>} colours
   */
  chart(series, colours) {
    const totals = facets.epoch.names.map((_, epoch) =>
      this.rate(series.reduce((sum, one) => sum + one.values[epoch], 0), epoch));
    const most = totals.reduce((top, total) => Math.max(top, total), 0) || 1;
    const labelStep = Math.ceil(totals.length / 8);
    const bars = totals.map((total, epoch) => {
      const isChosen = (state.filters.epoch || []).includes(epoch);
      const parts = [...colours].map(([one, colour]) =>
        ({name: one.name, colour, value: this.rate(one.values[epoch], epoch)}));
      return withTooltip(h('button', {'aria-pressed': isChosen, 'data-key': `epoch:${epoch}`,
        onclick: () => changeFilters({epoch: isChosen ? undefined : [epoch]})},
      h('span.stack', {style: `height:${100 * total / most}%`}, parts.map(({colour, value}) =>
        h('span', {style: `height:${100 * value / (total || 1)}%;background:${colour}`}))),
      epoch % labelStep === 0 && h('span.when', {}, epochLabel(epoch))),
      [`${facets.epoch.names[epoch]}: ${this.format(total)}`,
        ...parts.map(({name, value}) => value ? `${name}: ${this.format(value)}` : '')]);
    });
    const chart = h(state.filters.epoch ? 'div.chart.narrowed' : 'div.chart', {},
      h('div.scale', {}, [1, 0.5, 0].map(share => h('span', {}, this.format(most * share)))), bars);
    rove(chart, [bars]);
    return chart;
  }

  /**
   * @param {Series[]} series
   * @param {Map<Series, string>} colours
   */
  showTable(series, colours) {
    const count = facets.epoch.names.length, [chosen] = state.filters.epoch || [count - 1];
    const first = Math.max(0, Math.min(chosen - EPOCH_COLUMNS / 2, count - EPOCH_COLUMNS));
    const epochs = facets.epoch.names.map((_, i) => i).slice(first, first + EPOCH_COLUMNS);
    const last = epochs[epochs.length - 1];
    /**
     * @param {Series} one
     * @param {number} epoch
     */
    const at = (one, epoch) => this.rate(one.values[epoch], epoch);
    const most = Math.max(...[...colours.keys()].flatMap(one => epochs.map(i => at(one, i))));
    /** @type {Column<Series>[]} */
    const columns = [
      {title: this.byImage ? 'Image' : 'Procedure', isText: true, value: one => one.name,
        cell: one => h('button.name', {'data-key': `series:${one.name}`, title: one.name,
          onclick: () => this.open(one)}, swatch(colours.get(one) || 'var(--other)'), one.name)},
      {title: 'All epochs', value: one => one.sum, cell: one => formatMetric(one.sum)},
      ...epochs.map(epoch => /** @type {Column<Series>} */ ({
        title: epochLabel(epoch), value: one => at(one, epoch),
        cell: one => this.format(at(one, epoch)),
        background: one => heatColour(Math.min(at(one, epoch) / most, 1) / 4),
      })),
    ];
    if (epochs.length > 1) {
      columns.push({title: 'Change', hint: 'From the first epoch shown to the last',
        value: one => at(one, last) - at(one, first),
        cell: one => this.growth(one, first, last)});
    }
    this.table.show(columns, series, 'All epochs', one => one.fn > 0 && one.fn === state.selected);
  }

  /**
   * @param {Series} series
   * @param {number} first
   * @param {number} last
   */
  growth(series, first, last) {
    const counts = data.metrics[(data.countMetrics || [])[state.metric]];
    const size = counts ? data.metrics[state.metric].total / counts.total : 0;
    const [old, now] = [first, last].map(epoch => this.rate(series.values[epoch], epoch));
    return badge(old, now,
      isBeyondCounting(old, now, this.rate(size, first), this.rate(size, last)));
  }

  /**
   * An image opens into its procedures.
   * @param {Series} series
   */
  open(series) {
    this.byImage = false;
    change(series.fn ? {selected: series.fn} : {search: series.name});
  }
}
