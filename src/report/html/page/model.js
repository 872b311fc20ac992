'use strict';
// The profile, the reader's choices, and the sums that follow from both.
// Frames (source lines) come from the data; nodes are the same tree by function alone.

/** @type {PageData} */
const data = JSON.parse(/** @type {HTMLScriptElement} */ (document.getElementById('data')).text);
const facets = data.facets || {};
const callsMetric = data.samples.untimed ? data.metrics.findIndex(m => m.name === 'calls') : -1;
const isCalls = Boolean(data.samples.untimed);
const inclusiveMetrics = data.inclusiveMetrics || [];
const shownMetrics = [...data.metrics.keys()]
  .filter(metric => metric === data.metric || !inclusiveMetrics.includes(metric));

const state = {
  tab: '',
  metric: data.metric,
  /** @type {{[facet: string]: number[] | undefined}} the groups that pass, where not all do */
  filters: {},
  /** @type {[number, number] | null} the part of the timeline that the samples are of */
  range: null,
  search: '',
  selected: 0,
  /** @type {SlowCall | undefined} */
  call: undefined,
  /** Counts the changes of `filters`, so that views know when their sums are stale. */
  generation: 0,
  onChange() {},
};

/** @param {Partial<typeof state>} changes */
function change(changes) {
  Object.assign(state, changes);
  hideTooltip();
  state.onChange();
}

/** @param {{[facet: string]: number[] | undefined}} filters */
function changeFilters(filters) {
  change({filters: {...state.filters, ...filters}, generation: state.generation + 1});
}

/**
 * Remembers the result for each argument until the filters change.
 * @template T
 * @param {(key: number) => T} compute
 * @returns {(key: number) => T}
 */
function cached(compute) {
  /** @type {Map<number, T>} */
  const results = new Map();
  let generation = -1;
  return key => {
    if (generation !== state.generation) results.clear();
    generation = state.generation;
    if (!results.has(key)) results.set(key, compute(key));
    return /** @type {T} */ (results.get(key));
  };
}

/**
 * Each node's children, as lists.
 * @param {Int32Array} parent
 */
function linkChildren(parent) {
  const first = new Int32Array(parent.length), next = new Int32Array(parent.length);
  for (let id = parent.length - 1; id > 0; id--) {
    next[id] = first[parent[id]];
    first[parent[id]] = id;
  }
  return {first, next};
}

/**
 * Marks the nodes whose key also stands further out.
 * @param {Int32Array} parent
 * @param {ArrayLike<number>} key
 * @param {number} keyCount
 */
function markRecursion(parent, key, keyCount, links = linkChildren(parent)) {
  const first = links.first.slice(), {next} = links;
  const onPath = new Int32Array(keyCount), marks = new Uint8Array(parent.length);
  for (let at = 0; at || first[0];) {
    const child = first[at];
    if (child) {
      first[at] = next[child];
      marks[child] = onPath[key[child]]++ ? 1 : 0;
      at = child;
    } else {
      onPath[key[at]]--;
      at = parent[at];
    }
  }
  return marks;
}

/** Merges the frames of one function under one caller. A Map would take several times as long. */
function buildTree() {
  const {back, site} = data.frames;
  const frameParent = new Int32Array(back.length), nodeOfFrame = new Int32Array(back.length);
  const parents = new Int32Array(back.length), fns = new Int32Array(back.length);
  const bits = Math.ceil(Math.log2(back.length)) + 1, slots = new Int32Array(1 << bits);
  let count = 1;
  for (let frame = 1; frame < back.length; frame++) {
    frameParent[frame] = frame - back[frame];
    const parent = nodeOfFrame[frameParent[frame]], fn = data.sites.fn[site[frame]];
    let slot = Math.imul(Math.imul(parent, 0x2545f491) + fn, 0x9e3779b1) >>> (32 - bits);
    while (slots[slot] && (parents[slots[slot]] !== parent || fns[slots[slot]] !== fn))
      slot = (slot + 1) & (slots.length - 1);
    if (!slots[slot]) {
      parents[count] = parent;
      fns[count] = fn;
      slots[slot] = count++;
    }
    nodeOfFrame[frame] = slots[slot];
  }
  const parent = parents.subarray(0, count), fn = fns.subarray(0, count);
  const links = linkChildren(parent);
  return {count, parent, fn, frameParent, nodeOfFrame, ...links,
    isRecursive: markRecursion(parent, fn, data.functions.length, links)};
}

const tree = buildTree();

/**
 * Calls `visit` for each sample that passes the filters, but those of the facets `except`.
 * @param {(sample: number) => void} visit
 * @param {string[]} except
 */
