'use strict';
// An object's heat map: its addresses across, to scale, and the threads down.

const HEAT_COLUMNS = 64, NARROW_HEAT_COLUMNS = 32;
const HEAT_THREADS = 48;
/** A stretch without samples is marked if it is at least this part of what shows. */
const LEAST_HOLE = 1 / 16;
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

/**
 * @param {MemoryObject} object
 * @param {number} at
 */
function addressName({origin, start}, at) {
  const address = origin + BigInt(at), name = `0x${address.toString(16)}`;
  return start && address > start ? `${name} (+0x${(address - start).toString(16)})` : name;
}

/**
 * The long stretches of `span` that no access falls in.
 * @param {Access[]} accesses by address
 * @param {[number, number]} span
 * @param {number} bucketSize
 */
function holesIn(accesses, [from, to], bucketSize) {
  const ends = [...accesses.map(one => one.at), to];
  return ends.map((end, i) => [i ? ends[i - 1] + bucketSize : from, end])
    .filter(([start, end]) => end - start >= Math.max(LEAST_HOLE * (to - from), 2 * bucketSize));
}

/**
 * @param {MemoryObject} object
 * @param {Access[]} accesses those within `span`, by address
 * @param {[number, number]} span
 * @param {number} bucketSize
 * @param {(span: [number, number]) => void} zoom
 */
function heatMap(object, accesses, span, bucketSize, zoom) {
  const [from, to] = span, columns = narrowScreen.matches ? NARROW_HEAT_COLUMNS : HEAT_COLUMNS;
  const step = Math.ceil((to - from) / bucketSize / columns) * bucketSize;
  /** @type {(start: number, end: number) => string} */
  const place = (start, end) =>
    `left:${100 * (start - from) / (to - from)}%;width:${100 * (end - start) / (to - from)}%`;
  const busiest = [...groupBy(accesses, one => one.thread)]
    .map(([thread, own]) => ({thread, own, samples: addCounts(own).samples}))
    .sort((a, b) => b.samples - a.samples);
  const rows = busiest.slice(0, HEAT_THREADS).sort((a, b) => a.thread - b.thread)
    .map(({thread, own}) => ({thread, cells: [...groupBy(own, ({at}) => at - (at - from) % step)]
      .map(([start, here]) => ({start, end: Math.min(start + step, to), counts: addCounts(here)}))
      .filter(({counts}) => memoryValue(counts) > 0)}));
  const most = Math.max(...rows.flatMap(row => row.cells.map(cell => memoryValue(cell.counts))));
  const buttons = rows.map(({thread, cells}) => cells.map(({start, end, counts}) => {
    const canZoom = end - start > bucketSize;
    const colour = heatColour(memoryValue(counts) / most, accessHue(counts));
    return withTooltip(h('button', {
      style: `${place(start, end)};background:${colour}`,
      'data-key': `${object.name}:${thread}:${start}`, onclick: () => canZoom && zoom([start, end]),
    }), [addressName(object, start) + (canZoom ? ` to ${addressName(object, end - 1)}` : ''),
      numberedThread(thread), describeAccesses(counts), canZoom ? 'Click to zoom' : '']);
  }));
  const holes = holesIn(accesses, span, bucketSize).map(([start, end]) => {
    const size = formatValue(end - start, 'bytes');
    return h('span.hole', {style: place(start, end), title: `${size} without samples`},
      h('span', {}, size, h('span', {}, ' without samples')));
  });
  const grid = h('div.heat', {},
    rows.flatMap(({thread}, y) =>
      [h('span.label', {}, numberedThread(thread)), h('div.track', {}, buttons[y])]),
    holes.length > 0 && h('div.track.holes', {}, holes),
    h('div.axis', {}, h('span', {}, addressName(object, from)),
      busiest.length > rows.length && `the busiest ${rows.length} of ${busiest.length} threads`,
      h('span', {}, addressName(object, to))));
  rove(grid, buttons.filter(row => row.length));
  return grid;
}
