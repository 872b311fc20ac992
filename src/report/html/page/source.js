'use strict';
// A function's source lines, with the values that fall on them.

const CONTEXT_LINES = 4;

/** @type {Uint8Array | undefined} */
let recursiveFrames;

/** For a metric: the own and inclusive value of each site. */
const siteSums = cached(metric => {
  const siteOf = data.frames.site, values = data.samples.values[metric];
  const isRecursive = recursiveFrames ||
    (recursiveFrames = markRecursion(tree.frameParent, siteOf, data.sites.fn.length));
  const below = new Float64Array(siteOf.length);
  const self = new Float64Array(data.sites.fn.length), total = self.slice();
  forEachSample(i => {
    below[data.samples.frame[i]] += values[i];
    self[siteOf[data.samples.frame[i]]] += values[i];
  });
  for (let frame = siteOf.length - 1; frame > 0; frame--) {
    below[tree.frameParent[frame]] += below[frame];
    if (!isRecursive[frame]) total[siteOf[frame]] += below[frame];
  }
  return {self, total};
});

/** @typedef {Map<number, {self: number, total: number}>} LineValues */

/**
 * The function's counted lines, by file.
 * @param {number} fn
 */
function countedLines(fn) {
  const {self, total} = siteSums(state.metric), {sites} = data;
  /** @type {Map<number, LineValues>} */
  const files = new Map();
  sites.fn.forEach((owner, site) => {
    if (owner !== fn || !sites.file[site] || !sites.line[site] || !total[site]) return;
    const lines = files.get(sites.file[site]) || new Map();
    const before = lines.get(sites.line[site]) || {self: 0, total: 0};
    lines.set(sites.line[site],
      {self: before.self + self[site], total: before.total + total[site]});
    files.set(sites.file[site], lines);
  });
  return files;
}

/**
 * @param {NonNullable<PageData['files']>[0]} file
 * @param {LineValues} counted
 */
function listing(file, counted) {
  const text = file.lines || {};
  const shown = new Set(counted.keys());
  for (const line of counted.keys()) {
    for (let near = line - CONTEXT_LINES; near <= line + CONTEXT_LINES; near++)
      if (near in text) shown.add(near);
  }
  const numbers = [...shown].sort((a, b) => a - b);
  const most = [...counted.values()].reduce((top, {total}) => Math.max(top, total), 0);
  const indent = numbers.reduce((least, line) =>
    (text[line] || '').trim() ? Math.min(least, text[line].search(/\S/)) : least, Infinity);
  const rows = numbers.map((line, i) => {
    const {self, total} = counted.get(line) || {self: 0, total: 0};
    const follows = !i || !file.lines || numbers[i - 1] === line - 1;
    return h(follows ? 'tr' : 'tr.gap', {style: `background:${heatColour(total / most / 3)}`},
      h('td', {}, self ? formatMetric(self) : ''), h('td', {}, total ? formatMetric(total) : ''),
      h('td.dim', {}, String(line)), h('td.code', {}, (text[line] || '').slice(indent)));
  });
  return [
    h('h3', {title: file.path}, 'Source ', h('span.dim', {}, baseName(file.path))),
    file.isNewer && h('p.note', {}, 'This file is newer than the program: lines may have moved.'),
    !file.lines && h('p.dim', {}, 'Its text is not in this report.'),
    h('div.source', {tabindex: 0}, h('table', {'aria-label': 'Source'},
      h('thead', {}, h('tr', {}, ['Self', 'Total', 'Line', ''].map(title => h('th', {}, title)))),
      h('tbody', {}, rows))),
  ];
}

/**
 * @param {number} fn
 * @returns {Child[]}
 */
function sourceListings(fn) {
  const {files} = data;
  return files ? [...countedLines(fn)].flatMap(([file, lines]) => listing(files[file], lines)) : [];
}
