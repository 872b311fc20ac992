'use strict';
// The Heap view: the totals, the heap over time, and a table of its owners.

const GROWING_HUES = [14, 340, 36], OTHER_HUES = [205, 160, 248, 185, 110, 280, 225];
const HEAP_BANDS = 7;
/** The line of resident memory is off at first if that is so many times the heap. */
const RESIDENT_DWARFS = 4;

/**
 * Those that held the most get a colour, warm if they still grow.
 * @param {number[]} owners
 */
function ownerColours(owners) {
  const {highest} = ownerChanges(0), warm = [...GROWING_HUES], cool = [...OTHER_HUES];
  /** @param {number} owner */
  const grows = owner => ownerTrend(owner) === 'growing';
  const ranked = owners.filter(owner => highest[owner] > 0).sort((a, b) => highest[b] - highest[a]);
  const growing = ranked.filter(grows).slice(0, warm.length);
  const others = ranked.filter(owner => !grows(owner)).slice(0, HEAP_BANDS - growing.length);
  return new Map([...others, ...growing].map(owner => [owner, grows(owner) ?
    `hsl(${warm.shift()} 90% 60%)` : `hsl(${cool.shift()} 48% 64%)`]));
}

/**
 * From the bottom up. What is steady lies lowest, so that it does not bend the bands above it.
 * @param {number[]} owners
 * @param {Map<number, string>} colours
 * @returns {HeapBand[]}
 */
function heapBands(owners, colours) {
  const rest = {name: 'All other lines', owner: 0, colour: 'var(--other)',
    levels: heldOverTime(owners.filter(owner => !colours.has(owner)))};
  /** @param {HeapBand} band */
  const storey = ({owner}) => !owner ? 3 : {steady: 0, growing: 1}[ownerTrend(owner)] ?? 2;
  return [...[...colours].map(([owner, colour]) =>
    ({name: ownerName(owner), owner, colour, levels: heldOverTime([owner])})), rest]
    .sort((a, b) => storey(a) - storey(b));
}

/**
 * @param {number} owner
 * @param {string} colour
 */
function courseCell(owner, colour) {
  const highest = ownerChanges(0).highest[owner], trend = ownerTrend(owner);
  return h('span.course', {},
    drawing(highest ? [area(heldOverTime([owner]), highest, colour)] : []),
    h(trend === 'growing' ? 'span.badge.worse' : 'span.dim', {}, trend));
}

/**
 * @param {string} title
 * @param {string} name of a metric
 * @returns {Column<number>}
 */
function ownerColumn(title, name) {
  const metric = metricNamed(name), {values} = ownerSums(metric);
  return {title, isMinor: metric !== state.metric, hint: name, value: owner => values[owner],
    cell: owner => [formatMetric(values[owner], metric), heap.variances[metric].length > 0 &&
      h('span.margin', {}, ownerMargin(owner, metric))]};
}

const OWNER_COLUMNS = [{title: 'Still held', name: 'inuse_space'},
  {title: 'At the peak', name: 'peak_space'}, {title: 'In all', name: 'alloc_space'}];

class HeapView {
  constructor() {
    this.element = h('div.scrolls.heap');
    // On a phone it would push the table, which is the chart's legend, out of sight.
    this.summary = h('details', {open: narrowScreen.matches ? undefined : ''},
      h('summary.dim', {}, 'Totals and resident memory'), h('dl', {},
        heap.summary.flatMap(([label, text]) => [h('dt', {}, label), h('dd', {}, text)])));
    // A process that was attached to may dwarf what it has allocated since.
    const usually = Math.max(...heap.steps.resident) <
      RESIDENT_DWARFS * Math.max(...heldOverTime([...heap.sites.keys()]));
    this.withResident = usually;
    /** @type {SortableTable<number>} */
    this.table = new SortableTable('Heap').remembered();
    remember('resident', () => this.withResident === usually ? '' : usually ? 'off' : 'on',
      text => this.withResident = text ? text === 'on' : usually);
  }

  update() {
    const owners = [...heap.sites.keys()].filter(owner => owner &&
      (!state.search || searchFindsSite(heap.sites[owner])));
    const colours = ownerColours(owners), isWhole = !state.search && !isHeapFiltered();
    this.showTable(owners, colours);
    fill(this.element,
      heap.steps.end.length ? this.chart(heapBands(owners, colours), isWhole) :
        h('p.dim', {}, 'This profile has no heap over time.'),
      !isHeapFiltered() && this.summary, this.table.element);
  }

  /**
   * @param {HeapBand[]} bands
   * @param {boolean} isWhole
   */
  chart(bands, isWhole) {
    const hasResident = isWhole && heap.steps.resident.some(Boolean);
    const toggle = () => {
      this.withResident = !this.withResident;
      change({});
    };
    return [h('div.controls', {}, h('h3', {}, 'The heap over time'),
      hasResident && h('button.plain.resident-switch', {'aria-pressed': this.withResident,
        'data-key': 'resident', onclick: toggle}, 'Resident memory')),
    new HeapChart(bands, isWhole, hasResident && this.withResident).element];
  }

  /**
   * The chosen metric always has a column, and orders the rows.
   * @param {number[]} owners
   * @param {Map<number, string>} colours
   */
  showTable(owners, colours) {
    const chosen = data.metrics[state.metric].name, {highest} = ownerChanges(0);
    const shown = [...OWNER_COLUMNS];
    if (!shown.some(({name}) => name === chosen))
      shown.unshift({title: HEAP_METRIC_TITLES[chosen] || chosen, name: chosen});
    const figures = shown.map(({title, name}) => ownerColumn(title, name));
    /** @param {number} owner */
    const colour = owner => colours.get(owner) || 'var(--other)';
    /** @type {Column<number>[]} */
    const columns = [{title: 'Line', isText: true, value: ownerName, cell: owner => {
      const link = siteLink(heap.sites[owner]);
      link.querySelector('.swatch')?.replaceWith(swatch(colour(owner)));
      return link;
    }}, ...figures];
    if (heap.steps.end.length) {
      columns.splice(1, 0, {title: 'Over time', isText: true, hint: 'Each to its own scale',
        value: owner => ownerTrend(owner) || 'unclear',
        cell: owner => courseCell(owner, colour(owner))});
    }
    // Where the chosen metric is equal, this order stays.
    const rows = owners.filter(owner => figures.some(({value}) => value(owner)))
      .sort((a, b) => highest[b] - highest[a]);
    this.table.show(columns, rows, figures[shown.findIndex(({name}) => name === chosen)].title,
      owner => ownerFunction(owner) === state.selected);
  }
}
