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
 * The line with the most value, its callees included.
 * @param {LineValues} counted
 */
function hottestLine(counted) {
  return [...counted].map(([line, values]) => ({line, ...values})).sort(hotterFirst)[0];
}

/** @type {(a: {self: number, total: number}, b: {self: number, total: number}) => number} */
const hotterFirst = (a, b) => Math.abs(b.total) - Math.abs(a.total) || b.self - a.self;

/** @param {Element} box a listing's */
function centreHottestLine(box) {
  const row = /** @type {HTMLElement} */ (box.querySelector('.hottest'));
  box.scrollTop = row.offsetTop - (box.clientHeight - row.offsetHeight) / 2;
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
  const hottest = hottestLine(counted);
  const indent = numbers.reduce((least, line) =>
    (text[line] || '').trim() ? Math.min(least, text[line].search(/\S/)) : least, Infinity);
  const rows = numbers.map((line, i) => {
    const {self, total} = counted.get(line) || {self: 0, total: 0};
    const follows = !i || !file.lines || numbers[i - 1] === line - 1;
    return h(`tr.${follows ? '' : 'gap'}.${line === hottest.line ? 'hottest' : ''}`,
      {style: `background:${heatColour(total / hottest.total / 3)}`},
      h('td', {}, self ? formatMetric(self) : ''), h('td', {}, total ? formatMetric(total) : ''),
      h('td.dim', {}, String(line)), h('td.code', {}, (text[line] || '').slice(indent)));
  });
  return [
    h('h3', {title: file.path}, 'Source ', h('span.dim', {}, baseName(file.path))),
    file.isNewer && h('p.note', {}, 'This file is newer than the program: lines may have moved.'),
    !file.lines && h('p.dim', {}, 'Its text is not in this report.',
      !file.path.startsWith('/') && ' Its path is relative, and no file near the program fits.'),
    h('div.source', {tabindex: 0}, h('table', {'aria-label': 'Source'},
      h('thead', {}, h('tr', {}, ['Self', 'Total', 'Line', ''].map(title => h('th', {}, title)))),
      h('tbody', {}, rows))),
  ];
}

/**
 * A listing for each file, hottest first, and the hottest line alone, which leads to its listing.
 * @param {number} fn
 * @returns {{hottest: Child, listings: Child[]}}
 */
function sourceListings(fn) {
  const files = [...countedLines(fn)]
    .map(([file, counted]) => ({file: (data.files || [])[file], counted, ...hottestLine(counted)}))
    .sort(hotterFirst);
  if (!files.length) return {hottest: undefined, listings: []};
  const listings = files.flatMap(({file, counted}) => listing(file, counted));
  const [{file, line, total}] = files;
  const show = () => {
    const box = /** @type {HTMLElement} */ (document.querySelector('aside .source'));
    centreHottestLine(box);
    box.scrollIntoView({block: 'nearest'});
    box.focus();
  };
  return {listings, hottest: h('button.hot-line', {title: 'Show it in the source', onclick: show},
    h('span.dim', {}, `Hottest line: ${baseName(file.path)}:${line} (${formatMetric(total)})`),
    h('span.code', {}, ((file.lines || {})[line] || '').trim()))};
}
