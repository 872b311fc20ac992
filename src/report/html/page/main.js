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
  if (memory) views.set('Memory', new MemoryView(memory));
  if (memory && memory.sharedLines.length) views.set('False sharing', sharingView(memory));
  if (facets.epoch) views.set('Epochs', new EpochsView());
  const hasStacks = tree.parent.some(Boolean);
  if (!isCalls && !memory && hasStacks) views.set('Flame graph', flame);
  views.set('Functions', functionsView());
  if (facets.from && facets.to) views.set('Libraries', librariesView());
  if (!memory) views.set('Flame graph', flame);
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

/** @returns {View} */
function headerView() {
  const total = h('span.total');
  const facts = data.facts.filter(fact => ['Date/Time', 'Duration', 'Metric'].includes(fact.label));
  const element = h('header', {}, h('span.brand', {}, `profkit ${data.tool}`),
    h('h1', {}, data.subject), total,
    facts.map(({label, text}) =>
      h('span.dim', {title: label}, label === 'Duration' ? `over ${text}` : text)).reverse(),
    h('button.plain', {onclick: () => setTheme(!isDark())}, 'Light / dark'));
  return {element, update() {
    const metric = data.metrics[state.metric], {whole} = sums(state.metric);
    const isFiltered = Object.values(state.filters).some(Boolean) || state.range !== null;
    fill(total, h('b', {}, formatMetric(whole)), ` ${metric.name}`,
      isFiltered && ` (${formatShare(whole, metric.total)} of all)`);
  }};
}

/**
 * @param {KeyboardEvent} event
 * @param {string[]} titles
 * @param {FlameView} flame
 */
function shortcut(event, titles, flame) {
  const isTyping = event.target instanceof HTMLInputElement ||
    event.target instanceof HTMLSelectElement;
  if (event.key === 'Escape' && state.search) change({search: ''});
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const title = titles[Number(event.key) - 1];
  if (event.key === '/') /** @type {HTMLElement} */ (document.querySelector('input')).focus();
  else if (event.key === 't') setTheme(!isDark());
  else if (event.key === 'i' && state.tab === 'Flame graph') flame.invert(!flame.isInverted);
  else if (title) change({tab: title});
  else return;
  event.preventDefault();
}

function main() {
  const flame = new FlameView(), time = data.timeline && timeViews();
  const views = chooseViews(flame, time), titles = [...views.keys()];
  const header = headerView(), answer = answerView(time), tabs = tabList(titles);
  const filters = filterControls(), details = new DetailsView();
  const panel = h('div.panel', {role: 'tabpanel'});
  document.title = `${data.subject} – profkit`;
  document.body.append(header.element, notices(time), answer.element,
    h('nav', {}, tabs.element, filters.map(filter => filter.element)),
    h('main', {}, panel, details.element), tooltip);
  state.tab = titles[0];
  state.selected = firstSelection();
  state.onChange = () => {
    const view = /** @type {View} */ (views.get(state.tab));
    if (panel.firstChild !== view.element) fill(panel, view.element);
    for (const part of [header, answer, tabs, ...filters, details, view]) part.update();
  };
  document.addEventListener('keydown', event => shortcut(event, titles, flame));
  darkPreference.addEventListener('change', () => setTheme(darkPreference.matches));
  setTheme(darkPreference.matches);
}

main();
