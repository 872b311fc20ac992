'use strict';
// The timeline's events, and the range of time that narrows every view. Times are in microseconds.

const RUNNING = 0, RUNNABLE = 1, BLOCKED = 2;
const STATE_NAMES = ['running', 'runnable', 'blocked'];

/** @param {TimelineData} source */
function indexTimeline(source) {
  const {later, span, sample} = source.events, {contexts} = source;
  const start = new Float64Array(later.length), end = start.slice();
  const context = Int32Array.from(sample, row => source.contextOf[row]);
  /** @type {number[][]} */
  const ofTrack = source.tracks.map(() => []);
  /** @type {{waits: number[], holds: number[]}[]} */
  const objects = [];
  /** @param {number} id */
  const object = id => objects[id] || (objects[id] = {waits: [], holds: []});
  for (let i = 0; i < later.length; i++) {
    start[i] = (i ? start[i - 1] : 0) + later[i];
    end[i] = start[i] + span[i];
    const held = contexts.held[context[i]], awaited = contexts.awaited[context[i]];
    if (held) object(held).holds.push(i);
    else ofTrack[contexts.track[context[i]]].push(i);
    if (awaited && !held) object(awaited).waits.push(i);
  }
  return {...source, start, end, context, ofTrack, objects, wholeValues: data.samples.values};
}

/** Views that use it exist only where there is one. */
const timeline = /** @type {ReturnType<typeof indexTimeline>} */ (
  data.timeline && indexTimeline(data.timeline));

/** @typedef {{event: number, start: number, end: number, amount: number}} Part */

/**
 * What of an event lies in the range; its amount is 0 if nothing does.
 * @param {number} event
 * @returns {Part}
 */
function partInRange(event) {
  const [from, to] = state.range || [0, Infinity], {span, amount} = timeline.events;
  const start = Math.max(timeline.start[event], from), end = Math.min(timeline.end[event], to);
  return {event, start, end, amount: end > start ? amount[event] * (end - start) / span[event] : 0};
}

/** For each sample, whether it passes the filters. */
const passingSamples = cached(() => {
  const passes = new Uint8Array(data.samples.frame.length);
  forEachSample(i => passes[i] = 1);
  return passes;
});

/** A test of whether an event is time of a thread that the filters have chosen. */
function showsEvent() {
  const passes = passingSamples(0), {isLeftOut, sample} = timeline.events;
  return (/** @type {number} */ event) => !isLeftOut[event] && passes[sample[event]] > 0;
}

/** Whole samples, with each state's remainders carried on, as `--from` and `--to` count them. */
function valuesInRange() {
  const {contexts, contextOf, events, periodNs} = timeline;
  const amounts = new Float64Array(contextOf.length), carries = [0.5, 0.5, 0.5];
  events.sample.forEach((sample, event) => {
    if (!events.isLeftOut[event] && !contexts.held[contextOf[sample]])
      amounts[sample] += partInRange(event).amount;
  });
  const counts = Array.from(amounts, (amount, sample) => {
    const inState = contexts.state[contextOf[sample]];
    const samples = carries[inState] + amount * 1000 / periodNs;
    carries[inState] = samples % 1;
    return Math.floor(samples);
  });
  return data.metrics.map(({name}) =>
    name === 'samples' ? counts : counts.map(count => count * periodNs));
}

/** @param {[number, number] | null} range */
function setRange(range) {
  // A trace has its sums only for the whole run.
  if (timeline.isOfCalls) return;
  state.range = range && [Math.round(Math.max(range[0], timeline.from)),
    Math.round(Math.min(range[1], timeline.to))];
  if (state.range && !(state.range[1] > state.range[0])) state.range = null;
  data.samples.values = state.range ? valuesInRange() : timeline.wholeValues;
}

/** @param {[number, number] | null} range */
function changeRange(range) {
  setRange(range);
  changeFilters({});
}

/** @param {number} time */
function formatMoment(time, decimals = 3) {
  return `${(time / 1e6).toFixed(decimals)} s`;
}

/** @param {number} length */
function formatLength(length) {
  return formatValue(length * 1000, 'nanoseconds');
}

/** @returns {View} */
function rangeChip() {
  const element = h('div');
  remember('range', () => (state.range || []).join('-'), text => setRange(parseSpan(text)));
  return {element, update: () => fill(element, state.range ? h('button.plain.range', {
    title: 'Show the whole run again', onclick: () => changeRange(null),
  }, `${formatMoment(state.range[0])} to ${formatMoment(state.range[1])} ×`) : undefined)};
}

/**
 * What a thread was doing, in words.
 * @param {number} context
 */
function describeActivity(context) {
  const {state: inState, awaited, wait} = timeline.contexts;
  if (timeline.isOfCalls) return 'in a traced call';
  if (inState[context] !== BLOCKED) return inState[context] ? 'waiting for a CPU' : 'running';
  return `${awaited[context] ? 'waiting for' : 'blocked in'} ${wait[context]}`;
}

/** @param {number} event */
function nodeOfEvent(event) {
  return tree.nodeOfFrame[data.samples.frame[timeline.events.sample[event]]];
}
