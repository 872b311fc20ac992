'use strict';
// The tabs, and the filters that hold for every view.

/**
 * @param {string} label
 * @param {[number, string][]} choices
 * @param {number} chosen
 * @param {(choice: number) => void} choose
 */
function menu(label, choices, chosen, choose) {
  return h('select', {'aria-label': label, 'data-key': label,
    onchange: event => choose(Number(event.target.value))}, choices.map(([value, text]) =>
    h('option', {value, selected: value === chosen ? '' : undefined}, text)));
}

/**
 * A facet's groups, heaviest first.
 * @param {string} key
 * @returns {[number, string][]}
 */
function facetChoices(key) {
  const {of, names} = facets[key], weights = new Float64Array(names.length);
  data.samples.values[data.metric].forEach((value, i) => weights[of[i]] += value);
  if (key === 'epoch') return [...names.keys()].map(group => [group, epochLabel(group)]);
  // A holder that is no known thread has a sample of its own, but nothing to choose.
  return [...names.keys()].filter(group => !timeline || weights[group])
    .sort((a, b) => weights[b] - weights[a])
    .map(group => [group, key === 'thread' ? threadName(group) : names[group] || 'none']);
}

/**
 * @param {string} key
 * @param {string} label
 * @param {string} all
 * @returns {View}
 */
function facetMenu(key, label, all) {
  const choices = facetChoices(key), nameOf = new Map(choices);
  remember(key, () => nameOf.get((state.filters[key] || [-1])[0]) || '', text => {
    const choice = choices.find(([, name]) => name === text);
    state.filters[key] = choice && [choice[0]];
  });
  const select = /** @type {HTMLSelectElement} */ (menu(label, [[-1, all], ...choices],
    -1, group => changeFilters({[key]: group < 0 ? undefined : [group]})));
  return {element: select, update: () => select.value = String((state.filters[key] || [-1])[0])};
}

/** @returns {View} */
function stateSwitch() {
  const element = h('div');
  /** @type {[number[] | undefined, string][]} */
  const choices = [[undefined, 'All'], [runningGroups, 'Running'], [waitingGroups, 'Waiting'],
    [blockedGroups, 'Blocked'], [runnableGroups, 'For a CPU']];
  // The two kinds of waiting unfold when it is chosen.
  const shown = () => waitingGroups.length > 1 && state.filters.state &&
    state.filters.state !== runningGroups ? choices : choices.slice(0, 3);
  remember('state', () => state.filters.state && new Map(choices).get(state.filters.state) || '',
    text => state.filters.state = (choices.find(([, name]) => name === text) || choices[0])[0]);
  return {element, update: () => fill(element,
    segments('State', shown(), state.filters.state, groups => changeFilters({state: groups})))};
}

/** @returns {View} */
function metricSwitch() {
  const element = h('div');
  /** @type {[number, string][]} */
  const choices = shownMetrics.map(i => [i, (data.diff ? 'Width: ' : '') + data.metrics[i].name]);
  /** @param {number} metric */
  const choose = metric => change({metric});
  remember('metric', () => state.metric === data.metric ? '' : data.metrics[state.metric].name,
    text => state.metric =
      shownMetrics.includes(metricNamed(text)) ? metricNamed(text) : data.metric);
  const control = choices.length > 2 ? menu : segments;
  return {element, update: () => fill(element, control('Metric', choices, state.metric, choose))};
}

/** @returns {View} */
function searchBox() {
  const element = /** @type {HTMLInputElement} */ (h('input', {
    type: 'search', placeholder: 'Search   /', 'aria-label': 'Search', spellcheck: false,
    oninput: () => change({search: element.value}),
  }));
  remember('search', () => state.search, text => state.search = text, true);
  return {element, update: () => element.value === state.search || (element.value = state.search)};
}

function filterControls() {
  const isThreaded = data.tool !== 'dcpid';
  const menus = [
    ['thread', isThreaded ? 'Thread' : 'Process', isThreaded ? 'All threads' : 'All processes'],
    ['process', 'Process', 'All processes'],
    ['epoch', 'Epoch', 'All epochs'], ['label', 'Label', 'All labels'],
    ['from', 'Caller', 'From any'], ['to', 'Library', 'To any'],
  ].filter(([key]) => facets[key] && facets[key].names.length > 1);
  return [
    ...timeline ? [rangeChip()] : [],
    ...menus.map(([key, label, all]) => facetMenu(key, label, all)),
    ...waitingGroups.length ? [stateSwitch()] : [],
    ...data.metrics.length > 1 ? [metricSwitch()] : [],
    searchBox(),
  ];
}

/**
 * @param {string[]} titles
 * @returns {View}
 */
function tabList(titles) {
  const tabs = titles.map(title =>
    h('button', {role: 'tab', onclick: () => change({tab: title})}, title));
  const element = h('div.tabs', {role: 'tablist'}, tabs);
  rove(element, [tabs]);
  remember('view', () => state.tab === titles[0] ? '' : state.tab,
    text => state.tab = titles.includes(text) ? text : titles[0]);
  return {element, update: () => tabs.forEach((tab, i) => {
    tab.setAttribute('aria-selected', String(titles[i] === state.tab));
    tab.tabIndex = titles[i] === state.tab ? 0 : -1;
  })};
}
