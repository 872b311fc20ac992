'use strict';
// What the page opens on: the warnings, and the heaviest functions as cards.

const CARDS = 5;
/** Waiting for a CPU gets a card from this part of the running time. */
const LEAST_STARVING = 0.1;

/**
 * @param {number} fn
 * @param {Child} headline
 * @param {string} note
 * @param {number} share
 * @param {string} [place] its line, which shows in place of the image
 */
function card(fn, headline, note, share, place = '') {
  const [name, image] = data.functions[fn];
  return h('button.card', {title: name, 'aria-pressed': fn === state.selected,
    'data-key': `card:${fn}:${note}${place}`, onclick: () => change({selected: fn})},
  h('span.headline', {}, h('b', {}, headline), h('span.dim', {}, note)),
  h('span.name', {}, fittedName(shortName(fn))), h('span.dim', {}, place || image || '\u00a0'),
  bar(share, imageColour(image)));
}

/**
 * @param {string} title
 * @param {HTMLElement[]} cards
 */
function cardGroup(title, cards) {
  return cards.length > 0 && h('section', {'aria-label': title, style: `flex:${cards.length}`},
    h('h2', {}, title), h('div.cards', {}, cards));
}

const kernelImages = new Set((data.images || []).filter(image => image.kind === 'kernel')
  .map(image => image.name));

/**
 * Every wait ends in the scheduler, under the same few library functions. What tells waits apart is
 * the nearest of the program's own functions, best one with a name; else the last before the
 * kernel.
 * @param {number} leaf
 */
function waiterAt(leaf) {
  const named = 2, {ownness = []} = data;
  let best = leaf;
  while (tree.parent[best] && kernelImages.has(data.functions[tree.fn[best]][1]))
    best = tree.parent[best];
  for (let at = best; at && ownness[tree.fn[best]] !== named; at = tree.parent[at])
    if (ownness[tree.fn[at]] > ownness[tree.fn[best]]) best = at;
  return tree.fn[best];
}

/**
 * Each function's own value while running or waiting for a CPU, and that of its blocked calls.
 * Those of idle threads count only where nothing else is blocked.
 */
const valuesByState = cached(metric => {
  const running = new Float64Array(data.functions.length);
  const blocked = running.slice(), runnable = running.slice(), idle = running.slice();
  const isIdle = facets.thread && facets.thread.idle;
  forEachSample(i => {
    const value = data.samples.values[metric][i], group = facets.state ? facets.state.of[i] : -1;
    if (!waitingGroups.includes(group)) running[leafFunction(i)] += value;
    else (!blockedGroups.includes(group) ? runnable :
      isIdle && isIdle[facets.thread.of[i]] ? idle : blocked)[
      waiterAt(tree.nodeOfFrame[data.samples.frame[i]])] += value;
  });
  const hidesIdle = blocked.some(Boolean) && idle.some(Boolean);
  return {running, blocked: blocked.some(Boolean) ? blocked : idle, runnable, hidesIdle};
});

/** @param {Float64Array} values */
function sumOfSizes(values) {
  return values.reduce((sum, value) => sum + Math.abs(value), 0);
}

/**
 * @param {Float64Array} values
 * @param {number} count
 */
function shareCards(values, count) {
  const whole = waitingGroups.length ? sumOfSizes(values) : sums(state.metric).whole;
  return heaviest(values, count).map(fn =>
    card(fn, formatShare(values[fn], whole), formatOf(values[fn], fn, 'self'), values[fn] / whole));
}

/**
 * @param {DiffChange[]} changes
 * @param {'self' | 'total'} kind
 */
function changeCards(changes, kind) {
  const differences = changes.map(({fn}) => sums(1)[kind][fn] - sums(0)[kind][fn]);
  return changes.map(({fn}, i) => card(fn, growthBadge(fn, kind),
    formatSigned(differences[i], data.metrics[0].unit), differences[i] / differences[0]));
}

