'use strict';
// How long calls took, by function: distributions, slowest calls and outliers. Times are in ns.

/** @type {[string, number][]} */
const PERCENTILES = [['P50', 0.5], ['P90', 0.9], ['P99', 0.99], ['P99.9', 0.999]];
/** An outlier is so many times its function's P90, at least this long, and among so many calls. */
const OUTLIER_FACTOR = 10, SHORTEST_OUTLIER = 1e6, FEWEST_AROUND_OUTLIER = 10;

/** Some histograms of one function, added up. */
class Distribution {
  /** @param {HistogramData[]} parts */
  constructor(parts) {
    this.isEstimated = parts.some(part => part.isEstimated);
    this.min = Math.min(...parts.map(part => part.min));
    this.max = Math.max(...parts.map(part => part.max));
    this.buckets = parts.flatMap(({lengths, counts}) => lengths.map((length, i) =>
      ({length: Math.max(this.min, Math.min(length, this.max)), calls: counts[i]})))
      .sort((a, b) => a.length - b.length);
    this.calls = this.buckets.reduce((sum, bucket) => sum + bucket.calls, 0);
    this.mean = parts.reduce((sum, part) => sum + part.sum, 0) / this.calls;
  }

  /**
   * As profile/latency/histogram.c finds it.
   * @param {number} share
   */
  percentile(share) {
    const rank = Math.ceil(share * this.calls * (1 - 1e-12));
    if (rank >= this.calls) return this.max;
    if (rank <= 1) return this.min;
    let passed = 0;
    return (this.buckets.find(({calls}) => (passed += calls) >= rank) || {length: this.max}).length;
  }

  /** @param {number} length */
  format(length) {
    return (this.isEstimated ? ESTIMATE_MARK : '') + formatTime(length);
  }

  /** The longest of a random part of the calls is no maximum. */
  formatMax() {
    return this.isEstimated ? '-' : formatTime(this.max);
  }
}

/** @param {number} length */
function formatTime(length) {
  return formatValue(length, 'nanoseconds');
}

/**
 * Those that pass the filters of callers and libraries, by function.
 * @template {Binding} T
 * @param {T[]} items
 * @param {(item: T) => number} functionOf
 */
function groupByFunction(items, functionOf) {
  /** @type {Map<number, T[]>} */
  const groups = new Map();
  /** @type {(key: string, name?: string) => boolean} */
  const passes = (key, name) => {
    const chosen = state.filters[key];
    return !chosen || chosen.some(group => facets[key].names[group] === name);
  };
  for (const item of items.filter(({from, to}) => passes('from', from) && passes('to', to))) {
    const group = groups.get(functionOf(item));
    if (group) group.push(item);
    else groups.set(functionOf(item), [item]);
  }
  return groups;
}

/** In a comparison, 0 gives the new side's and 1 the old side's. */
const distributions = cached(isOld => {
  const parts = data.latency && (isOld ? data.latency.oldHistograms : data.latency.histograms);
  return new Map([...groupByFunction((parts || []).filter(part => part.counts.length),
    part => part.fn)].map(([fn, group]) => [fn, new Distribution(group)]));
});

const allSlowCalls = data.latency && data.latency.slowCalls || [];
const slowCallsByFunction = cached(() => groupByFunction(allSlowCalls, call => call.stack[0]));

/**
 * The longest first.
 * @param {number} fn
 */
function slowCallsOf(fn) {
  return slowCallsByFunction(0).get(fn) || [];
}

/** The call that the reader has chosen, while its function is selected. */
function chosenCall() {
  return slowCallsOf(state.selected).find(call => call === state.call);
}

/** @param {SlowCall} call */
function callKey(call) {
  return `${functionKey(call.stack[0])}-${call.tid}-${call.start}`;
}

if (allSlowCalls.length) {
  remember('call', () => state.call && chosenCall() ? callKey(state.call) : '',
    text => state.call = text ? allSlowCalls.find(call => callKey(call) === text) : undefined);
}

/** @param {SlowCall} call */
function callThread({thread, tid}) {
  return `${thread || 'thread'} (${tid})`;
}

/** @param {SlowCall} call */
function callLength({length, ending}) {
  return formatTime(length) + (ending && ` (${ending})`);
}

/** @param {SlowCall} call */
function callStart({start}) {
  return formatMoment(start / 1000, 6);
}

/**
 * Calls far beyond their function's usual ones, the longest first. They are those of the text
 * report. Without slowest calls nothing is known of what ran around them, and the maxima must do.
 * @type {(key: number) => {fn: number, lengths: Distribution, length: number, call?: SlowCall}[]}
 */
const outliers = cached(() => [...data.diff ? [] : distributions(0)].flatMap(([fn, lengths]) => {
  if (allSlowCalls.length) {
    return slowCallsOf(fn).filter(call => call.core).slice(0, 1)
      .map(call => ({fn, lengths, length: call.length, call}));
  }
  return !lengths.isEstimated && lengths.calls >= FEWEST_AROUND_OUTLIER &&
    lengths.max >= Math.max(SHORTEST_OUTLIER, OUTLIER_FACTOR * lengths.percentile(0.9)) ?
    [{fn, lengths, length: lengths.max}] : [];
}).sort((a, b) => b.length - a.length));

/** In a comparison of latency, the real changes first. */
const latencyChanges = new Map((data.latency && data.latency.changes || [])
  .map(entry => [entry.fn, entry]));
