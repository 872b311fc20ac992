'use strict';
// Who was in the way of a wait, under the page's filters. It follows profile/timeline/blame.c and
// main_stacks.c, which say why.

const MOST_SAMPLED_SCALE = 4, MOST_KNOWN_SCALE = 1.1;
const LEAST_MAIN_PART = 0.1;

/**
 * How many of the items of a rising list are at or before `time`.
 * @param {{start: number}[]} items
 * @param {number} time
 */
function rankIn(items, time) {
  let low = 0;
  for (let high = items.length; low < high;) {
    const middle = (low + high) >> 1;
    if (items[middle].start <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {Part} part */
function densityOf(part) {
  return part.amount / (part.end - part.start);
}

/**
 * A function that gives the time that these waits spent between two moments.
 * @param {Part[]} waits
 */
function waitingOf(waits) {
  const steps = waits.flatMap(wait => [{start: wait.start, level: densityOf(wait), before: 0},
    {start: wait.end, level: -densityOf(wait), before: 0}]).sort((a, b) => a.start - b.start);
  for (let i = 1; i < steps.length; i++) {
    const step = steps[i], last = steps[i - 1];
    step.before = last.before + last.level * (step.start - last.start);
    step.level = step.level + last.level > 1e-9 ? step.level + last.level : 0;
  }
  /** @param {number} time */
  const until = time => {
    const step = steps[rankIn(steps, time) - 1];
    return step ? step.before + step.level * (time - step.start) : 0;
  };
  return (/** @type {{start: number, end: number}} */ {start, end}) => until(end) - until(start);
}

/** @param {number[]} events */
function partsInRange(events) {
  return events.map(partInRange).filter(part => part.amount > 0);
}

/** @param {Part} part */
function trackOf(part) {
  return timeline.contexts.track[timeline.context[part.event]];
}

/** @typedef {{node: number, context: number, time: number}} StackTime */
/** @typedef {StackTime & Part} Blamed */

/**
 * @param {Part[]} holds
 * @param {Part[]} chosenWaits
 * @param {Part[]} allWaits
 * @param {(part: Part, time: number) => void} add
 */
function weighHolds(holds, chosenWaits, allWaits, add) {
  const chosen = waitingOf(chosenWaits), all = waitingOf(allWaits);
  const from = chosenWaits[0].start, to = chosenWaits.reduce((at, {end}) => Math.max(at, end), 0);
  const wholeRun = {start: 0, end: Number.MAX_SAFE_INTEGER};
  /** @type {Map<number, Part[]>} */
  const ofTrack = new Map();
  for (const hold of holds) {
    const track = trackOf(hold), when = all(hold) >= 1e-3 ? hold : wholeRun;
    if (timeline.events.hasStack[hold.event])
      add(hold, hold.amount * chosen(when) / Math.max(all(when), 1e-3));
    else if (!track) add(hold, chosen(hold) * densityOf(hold));
    else if (ofTrack.has(track)) /** @type {Part[]} */ (ofTrack.get(track)).push(hold);
    else ofTrack.set(track, [hold]);
  }
  ofTrack.forEach((list, track) => {
    for (const own of partsInRange(timeline.ofTrack[track].filter(event =>
      timeline.end[event] > from && timeline.start[event] < to))) {
      for (let i = rankIn(list, own.end - 1e-3); i-- > 0 && list[i].end > own.start;) {
        const shared = {...own, start: Math.max(own.start, list[i].start),
          end: Math.min(own.end, list[i].end)};
        add(shared, chosen(shared) * densityOf(own) * densityOf(list[i]));
      }
    }
  });
}

/**
 * Divides `waited` among the stacks of an object's holders; what is left is unknown.
 * @param {number} object
 * @param {(wait: Part) => boolean} isChosen
 * @param {number} waited
 * @returns {Blamed[]}
 */
function blameFor(object, isChosen, waited) {
  const {waits, holds} = timeline.objects[object] || {waits: [], holds: []};
  const all = holds.length ? partsInRange(waits) : [], chosen = all.filter(isChosen);
  if (!chosen.length) return [];
  const waiters = new Set(chosen.map(trackOf)), {contexts} = timeline;
  /** @type {Blamed[]} */
  const times = [];
  weighHolds(partsInRange(holds), chosen, all, (part, time) => {
    const context = timeline.context[part.event];
    const isOwn = waiters.size === 1 && waiters.has(contexts.track[context]) &&
      contexts.awaited[context] !== object;
    if (time > 0 && !isOwn) times.push({...part, node: nodeOfEvent(part.event), context, time});
  });
  const seen = times.reduce((sum, {time}) => sum + time, 0);
  const mostScale = timeline.events.hasStack[holds[0]] ? MOST_SAMPLED_SCALE : MOST_KNOWN_SCALE;
  for (const entry of times) entry.time *= Math.min(waited / seen, mostScale);
  return times.filter(({node}) => data.functions[tree.fn[node]][0] !== '[holder unknown]');
}

/** @param {number} node */
function isSystemNode(node) {
  const image = data.functions[tree.fn[node]][1];
  return kernelImages.has(image) || /^(libc\.so|libpthread\.so|\[vdso\]$)/.test(image);
}

/**
 * The call by which the program entered the C library or the kernel, if `node` is in those.
 * @param {number} node
 */
function entryOf(node) {
  let entry = node;
  for (let at = node; at && isSystemNode(at); at = tree.parent[at]) entry = at;
  return tree.parent[entry] ? entry : node;
}

/** @typedef {StackTime & {tracks: Set<number>, contexts: Map<number, number>}} MainStack */

/**
 * The innermost calls that each hold a good part of the time, heaviest first; node 0 is the rest.
 * @param {StackTime[]} times
 * @returns {MainStack[]}
 */
function mainStacks(times) {
  /** @type {Map<number, number>} */
  const sums = new Map([[0, 0]]);
  const entries = times.map(({node}) => entryOf(node));
  let total = 0;
  times.forEach(({time}, i) => {
    for (let node = entries[i]; !sums.has(node); node = tree.parent[node]) sums.set(node, 0);
    sums.set(entries[i], (sums.get(entries[i]) || 0) + time);
    total += time;
  });
  const nodes = [...sums.keys()].sort((a, b) => b - a);
  /** @type {Map<number, number>} */
  const mains = new Map([[0, 0]]);
  for (const node of nodes.slice(0, -1)) {
    const sum = sums.get(node) || 0;
    if (sum >= LEAST_MAIN_PART * total) mains.set(node, node);
    else sums.set(tree.parent[node], (sums.get(tree.parent[node]) || 0) + sum);
  }
  for (const node of nodes.reverse())
    if (!mains.has(node)) mains.set(node, mains.get(tree.parent[node]) || 0);
  /** @type {Map<number, MainStack>} */
  const stacks = new Map();
  times.forEach(({context, time}, i) => {
    const node = mains.get(entries[i]) || 0;
    const stack = stacks.get(node) ||
      {node, context, time: 0, tracks: new Set(), contexts: new Map()};
    stacks.set(node, stack);
    stack.time += time;
    stack.tracks.add(timeline.contexts.track[context]);
    stack.contexts.set(context, (stack.contexts.get(context) || 0) + time);
    if (stack.contexts.get(context) > stack.contexts.get(stack.context)) stack.context = context;
  });
  return [...stacks.values()].sort((a, b) => Number(!a.node) - Number(!b.node) || b.time - a.time);
}
