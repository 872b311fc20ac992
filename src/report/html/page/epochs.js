'use strict';
// A database over time: a stacked bar for each epoch, by image or by procedure.

const SERIES_HUES = [26, 205, 160, 318, 48, 248, 110, 350];
const EPOCH_COLUMNS = 6;
/** A gap between epochs is marked if it is longer than this, and than that part of an epoch. */
const LEAST_GAP_NS = 1e9, LEAST_GAP_PART = 0.1;
/** In pixels: what the chart's scale and margins take, and a letter of a label. */
const CHART_MARGINS = 120, LABEL_LETTER = 7;
/** In pixels: an epoch's column in the table, and all its other columns. */
const EPOCH_COLUMN = 100, OTHER_COLUMNS = 390;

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

/** The chart's columns: each epoch, and each time between two in which nothing was recorded. */
function chartSlots() {
  const {names, starts = [], durations = []} = facets.epoch;
  let end = 0;
  return names.flatMap((_, epoch) => {
    const gap = end && starts[epoch] - end;
    const least = Math.max(LEAST_GAP_NS, LEAST_GAP_PART * durations[epoch - 1]);
    end = Math.max(end, starts[epoch] && starts[epoch] + durations[epoch]);
    return [...gap > least ? [{epoch: -1, gap}] : [], {epoch, gap: 0}];
  });
}

/**
 * The labels of as many epochs as have room, with a tick at the bar of each.
 * @param {ReturnType<typeof chartSlots>} slots
 * @param {number} width of the chart
 */
function epochAxis(slots, width) {
  let free = 0;
  return h('div.epoch-axis', {}, slots.flatMap(({epoch}, i) => {
    if (epoch < 0) return [];
    const size = (epochLabel(epoch).length + 2) * LABEL_LETTER / width;
    const middle = (i + 0.5) / slots.length;
    const left = Math.max(0, Math.min(middle - size / 2, 1 - size));
    if (left < free) return [];
    free = left + size;
    return [h('span.when-tick', {style: `left:${100 * middle}%`}),
      h('span.when', {style: `left:${100 * left}%;width:${100 * size}%`}, epochLabel(epoch))];
  }));
}

/**
 * The table's epochs. Its change is from the `first` that has samples to the chosen one, or else to
 * the `last` that has; those two always show.
 * @param {number} width of the view
 */
function tableEpochs(width) {
  const {of, names} = facets.epoch, values = data.samples.values[state.metric];
  const hasSamples = new Uint8Array(names.length);
  forEachSample(i => hasSamples[of[i]] |= Number(values[i] !== 0), 'epoch');
  const first = Math.max(hasSamples.indexOf(1), 0), [chosen] = state.filters.epoch || [-1];
  const last = chosen > first ? chosen : Math.max(hasSamples.lastIndexOf(1), 0);
  const centre = chosen < 0 ? last : chosen;
  const nearest = [...names.keys()].sort((a, b) => Math.abs(a - centre) - Math.abs(b - centre));
  // On a phone the table scrolls sideways anyway.
  const room = narrowScreen.matches ? EPOCH_COLUMNS : (width - OTHER_COLUMNS) / EPOCH_COLUMN;
  const epochs = [...new Set([first, last, ...nearest])]
    .slice(0, Math.max(2, Math.min(room, EPOCH_COLUMNS)));
  return {epochs: epochs.sort((a, b) => a - b), first, last};
}

class EpochsView {
  constructor() {
    this.element = h('div.scrolls');
    this.byImage = true;
    this.perSecond = true;
    /** @type {SortableTable<Series>} */
    this.table = new SortableTable('Epochs').remembered();
    remember('by', () => this.byImage ? '' : 'procedure', text => this.byImage = !text);
    remember('scale', () => this.perSecond ? '' : 'sum', text => this.perSecond = !text);
  }

  /** Heaviest first. */
  series() {
    const {of, names} = facets.epoch, values = data.samples.values[state.metric];
    const matches = searchMatches();
    const foundImages = new Set([...imageHues.keys()].filter(image => searchFinds(image)));
    /** @type {Map<string | number, Series>} */
    const found = new Map();
    forEachSample(i => {
      const fn = procedureOf(i), image = data.functions[fn][1];
      const isFound = !state.search || matches[fn] || (this.byImage && foundImages.has(image));
      if (!values[i] || !isFound) return;
      const key = this.byImage ? image : fn;
      const series = found.get(key) || {name: this.byImage ? image || 'unknown' : shortName(fn),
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
        change({});
      }),
      segments('Scale', [[true, 'Per second'], [false, 'Sum']], this.perSecond, perSecond => {
        this.perSecond = perSecond;
        change({});
      }),
      h('span.dim', {}, 'Select a bar to narrow the other views to its epoch. Times are UTC.',
        chartSlots().some(slot => slot.gap) && ' Hatching marks a time without data.')),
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
    const bars = totals.map((total, epoch) => {
      const isChosen = (state.filters.epoch || []).includes(epoch);
      const parts = [...colours].map(([one, colour]) =>
        ({name: one.name, colour, value: this.rate(one.values[epoch], epoch)}));
      return withTooltip(h('button', {'aria-pressed': isChosen, 'data-key': `epoch:${epoch}`,
        onclick: () => changeFilters({epoch: isChosen ? undefined : [epoch]})},
      h('span.stack', {style: `height:${100 * total / most}%`}, parts.map(({colour, value}) =>
        h('span', {style: `height:${100 * value / (total || 1)}%;background:${colour}`})))),
      [`${facets.epoch.names[epoch]}: ${this.format(total)}`,
        ...parts.map(({name, value}) => value ? `${name}: ${this.format(value)}` : '')]);
    });
    const slots = chartSlots();
    const chart = h(state.filters.epoch ? 'div.chart.narrowed' : 'div.chart', {},
      h('div.scale', {}, [1, 0.5, 0].map(share => h('span', {}, this.format(most * share)))),
      h('div.bars', {}, slots.map(({epoch, gap}) => bars[epoch] ||
        withTooltip(h('span.hole', {role: 'img'}), [`No data for ${formatDuration(gap)}`]))),
      epochAxis(slots, Math.max(this.element.clientWidth - CHART_MARGINS, 1)));
    rove(chart, [bars]);
    return chart;
  }

  /**
   * @param {Series[]} series
   * @param {Map<Series, string>} colours
   */
  showTable(series, colours) {
    const {epochs, first, last} = tableEpochs(this.element.clientWidth);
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
          'aria-label': one.name, onclick: () => this.open(one)},
        swatch(colours.get(one) || 'var(--other)'), fittedName(one.name))},
      {title: 'All epochs', value: one => one.sum, cell: one => formatMetric(one.sum)},
      ...epochs.map(epoch => /** @type {Column<Series>} */ ({
        title: epochLabel(epoch), value: one => at(one, epoch),
        cell: one => this.format(at(one, epoch)),
        background: one => heatColour(Math.min(at(one, epoch) / most, 1) / 4),
      })),
    ];
    if (first !== last) {
      columns.splice(1, 0, {title: 'Change',
        hint: `From ${epochLabel(first)} to ${epochLabel(last)}`,
        value: one => at(one, last) - at(one, first), cell: one => this.growth(one, first, last)});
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
