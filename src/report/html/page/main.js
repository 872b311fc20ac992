'use strict';

/**
 * The views that this profile has data for; the page opens on the first.
 * @param {FlameView} flame
 * @param {TimeViews | undefined} time
 */
function chooseViews(flame, time) {
  /** @type {Map<string, View>} */
  const views = new Map();
  const {memory} = data;
  if (heap) views.set('Heap', new HeapView());
  if (memory) views.set('Memory', new MemoryView(memory));
  if (memory && memory.sharedLines.length) views.set('False sharing', sharingView(memory));
  if (facets.epoch) views.set('Epochs', new EpochsView());
  const hasStacks = tree.parent.some(Boolean);
  const slow = allSlowCalls.length > 0 && new SlowTimelineView(data.latency?.duration || 0);
  const latency = data.latency && latencyView(call => slow && slow.show(call));
  if (latency && (data.diff || outliers(0).length)) views.set('Latency', latency);
  if (!isCalls && !memory && hasStacks) views.set('Flame graph', flame);
  views.set('Functions', functionsView());
  if (latency) views.set('Latency', latency);
  if (facets.from && facets.to) views.set('Libraries', librariesView());
  if (!memory) views.set('Flame graph', flame);
  if (slow) views.set('Timeline', slow);
  if (time) views.set('Timeline', time.timeline);
  if (time && timeline.contexts.wait.some(Boolean)) views.set('Waits', time.waits);
  if (time && hasProcessTimes()) views.set('Processes', processesView(time.showTrack));
  return views.set('About', aboutView());
}

/** @typedef {ReturnType<typeof timeViews>} TimeViews */

function timeViews() {
  const view = new TimelineView();
  /** @param {number} track */
  const showTrack = track => view.showTrack(track);
  return {timeline: view, waits: new WaitsView(showTrack), showTrack};
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? 'dark' : 'light';
  change({});
}

/** When the samples that pass the filters were taken, and over how long. */
function headerFacts() {
  const facts = new Map(data.facts.map(({label, text}) => [label, text]));
  const [epoch] = state.filters.epoch || [-1];
  if (epoch >= 0) {
    facts.set('Duration', formatDuration((facets.epoch.durations || [])[epoch]));
    facts.set('Date/Time', `epoch ${epochLabel(epoch)} UTC`);
  }
  if (state.range) facts.set('Duration', formatLength(state.range[1] - state.range[0]));
  return [...facts].filter(([label]) => ['Date/Time', 'Duration', 'Metric'].includes(label))
    .map(([label, text]) =>
      h('span.dim', {title: label}, label === 'Duration' ? `over ${text}` : text)).reverse();
}

/** @returns {View} */
function headerView() {
  const total = h('span.total'), facts = h('span.facts');
  const element = h('header', {}, h('span.brand', {}, `profkit ${data.tool}`),
    h('h1', {}, data.subject), total, facts,
    h('button.plain', {onclick: () => setTheme(!isDark())}, 'Light / dark'));
  return {element, update() {
    const metric = data.metrics[state.metric], {nodeTotal, whole, isSigned} = sums(state.metric);
    const isFiltered = Object.values(state.filters).some(Boolean) || state.range !== null;
    fill(total, h('b', {}, formatMetric(nodeTotal[0])),
      ` ${metric.name}${data.diff && data.latency ? ' elapsed' : ''}`,
      isFiltered && !isSigned && ` (${formatShare(whole, metric.total)} of all)`);
    fill(facts, headerFacts());
  }};
}

/**
 * Escape undoes one thing at a time, the nearest first.
 * @param {boolean} isInSearch
 * @param {View[]} parts
 */
function retreat(isInSearch, parts) {
  if (isInSearch && state.search) change({search: ''});
  else if (!parts.some(part => part.retreat && part.retreat())) change({search: ''});
}

/**
 * @param {KeyboardEvent} event
 * @param {Map<string, View>} views
 * @param {FlameView} flame
 * @param {DetailsView} details
 */
function shortcut(event, views, flame, details) {
  const {key, target} = event, title = [...views.keys()][Number(key) - 1];
  const search = /** @type {HTMLElement} */ (document.querySelector('[type=search]'));
  const view = /** @type {View} */ (views.get(state.tab));
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === 'Escape') retreat(target === search, [details, view]);
  else if (key === 'Enter' && target === search && view === flame) flame.stepMatch(event.shiftKey);
  else if (target instanceof HTMLInputElement) return;
  else if (key === '/') search.focus();
  else if (key === 't') setTheme(!isDark());
  else if (key === 'i' && view === flame) flame.invert(!flame.isInverted);
  else if (title) change({tab: title});
  // A menu would take any other letter as the start of a choice.
  else if (!(target instanceof HTMLSelectElement && /^\S$/.test(key))) return;
  event.preventDefault();
}

/** Gives the function that moves the selection off a function that a new filter has emptied. */
function keepSelection() {
  const usual = firstSelection();
  let generation = state.generation;
  remember('function', () => state.selected === usual ? '' : functionKey(state.selected),
    text => state.selected = functionOfKey(text) || usual);
  return () => {
    if (generation !== state.generation && !passesFilters(state.selected))
      state.selected = firstSelection();
    generation = state.generation;
  };
}

function main() {
  const flame = new FlameView(), time = data.timeline && timeViews();
  const views = chooseViews(flame, time);
  const header = headerView(), answer = answerView(time), tabs = tabList([...views.keys()]);
  const filters = filterControls(), details = new DetailsView(), reselect = keepSelection();
  const panel = h('div.panel', {role: 'tabpanel'});
  const nav = h('nav', {}, tabs.element, filters.map(filter => filter.element));
  document.title = `${data.subject} – profkit`;
  document.documentElement.dataset.theme = darkPreference.matches ? 'dark' : 'light';
  document.body.append(header.element, notices(time), answer.element, nav,
    h('main', {}, panel, details.element), tooltip);
  state.onChange = () => {
    const view = /** @type {View} */ (views.get(state.tab)), before = panel.firstChild;
    reselect();
    tabs.update();
    if (before !== view.element) fill(panel, view.element);
    for (const part of [header, answer, ...filters, details, view]) part.update();
    // On a phone the view starts below the first screen.
    if (before && before !== view.element && narrowScreen.matches) nav.scrollIntoView();
    saveAddress();
  };
  document.addEventListener('keydown', event => shortcut(event, views, flame, details));
  darkPreference.addEventListener('change', () => setTheme(darkPreference.matches));
  let width = innerWidth;
  addEventListener('resize', () => {
    if (width !== innerWidth) relayOut();
    width = innerWidth;
  });
  addEventListener('popstate', loadAddress);
  loadAddress();
}

main();
