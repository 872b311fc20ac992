'use strict';
// The panel about the selected function: its values, callers, callees and source.

const NEIGHBOURS_AT_ONCE = 6;
const TITLE_LETTERS = 100;

const recurses = new Uint8Array(data.functions.length);
for (let node = 1; node < tree.count; node++) recurses[tree.fn[node]] |= tree.isRecursive[node];

/**
 * What passes between a function and each of its callers and callees. A stack counts once for each
 * pair, however often recursion repeats it.
 * @param {number} fn
 * @param {number} metric
 */
function neighbours(fn, metric) {
  const {nodeTotal, nodeSelf} = sums(metric), count = data.functions.length;
  const callers = new Float64Array(count), callees = new Float64Array(count);
  const isCount = metric === callsMetric;
  const isRepeat = !isCount && recurses[fn] ? repeatedPairs() : null;
  for (let node = 1; node < tree.count; node++) {
    const callee = tree.fn[node], caller = tree.fn[tree.parent[node]];
    if ((callee !== fn && caller !== fn) || !caller || (isRepeat && isRepeat[node])) continue;
    const value = isCount ? nodeSelf[node] : nodeTotal[node];
    if (callee === fn) callers[caller] += value;
    if (caller === fn) callees[callee] += value;
  }
  return {callers, callees};
}

/** @type {Uint8Array | undefined} */
let knownRepeats;

/** Marks the nodes whose pair of caller and function also stands further out. */
function repeatedPairs() {
  if (!knownRepeats) {
    // Only functions that recurse somewhere can repeat; all others share the key 0.
    const keys = new Int32Array(tree.count);
    /** @type {Map<number, number>} */
    const pairs = new Map();
    for (let node = 1; node < tree.count; node++) {
      const caller = tree.fn[tree.parent[node]];
      if (!recurses[caller] || !recurses[tree.fn[node]]) continue;
      const pair = caller * recurses.length + tree.fn[node];
      keys[node] = pairs.get(pair) || pairs.size + 1;
      pairs.set(pair, keys[node]);
    }
    knownRepeats = markRecursion(tree.parent, keys, pairs.size + 1, tree);
    for (let node = 1; node < tree.count; node++) if (!keys[node]) knownRepeats[node] = 0;
  }
  return knownRepeats;
}

// It would otherwise hold up the first click on a recursive function.
if (recurses.includes(1)) repeatedPairs();

/**
 * @param {string} label
 * @param {string | Node} value
 * @param {string} [note]
 */
function figure(label, value, note) {
  return h('div.figure', {}, h('span.dim', {}, label), h('b', {}, value), h('span.dim', {}, note));
}

/** @param {number} fn */
function figures(fn) {
  const {self, total, whole} = sums(state.metric);
  if (data.diff) {
    /** @type {(title: string, kind: 'self' | 'total') => HTMLElement} */
    const growth = (title, kind) => figure(title, growthBadge(fn, kind),
      [0, 1].map(side => formatOf(sums(side)[kind][fn], fn, kind)).join(' → '));
    return [growth('Self', 'self'), growth('With callees', 'total')];
  }
  const calls = callsMetric >= 0 && figure('Calls', formatValue(sums(callsMetric).self[fn]));
  if (state.metric === callsMetric) return [calls];
  return [figure('Self', formatOf(self[fn], fn, 'self'), formatShare(self[fn], whole)),
    figure('Total', formatOf(total[fn], fn, 'total'), formatShare(total[fn], whole)), calls];
}

class DetailsView {
  constructor() {
    this.element = h('aside', {'aria-label': 'Selected function'});
    this.shown = '';
    this.expanded = '';
  }

  /** On a phone it is a strip at the foot of the screen, and this opens it over the view. */
  widen() {
    this.element.classList.toggle('wide');
    relayOut();
  }

  retreat() {
    const covers = narrowScreen.matches && this.element.classList.contains('wide');
    if (covers) this.widen();
    return covers;
  }

  update() {
    const fn = state.selected;
    const wanted = [fn, state.generation, state.metric, isDark(), this.expanded, layoutCount,
      state.tab === 'Latency'].join();
    if (this.shown === wanted) return;
    this.shown = wanted;
    const [name, image] = data.functions[fn];
    if (!fn) return fill(this.element, h('p.empty', {}, 'Select a function.'));
    const values = neighbours(fn, state.metric);
    const second = data.diff ? 1 - state.metric : state.metric === callsMetric ? -1 : callsMetric;
    const others = second >= 0 ? neighbours(fn, second) : undefined;
    const isWide = this.element.classList.contains('wide'), source = sourceListings(fn);
    const isStrip = narrowScreen.matches && !isWide, title = fitName(name, TITLE_LETTERS);
    fill(this.element,
      h('button.plain', {title: 'Widen or narrow', 'data-key': 'widen', 'aria-expanded': isWide,
        onclick: () => this.widen()}, !narrowScreen.matches ? '⇔' : isWide ? 'Close' : 'Details'),
      h(isStrip ? 'h2.name' : 'h2', {tabindex: -1}, isStrip ? fittedName(name) : title),
      title !== name && h('details', {}, h('summary.dim', {}, 'Full name'), h('p.mono', {}, name)),
      image && h('p.dim', {}, swatch(imageColour(image)), image),
      h(data.diff ? 'div.figures.changes' : 'div.figures', {}, figures(fn)),
      data.latency && h('div', {}, latencyDetails(fn)), source.hottest,
      this.list('Callers', values.callers, others && others.callers),
      this.list('Callees', values.callees, others && others.callees), source.listings);
    this.element.querySelectorAll('.source').forEach(centreHottestLine);
  }

  /**
   * @param {string} title
   * @param {Float64Array} values
   * @param {Float64Array} [others]
   */
  list(title, values, others) {
    const key = title + state.selected;
    const order = heaviest(others ? values.map((value, fn) => value || others[fn] / 1e18) : values);
    // Some profiles count a function's calls of itself with the call that began them.
    const holdsRecursion = callsMetric >= 0 && !data.recursionApart;
    const lead = holdsRecursion && title === 'Callers' ? 'led to ' : '';
    const limit = this.expanded === key ? Infinity : NEIGHBOURS_AT_ONCE;
    /**
     * @param {number} value
     * @param {number} other
     */
    const note = (value, other) => !data.diff ? lead + plural(other, 'call') :
      state.metric ? formatGrowth(other, value) : formatGrowth(value, other);
    return order.length > 0 && h('section', {'aria-label': title}, h('h3', {}, title,
      holdsRecursion && h('span.dim', {}, ' (counts include a function’s calls of itself)')),
      order.slice(0, limit).map(fn => h('div.entry', {}, functionLink(fn, title),
        others && h('span.dim', {}, note(values[fn], others[fn])),
        h('span.value', {}, state.metric === callsMetric && lead,
          formatOf(values[fn], title === 'Callers' ? state.selected : fn, 'total')),
        bar(values[fn] / values[order[0]], imageColour(data.functions[fn][1])))),
      order.length > limit && h('button.more', {onclick: () => {
        this.expanded = key;
        this.update();
      }}, `${order.length - limit} more`));
  }
}