function forEachSample(visit, ...except) {
  const tests = Object.entries(state.filters).flatMap(([key, groups]) => {
    if (!groups || except.includes(key)) return [];
    const passes = new Uint8Array(facets[key].names.length);
    for (const group of groups) passes[group] = 1;
    return [{of: facets[key].of, passes}];
  });
  for (let i = 0; i < data.samples.frame.length; i++)
    if (!tests.length || tests.every(test => test.passes[test.of[i]])) visit(i);
}

/** @param {number} sample */
function leafFunction(sample) {
  return data.sites.fn[data.frames.site[data.samples.frame[sample]]];
}

/**
 * The nodes' values without their signs, which only a profile of differences has.
 * @param {number[]} values
 */
function nodeSizes(values) {
  const selfSize = new Float64Array(tree.count);
  forEachSample(i => selfSize[tree.nodeOfFrame[data.samples.frame[i]]] += Math.abs(values[i]));
  const totalSize = selfSize.slice();
  for (let node = tree.count - 1; node > 0; node--) totalSize[tree.parent[node]] += totalSize[node];
  return {selfSize, totalSize};
}

/**
 * For a metric: own and inclusive values of each node and of each function. Shares are of `whole`,
 * the sum without signs.
 */
const sums = cached(metric => {
  const values = data.samples.values[metric];
  const nodeSelf = new Float64Array(tree.count);
  forEachSample(i => nodeSelf[tree.nodeOfFrame[data.samples.frame[i]]] += values[i]);
  const nodeTotal = nodeSelf.slice();
  const self = new Float64Array(data.functions.length), total = self.slice();
  for (let node = tree.count - 1; node > 0; node--) {
    nodeTotal[tree.parent[node]] += nodeTotal[node];
    self[tree.fn[node]] += nodeSelf[node];
    if (!tree.isRecursive[node]) total[tree.fn[node]] += nodeTotal[node];
  }
  if (inclusiveMetrics[metric] >= 0) {
    const given = new Float64Array(total.length);
    forEachSample(i => given[leafFunction(i)] += data.samples.values[inclusiveMetrics[metric]][i]);
    given.forEach((value, fn) => total[fn] = value || total[fn]);
  }
  const isSigned = values.some(value => value < 0);
  const sizes = isSigned ? nodeSizes(values) : {selfSize: nodeSelf, totalSize: nodeTotal};
  return {nodeSelf, nodeTotal, self, total, ...sizes, isSigned, whole: sizes.totalSize[0]};
});

/**
 * A function without a name differs only in its end, which a long version would push out of sight.
 * @param {number} fn
 */
function shortName(fn) {
  const [name, image] = data.functions[fn];
  return name.startsWith(`${image}+0x`) ? name.replace(/\.so[.\d]*\+/, '+') : name;
}

/** @param {string} name */
function metricNamed(name) {
  return data.metrics.findIndex(metric => metric.name === name);
}

/** @param {number} value */
function formatMetric(value, metric = state.metric) {
  return formatValue(value, data.metrics[metric].unit);
}

const ESTIMATE_MARK = '~';

/**
 * A function's value, marked if it is an estimate.
 * @param {number} value
 * @param {number} fn
 * @param {'self' | 'total'} kind
 */
function formatOf(value, fn, kind, metric = state.metric) {
  const isEstimated = value && metric !== callsMetric && data.estimated && data.estimated[kind][fn];
  return (isEstimated ? ESTIMATE_MARK : '') + formatMetric(value, metric);
}

/**
 * The indexes of the `values` that are furthest from 0.
 * @param {ArrayLike<number>} values
 */
function heaviest(values, count = Infinity) {
  const indexes = [];
  for (let i = 0; i < values.length; i++) if (values[i]) indexes.push(i);
  return indexes.sort((a, b) => Math.abs(values[b]) - Math.abs(values[a])).slice(0, count);
}

/**
 * Whether two values differ by more than counting samples of these sizes explains.
 * @param {number} old
 * @param {number} now
 * @param {number} oldSize
 * @param {number} newSize
 */
function isBeyondCounting(old, now, oldSize, newSize) {
  const deviations = 3;
  return Math.abs(now - old) > deviations * Math.sqrt(Math.abs(old * oldSize + now * newSize));
}

/** @param {string[]} names */
function stateGroups(...names) {
  const known = facets.state ? facets.state.names : [];
  return names.map(name => known.indexOf(name)).filter(group => group >= 0);
}

const blockedGroups = stateGroups('blocked'), runnableGroups = stateGroups('runnable');
const waitingGroups = stateGroups('blocked', 'runnable');
const runningGroups = stateGroups('running', 'kernel');

/** @param {number} group */
function threadName(group) {
  const id = (facets.thread.ids || [])[group];
  const name = facets.thread.names[group];
  return id || data.memory ? `${name || 'thread'} (${id})` : name || 'unnamed';
}