/** @param {DiffData} diff */
function realChanges(diff) {
  return diff[judged].filter(entry => entry.isReal);
}

/**
 * As the text lists them: a real change that lies mostly in the callees. A function such as `main`
 * only repeats the total.
 * @param {DiffChange} change
 */
function isFromCallees({fn, isReal}) {
  const nearlyAll = 0.99, old = sums(0), now = sums(1);
  return isReal && [old, now].some(side => side.total[fn] < nearlyAll * side.whole) &&
    2 * Math.abs(now.self[fn] - old.self[fn]) <= Math.abs(now.total[fn] - old.total[fn]);
}

/** @param {DiffData} diff */
function changeGroups(diff) {
  const callers = judged === 'self' ? diff.total.filter(isFromCallees).slice(0, 2) : [];
  return [cardGroup('Largest changes beyond the noise',
    changeCards(realChanges(diff).slice(0, callers.length ? CARDS - 1 : CARDS), judged)),
  cardGroup('With callees', changeCards(callers, 'total'))];
}

function answerGroups() {
  if (data.diff && data.latency)
    return [cardGroup(`Largest changes of ${data.latency.metric}`, latencyChangeCards())];
  if (data.diff) return changeGroups(data.diff);
  if (heap) return heapAnswerGroups();
  const {running, blocked, runnable, hidesIdle} = valuesByState(state.metric);
  if (!facets.state) {
    const slow = outlierCards(3);
    return [cardGroup('Longest outliers', slow),
      cardGroup('Heaviest functions', shareCards(running, CARDS - slow.length))];
  }
  const runs = running.some(Boolean);
  const isStarved = sumOfSizes(runnable) >= LEAST_STARVING * sumOfSizes(running);
  const queued = shareCards(runnable, !isStarved ? 0 : runs || blocked.some(Boolean) ? 1 : CARDS);
  const waits = shareCards(blocked, runs ? 2 : CARDS - queued.length);
  const left = Math.min(CARDS, CARDS + 1 - waits.length - queued.length);
  return [cardGroup('Heaviest while running', shareCards(running, left)),
    cardGroup(hidesIdle ? 'Blocked, without idle threads' : 'Blocked, by caller', waits),
    cardGroup('Waiting for a CPU', queued)];
}

/** The function to open on. */
function firstSelection() {
  if (heap) return firstOwnerFunction();
  const [changed] = !data.diff ? outliers(0) :
    data.latency ? latencyChanges.values() : realChanges(data.diff);
  const {running, blocked, runnable} = valuesByState(state.metric);
  return changed ? changed.fn :
    [running, blocked, runnable].flatMap(values => heaviest(values, 1))[0] || 0;
}

/**
 * Whether any sample of a function passes the filters.
 * @param {number} fn
 */
function passesFilters(fn) {
  return sums(state.metric).total[fn] !== 0 || shownMetrics.some(metric => sums(metric).total[fn]);
}

/** @returns {{label: string, text: string, isMinor: boolean}[]} */
function caveats() {
  const outcomes = data.memory ? data.memory.outcomes : [];
  const samples = outcomes.reduce((sum, outcome) => sum + outcome.samples, 0);
  return [
    ...data.samples.frame.length ? [] :
      [{label: 'Empty', text: 'This profile has no samples.', isMinor: false}],
    ...data.facts.filter(fact => fact.isCaveat),
    ...outcomes.filter(outcome => outcome.isLost).map(outcome => ({label: 'No address',
      text: `${plural(outcome.samples, 'sample')} ${outcome.found}`,
      isMinor: 100 * outcome.samples < samples})),
  ];
}

/**
 * Deadlocks, contention and stalls, each with the way to its view.
 * @param {TimeViews} time
 */
function findingLines(time) {
  return timeline.findings.map(({label, text, wait, stall}) =>
    h('p.finding', {}, h('b', {}, label), ` ${shortenNamesIn(text)} `, h('button.more', {
      onclick: () => wait ? time.waits.choose(wait) : time.timeline.showStall(stall),
    }, 'Show')));
}

