'use strict';
// dprof's heat map: for each object, its sampled buckets across and the threads down.

const HEAT_COLUMNS = 64;
const HEAT_THREADS = 48;
const OBJECTS_AT_ONCE = 12;
const READ_HUE = 208, WRITE_HUE = 18, MIXED_HUE = 280;

/** @type {Map<number, string>} */
const threadsByNumber = new Map(data.memory ?
  (facets.thread.ids || []).map((id, group) => [id, threadName(group)]) : []);

/** @param {number} number */
function numberedThread(number) {
  return threadsByNumber.get(number) || `thread ${number}`;
}

/** @param {number} number */
function passesThreadFilter(number) {
  const groups = state.filters.thread;
  return !groups || groups.some(group => (facets.thread.ids || [])[group] === number);
}

/** @param {MemoryCounts} counts */
function memoryValue(counts) {
  const {name} = data.metrics[state.metric];
  return name === 'reads' || name === 'writes' ? counts[name] : counts.samples;
}

/**
 * @param {MemoryCounts[]} rows
 * @returns {MemoryCounts}
 */
function addCounts(rows) {
  const sum = {samples: 0, reads: 0, writes: 0};
  for (const row of rows) {
    sum.samples += row.samples;
    sum.reads += row.reads;
    sum.writes += row.writes;
  }
  return sum;
}

/**
 * @template T, K
 * @param {T[]} items
 * @param {(item: T) => K} keyOf
 */
function groupBy(items, keyOf) {
  /** @type {Map<K, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

/** @param {{reads: number | boolean, writes: number | boolean}} counts */
function accessHue({reads, writes}) {
  const written = Number(writes) / (Number(reads) + Number(writes));
  return written > 0.8 ? WRITE_HUE : written >= 0.2 ? MIXED_HUE : READ_HUE;
}

function accessLegend() {
  return h('span.legend', {}, [READ_HUE, MIXED_HUE, WRITE_HUE].map((hue, i) =>
    h('span', {}, swatch(heatColour(1, hue)), ['read', 'read and written', 'written'][i])));
}

/** @param {MemoryCounts} counts */
function describeAccesses(counts) {
  return `${plural(counts.reads, 'read')}, ${plural(counts.writes, 'write')}`;
}

/** @param {MemoryRow} row */
function bucketName(row) {
  return row.offset ? `${row.address} (+0x${row.offset.toString(16)})` : row.address;
}

class MemoryView {
  /** @param {MemoryData} memory */
  constructor(memory) {
    this.memory = memory;
    this.element = h('div.scrolls');
    this.limit = OBJECTS_AT_ONCE;
    this.objects = new Map(memory.objects.map(object => [object.name, object]));
    /** @type {Map<string, Set<string>>} the buckets that an object is zoomed to */
    this.zooms = new Map();
  }

  update() {
    const text = state.search.toLowerCase();
    const rows = this.memory.rows.filter(row => passesThreadFilter(row.thread));
    const whole = memoryValue(addCounts(rows));
    const objects = [...groupBy(rows, row => row.object)]
      .map(([name, own]) => ({name, own, counts: addCounts(own)}))
      .filter(({name, counts}) => memoryValue(counts) && name.toLowerCase().includes(text))
      .sort((a, b) => memoryValue(b.counts) - memoryValue(a.counts));
    fill(this.element,
      h('div.controls', {},
        h('span.dim', {}, `The sampled buckets of ${formatValue(this.memory.bucketSize, 'bytes')},`,
          ' in order. Stronger is hotter, within an object.'),
        accessLegend()),
      objects.slice(0, this.limit).map(({name, own, counts}) => h('section.object', {},
        h('div.controls', {}, h('h3.mono', {}, name || 'unknown'),
          h('b', {}, formatShare(memoryValue(counts), whole)),
          h('span.dim', {}, describeAccesses(counts)),
          this.zooms.has(name) &&
            h('button.plain', {onclick: () => this.zoom(name)}, 'Reset zoom')),
        this.heatMap(name, own), this.parts(name))),
      !objects.length && h('p.empty', {}, 'No sample has an address here.'),
      objects.length > this.limit && h('button.more', {'data-key': 'more', onclick: () => {
        this.limit *= 4;
        this.update();
      }}, `Show more of ${objects.length} objects`));
  }

  /**
   * @param {string} name
   * @param {MemoryRow[]} [rows]
   */
  zoom(name, rows) {
    if (rows) this.zooms.set(name, new Set(rows.map(row => row.address)));
    else this.zooms.delete(name);
    hideTooltip();
    this.update();
  }

  /**
   * @param {string} name
   * @param {MemoryRow[]} all
   */
  heatMap(name, all) {
    const zoom = this.zooms.get(name);
    const zoomed = zoom ? all.filter(row => zoom.has(row.address)) : [];
    const rows = zoomed.length ? zoomed : all;
    const buckets = [...groupBy(rows, row => row.address).values()];
    const step = Math.ceil(buckets.length / HEAT_COLUMNS);
    const columns = Array.from({length: Math.ceil(buckets.length / step)},
      (_, i) => buckets.slice(i * step, (i + 1) * step).flat());
    const byThread = columns.map(column => groupBy(column, row => row.thread));
    const busiest = [...groupBy(rows, row => row.thread)]
      .sort((a, b) => addCounts(b[1]).samples - addCounts(a[1]).samples).map(([thread]) => thread);
    const threads = busiest.slice(0, HEAT_THREADS).sort((a, b) => a - b);
    const counts = threads.map(thread => byThread.map(cells => addCounts(cells.get(thread) || [])));
    const most = Math.max(...counts.flat().map(memoryValue));
    const cells = threads.map((thread, y) => columns.map((column, x) => {
      const last = column[column.length - 1];
      const colour = heatColour(memoryValue(counts[y][x]) / most, accessHue(counts[y][x]));
      return withTooltip(h('button', {
        style: `background:${colour}`,
        'data-key': `${name}:${thread}:0`, onclick: () => step > 1 && this.zoom(name, column),
      }), [bucketName(column[0]) + (step > 1 ? ` to ${bucketName(last)}` : ''),
        numberedThread(thread), describeAccesses(counts[y][x]), step > 1 ? 'Click to zoom' : '']);
    }));
    const grid = h('div.heat', {style: `--columns:${columns.length}`},
      threads.flatMap((thread, y) => [h('span.label', {}, numberedThread(thread)), ...cells[y]]),
      h('div.axis', {}, h('span', {}, bucketName(rows[0])),
        busiest.length > threads.length &&
          `the busiest ${threads.length} of ${busiest.length} threads`,
        buckets.length > 1 && h('span', {}, bucketName(rows[rows.length - 1]))));
    rove(grid, cells);
    return grid;
  }

  /**
   * The heaviest fields and source lines, which are known only for all threads together.
   * @param {string} name
   */
  parts(name) {
    const object = this.objects.get(name);
    if (!object || state.filters.thread) return undefined;
    return h('div.parts', {}, [...object.fields, ...object.sources].map(part => h('span.chip', {},
      part.field ? h('span.mono', {}, part.field) : siteLink(part.site),
      h('b', {}, formatShare(memoryValue(part), memoryValue(object))))));
  }
}
