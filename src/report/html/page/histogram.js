'use strict';
// Draws distributions. Both axes are logarithmic, so that one call shows beside a million.

/** A bin is several of the profile's buckets wide, which hides their uneven spacing. */
const BINS_PER_DECADE = 12, MARKER_ROW = 14;

/** @param {number} length */
function binPlace(length) {
  return Math.log10(Math.max(length, 1)) * BINS_PER_DECADE;
}

/** @param {Distribution | undefined} lengths */
function callsByBin(lengths) {
  /** @type {Map<number, number>} */
  const bins = new Map();
  for (const {length, calls} of lengths ? lengths.buckets : []) {
    const bin = Math.floor(binPlace(length));
    bins.set(bin, (bins.get(bin) || 0) + calls);
  }
  return bins;
}

/**
 * A line for each percentile, with its label on a row of its own.
 * @param {Distribution} lengths
 * @param {(place: number) => number} across in percent
 */
function percentileMarkers(lengths, across) {
  /** @type {[string, number][]} */
  const shown = lengths.isEstimated ? PERCENTILES : [...PERCENTILES, ['Max', 1]];
  return shown.map(([title, share], row) => {
    const length = lengths.percentile(share), left = across(binPlace(length));
    return h(left > 60 ? 'div.marker.flipped' : 'div.marker',
      {style: `left:${left}%;top:${(row - shown.length) * MARKER_ROW}px`},
      h('span', {}, `${title} ${lengths.format(length)}`));
  });
}

/**
 * @param {Distribution} lengths
 * @param {Distribution} [old] is drawn behind it
 */
function histogramChart(lengths, old) {
  const bins = callsByBin(lengths), oldBins = callsByBin(old), both = [...bins, ...oldBins];
  const first = Math.floor(binPlace(Math.min(lengths.min, (old || lengths).min)) / BINS_PER_DECADE);
  const last = Math.floor(binPlace(Math.max(lengths.max, (old || lengths).max)) / BINS_PER_DECADE);
  const decades = last + 1 - first, most = Math.max(...both.map(([, calls]) => calls));
  /** @param {number} place */
  const across = place => 100 * (place / BINS_PER_DECADE - first) / decades;
  /** @param {number} calls */
  const height = calls => calls && 100 * (1 + Math.log10(calls)) / (1 + Math.log10(most));
  const bars = [...new Set(both.map(([bin]) => bin))].sort((a, b) => a - b).map(bin => {
    const calls = bins.get(bin) || 0, before = oldBins.get(bin) || 0;
    const ends = [bin, bin + 1].map(end => formatTime(10 ** (end / BINS_PER_DECADE)));
    const share = +(100 * calls / lengths.calls).toPrecision(3);
    return withTooltip(h('button.bin',
      {style: `left:${across(bin)}%;width:${100 / BINS_PER_DECADE / decades}%`},
      before > 0 && h('span.old', {style: `height:${height(before)}%`}),
      calls > 0 && h('span', {style: `height:${height(calls)}%`})),
    [ends.join(' to '), `${lengths.isEstimated ? ESTIMATE_MARK : ''}${plural(calls, 'call')} ` +
      `(${share}%)`, old ? `${formatValue(before)} before` : '']);
  });
  /** @type {(count: number, room: number) => number[]} */
  const ticks = (count, room) =>
    [...Array(count).keys()].filter(i => i % Math.ceil(count / room) === 0);
  const plot = h('div.plot', {},
    ticks(Math.floor(Math.log10(most)) + 1, 4).map(power => h('div.level',
      {style: `bottom:${height(10 ** power)}%`},
      h('span', {}, 10 ** (power % 3) + ' kMGTPE'[Math.floor(power / 3)].trim()))),
    bars, percentileMarkers(lengths, across),
    ticks(decades, 6).map(i => h('span.decade', {style: `left:${100 * i / decades}%`},
      formatTime(10 ** (first + i)).replace(/\.0+ /, ' '))));
  rove(plot, [bars]);
  return h('div.histogram', {role: 'group', 'aria-label': 'Calls by length'}, plot);
}

/**
 * Nothing if the function has no timed calls.
 * @param {number} fn
 */
function functionHistogram(fn) {
  const now = distributions(0).get(fn), old = distributions(1).get(fn), lengths = now || old;
  return lengths && h('section', {'aria-label': 'Latency'},
    h('h3', {}, now ? 'Calls by length' : 'Calls by length, before', h('span.dim', {},
      now && old ? ' (the old side in grey)' : '',
      lengths.isEstimated && ' (estimated from the calls that were timed)')),
    histogramChart(lengths, now && old));
}
