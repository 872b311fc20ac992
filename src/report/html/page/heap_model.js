'use strict';
// A heap by owner: the line of the program's own code that asked for the memory.

/** The truth is within so many deviations of an estimate 19 times out of 20. */
const HEAP_DEVIATIONS = 1.96;

/** @type {{[metric: string]: string | undefined}} */
const HEAP_METRIC_TITLES = {
  inuse_space: 'Still allocated', inuse_objects: 'Blocks still allocated',
  peak_space: 'Allocated at the peak', alloc_space: 'Allocated in all',
  alloc_objects: 'Blocks allocated in all', mmap_inuse_space: 'Still mapped',
  mmap_alloc_space: 'Mapped in all',
};

/** Only the page of a heap uses it. */
const heap = /** @type {HeapData} */ (data.heap);
const heapTrends = new Map(heap ? heap.trends : []);

/** For a metric: each owner's value, and its variance. */
const ownerSums = cached(metric => {
  const values = new Float64Array(heap.sites.length), variances = values.slice();
  forEachSample(i => {
    values[heap.ownerOf[i]] += data.samples.values[metric][i];
    variances[heap.ownerOf[i]] += heap.variances[metric][i] || 0;
  });
  return {values, variances};
});

/**
 * "±14%", or nothing if the value is exact.
 * @param {number} owner
 * @param {number} metric
 */
function ownerMargin(owner, metric) {
  const {values, variances} = ownerSums(metric);
  const percent = 100 * HEAP_DEVIATIONS * Math.sqrt(variances[owner]) / Math.abs(values[owner]);
  return percent > 0 ? `±${Math.min(Math.max(Math.round(percent), 1), 999)}%` : '';
}

/** @param {number} owner */
function ownerFunction(owner) {
  return data.sites.fn[heap.sites[owner]];
}

/** @param {number} owner */
function ownerName(owner) {
  return `${fitName(shortName(ownerFunction(owner)), NAME_AMONG_OTHERS)} ${
    sitePlace(heap.sites[owner])}`.trim();
}

function isHeapFiltered() {
  return Object.values(state.filters).some(Boolean);
}

/**
 * It was judged from all threads and processes, so a filter hides it.
 * @param {number} owner
 */
function ownerTrend(owner) {
  return !isHeapFiltered() && heapTrends.get(owner) || '';
}

/** For each owner, its changes that pass the filters, and the most that it held at a step's end. */
const ownerChanges = cached(() => {
  const {step, sample, bytes} = heap.changes, passes = new Uint8Array(heap.ownerOf.length);
  forEachSample(i => passes[i] = 1);
  /** @type {number[][]} */
  const lists = heap.sites.map(() => []);
  sample.forEach((of, change) => passes[of] && lists[heap.ownerOf[of]].push(change));
  const highest = Float64Array.from(lists, list => {
    let held = 0, most = 0;
    list.forEach((change, i) => {
      held += bytes[change];
      if (step[list[i + 1]] !== step[change]) most = Math.max(most, held);
    });
    return most;
  });
  return {lists, highest};
});

/**
 * What some owners held together at the end of each step.
 * @param {number[]} owners
 */
function heldOverTime(owners) {
  const levels = new Float64Array(heap.steps.end.length), {lists} = ownerChanges(0);
  const {step, bytes} = heap.changes;
  for (const owner of owners)
    for (const change of lists[owner]) levels[step[change]] += bytes[change];
  let held = 0;
  return levels.map(change => Math.max(held += change, 0));
}

/** The chosen metric or, if that has nothing, all that was allocated. */
function heapAnswerMetric() {
  return ownerSums(state.metric).values.some(Boolean) ? state.metric : metricNamed('alloc_space');
}

/** The function of the heaviest owner that still grows, else of the heaviest of all, or 0. */
function firstOwnerFunction() {
  const owners = heaviest(ownerSums(heapAnswerMetric()).values);
  return ownerFunction(owners.find(owner => ownerTrend(owner) === 'growing') || owners[0] || 0);
}

function heapAnswerGroups() {
  const metric = heapAnswerMetric(), {values} = ownerSums(metric), {name} = data.metrics[metric];
  return [cardGroup(`${HEAP_METRIC_TITLES[name] || name}, by line`,
    heaviest(values, CARDS).map(owner => card(ownerFunction(owner),
      formatMetric(values[owner], metric), ownerMargin(owner, metric),
      values[owner] / sums(metric).whole, sitePlace(heap.sites[owner]))))];
}

function heapFinding() {
  return Boolean(heap && heap.growth) && h('p.finding', {}, h('b', {}, 'Still growing'),
    ` ${heap.growth}`);
}