/**
 * The first weighty caveats show; the rest unfold.
 * @param {TimeViews | undefined} time
 */
function notices(time) {
  const mostShown = 3;
  const all = caveats(), shown = all.filter(caveat => !caveat.isMinor).slice(0, mostShown);
  const folded = all.filter(caveat => !shown.includes(caveat));
  /** @param {{label: string, text: string}} caveat */
  const line = ({label, text}) => h('p.note', {}, h('b', {}, label), ' ', text);
  const shared = data.memory ? data.memory.sharedLines : [];
  return h('div.notices', {},
    data.diff && h('p.finding', {}, shortenNamesIn(data.diff.conclusion)),
    shared.length > 0 && h('p.finding', {}, h('b', {}, 'False sharing'),
      ` on ${plural(shared.length, 'cache line')}, the worst in `,
      `${shortenNamesIn(sharedObjects(shared[0]))}. `,
      h('button.plain', {onclick: () => change({tab: 'False sharing'})}, 'Show')),
    time && findingLines(time), outlierFinding(), heapFinding(),
    shown.map(line),
    folded.length > 0 && h('details', {},
      h('summary.dim', {}, folded.every(caveat => caveat.isMinor) ?
        `${plural(folded.length, 'note')} on less than 1% of the samples` :
        plural(folded.length, 'more warning')), folded.map(line)));
}

/**
 * @param {TimeViews | undefined} time
 * @returns {View}
 */
function answerView(time) {
  const element = h('div.answer');
  const processes = () => {
    const group = time && hasProcessTimes() && cardGroup(
      `Heaviest of ${timeline.processes.length} processes`, processCards(time.showTrack));
    if (group) group.classList.add('processes');
    return group;
  };
  // The timeline needs the height, and the heap has a table of the same.
  return {element, update: () => fill(element,
    ['Timeline', 'Heap'].includes(state.tab) ? [] : [processes(), ...answerGroups()])};
}

/** @returns {View} */
function aboutView() {
  /**
   * @param {string} title
   * @param {string[][]} pairs
   */
  const list = (title, pairs) => pairs.length > 0 && h('section', {}, h('h3', {}, title),
    h('dl', {}, pairs.flatMap(([label, text]) => [h('dt', {}, label), h('dd', {}, text)])));
  const outcomes = data.memory ? data.memory.outcomes : [];
  return {update() {}, element: h('div.scrolls.about', {tabindex: 0},
    list('This profile', data.facts.map(fact => [fact.label, fact.text])),
    list('Totals', data.metrics.map(({name, total, unit}) => [name, formatValue(total, unit)])),
    list('How addresses were found',
      outcomes.map(one => [plural(one.samples, 'sample'), one.found])),
    list('Keys', [['/', 'search, by text or regular expression'],
      ['Enter in the search', 'go to the next match in the flame graph'],
      ['1 to 9', 'choose a view'],
      ['i', 'invert the flame graph'], ['t', 'light or dark'],
      ['Arrows', 'move in the flame graph, tables and maps'], ['Enter', 'zoom in, or select'],
      ['Escape', 'zoom out, and then clear the search']]),
    list('Keys of the timeline', timeline ? [['Left, right', 'pan'], ['+ and -', 'zoom'],
      ['Up, down', 'choose a thread'], ['Enter', 'narrow every view to the time that shows'],
      ['n', 'go to the next stall'], ['Escape', 'drop the range, then zoom out']] : []),
    list('Keys of the timeline', allSlowCalls.length ? [['Left, right', 'pan'], ['+ and -', 'zoom'],
      ['Down or n, up', 'go to the function’s next shorter or longer call'],
      ['Enter', 'show the function’s latency'], ['Escape', 'zoom out']] : []),
    list('Images', (data.images || []).map(one => [one.name, `${one.path} ${one.buildId}`])))};
}
