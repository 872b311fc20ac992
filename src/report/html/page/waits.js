'use strict';
// What was waited for. It leads from the waiters to the holders, and on if those wait too.

const WAITS_AT_ONCE = 200;
const FRAMES_SHOWN = 8;

/** @typedef {{title: string, time: number, samples: number[]}} WaitGroup */

/** @param {number} sample */
function sampleTime(sample) {
  const metric = data.metrics.findIndex(({unit}) => unit === 'nanoseconds');
  return data.samples.values[Math.max(metric, 0)][sample] / 1000;
}

/** Heaviest first, and equal ones in the order of `--format waits`. */
const waitGroups = cached(() => {
  /** @type {Map<string, WaitGroup>} */
  const groups = new Map();
  forEachSample(i => {
    const title = timeline.contexts.wait[timeline.contextOf[i]], time = sampleTime(i);
    if (!title || !(time > 0)) return;
    const group = groups.get(title) || {title, time: 0, samples: []};
    groups.set(title, group);
    group.time += time;
    group.samples.push(i);
  });
  return [...groups.values()].sort((a, b) => b.time - a.time || (a.title < b.title ? -1 : 1));
});

/** @param {WaitGroup} group */
function partiesOf(group) {
  const waiters = group.samples.map(i => ({node: tree.nodeOfFrame[data.samples.frame[i]],
    context: timeline.contextOf[i], time: sampleTime(i)}));
  /** @type {Map<number, number>} */
  const objects = new Map();
  for (const {context, time} of waiters) {
    const object = timeline.contexts.awaited[context];
    objects.set(object, (objects.get(object) || 0) + time);
  }
  const shows = showsEvent();
  return {time: group.time, waiters, holders: [...objects].flatMap(([object, time]) =>
    blameFor(object, wait => shows(wait.event), time))};
}

/**
 * Of the waits that a holder was in while it was blamed, whatever the filters say of that thread.
 * @param {ReturnType<typeof partiesOf>} earlier
 * @param {number} context
 */
function partiesOnward(earlier, context) {
  const object = timeline.contexts.awaited[context];
  const blamed = waitingOf(earlier.holders.filter(holder => holder.context === context));
  /** @param {Part} wait */
  const isOwn = wait => trackOf(wait) === timeline.contexts.track[context] && blamed(wait) > 0;
  const own = partsInRange(timeline.objects[object] ? timeline.objects[object].waits : [])
    .filter(isOwn);
  const time = own.reduce((sum, {amount}) => sum + amount, 0);
  return {time, holders: blameFor(object, isOwn, time), waiters: own.map(({event, amount}) =>
    ({node: nodeOfEvent(event), context: timeline.context[event], time: amount}))};
}

/**
 * Innermost first, without what starts the thread.
 * @param {number} node
 * @param {string} place
 */
function stackLinks(node, place) {
  const nodes = [];
  for (let at = node; at; at = tree.parent[at]) nodes.push(at);
  /** @param {number} at */
  const isStart = at => isSystemNode(at) || data.functions[tree.fn[at]][0] === '_start';
  while (nodes.length > 1 && isStart(nodes[nodes.length - 1])) nodes.pop();
  return h('div.frames', {}, nodes.slice(0, FRAMES_SHOWN).flatMap((at, depth) =>
    [depth > 0 && h('span.dim', {}, '<'),
      functionLink(tree.fn[at], `${place}${node}.${depth}`, NAME_AMONG_OTHERS)]),
  nodes.length > FRAMES_SHOWN && h('span.dim', {}, '< …'), !node && 'other stacks');
}

class WaitsView {
  /** @param {(track: number) => void} showTrack */
  constructor(showTrack) {
    this.showTrack = showTrack;
    this.title = '';
    /** @type {number[]} the contexts of the holders that have been followed */
    this.trail = [];
    this.list = h('div.wait-list', {role: 'group', 'aria-label': 'Waited for'});
    this.parties = h('div.parties');
    this.element = h('div.waits', {}, this.list, this.parties);
    this.list.addEventListener('keydown', event => this.press(event));
    // Only while it shows, since the view chooses a wait by itself.
    remember('wait', () => state.tab === 'Waits' ? [this.title, ...this.trail].join('\n') : '',
      text => {
        const [title, ...trail] = text.split('\n');
        this.title = title;
        this.trail = trail.map(Number).filter(context => timeline.contexts.awaited[context] > 0);
      }, true);
  }

  /** @param {string} title */
  choose(title) {
    this.title = title;
    this.trail = [];
    change({tab: 'Waits'});
  }

  /** @param {number[]} trail */
  follow(trail) {
    this.trail = trail;
    change({});
    /** @type {HTMLElement} */ (this.parties.querySelector('h2')).focus();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const from = /** @type {HTMLElement} */ (event.target);
    const to = {ArrowDown: from.nextElementSibling, ArrowUp: from.previousElementSibling}[
      event.key];
    if (!(to instanceof HTMLButtonElement)) return;
    event.preventDefault();
    to.focus();
    to.click();
  }

  update() {
    const matches = searchMatches();
    const all = waitGroups(0), whole = all.reduce((sum, {time}) => sum + time, 0);
    /** @param {number} sample */
    const hasMatch = sample => {
      let node = tree.nodeOfFrame[data.samples.frame[sample]];
      while (node && !matches[tree.fn[node]]) node = tree.parent[node];
      return node > 0;
    };
    const groups = all.filter(({title, samples}) => searchFinds(title) || samples.some(hasMatch));
    const chosen = groups.find(group => group.title === this.title) || groups[0];
    if (!chosen || chosen.title !== this.title) this.trail = [];
    this.title = chosen ? chosen.title : '';
    fill(this.list, groups.slice(0, WAITS_AT_ONCE).map(group => h('button.wait', {
      'aria-pressed': group === chosen, tabindex: group === chosen ? 0 : -1, title: group.title,
      'data-key': `wait:${group.title}`, onclick: () => this.choose(group.title),
    }, h('span.name', {}, fittedName(group.title)), h('b', {}, formatLength(group.time)),
    bar(group.time / whole))),
    groups.length > WAITS_AT_ONCE &&
      h('p.dim', {}, `${groups.length - WAITS_AT_ONCE} more; the search finds them.`));
    if (chosen) this.showParties(chosen);
    else fill(this.parties, h('p.empty', {},
      timeline.hasWaits ? 'No chosen thread was blocked.' : 'Waits were not recorded.'));
  }

  /** @param {WaitGroup} group */
  showParties(group) {
    const {contexts} = timeline;
    const {time, waiters, holders} = this.trail.reduce(partiesOnward, partiesOf(group));
    const unknown = time - holders.reduce((sum, holder) => sum + holder.time, 0);
    const titles = [group.title, ...this.trail.map(context => contexts.wait[context])]
      .map(shortenNamesIn);
    const hasOwner = waiters.some(({context}) => contexts.hasOwner[context]);
    fill(this.parties,
      h('div.trail', {}, titles.slice(0, -1).flatMap((title, i) => [
        h('button.more', {onclick: () => this.follow(this.trail.slice(0, i))}, title),
        h('span.dim', {}, `→ ${contexts.who[this.trail[i]]} →`)])),
      h('h2', {tabindex: -1}, `${titles[titles.length - 1]}: ${formatLength(time)}`),
      h('section', {'aria-label': 'Waiters'}, h('h3', {}, 'Waiters'),
        mainStacks(waiters).map(stack => this.party(stack, time, false))),
      !timeline.isOfHolders && h('section', {'aria-label': 'Holders'}, h('h3', {}, 'Holders'),
        mainStacks(holders).filter(stack => stack.node || stack.time >= time / 1000)
          .map(stack => this.party(stack, time, true)),
        unknown > time / 1000 && h('div.party', {}, h('b', {}, formatShare(unknown, time)),
          h('span.value', {}, formatLength(unknown)),
          h('div.dim', {}, hasOwner ? 'The holder is unknown.' :
            'The holder is unknown: this has no owner that can be read.'))));
  }

  /**
   * @param {MainStack} stack
   * @param {number} whole
   * @param {boolean} isHolder
   */
  party(stack, whole, isHolder) {
    const {contexts} = timeline, {context, tracks} = stack, track = contexts.track[context];
    const mayFollow = isHolder && contexts.awaited[context] > 0 && contexts.hasOwner[context] > 0;
    const activity = shortenNamesIn(describeActivity(context));
    const isCircle = this.trail.includes(context);
    const part = (stack.contexts.get(context) || 0) * tracks.size / stack.time;
    return h('div.party', {}, h('b', {}, formatShare(stack.time, whole)),
      h('span.value', {}, formatLength(stack.time)),
      h('div', {}, stackLinks(stack.node, isHolder ? 'holder' : 'waiter'),
        stack.node > 0 && h('div.who', {},
          tracks.size > 1 && h('span.dim', {}, `${tracks.size} threads, such as`),
          track ? h('button.more', {title: 'Show it in the timeline',
            onclick: () => this.showTrack(track)}, contexts.who[context]) : contexts.who[context],
          isHolder && track > 0 && h('span', {},
            `${part < 0.5 ? 'partly ' : part < 0.9 ? 'mostly ' : ''}${activity}`),
          mayFollow && (isCircle ? h('b', {}, 'This closes a circle.') :
            h('button.plain', {onclick: () => this.follow([...this.trail, context])}, 'Follow')))));
  }
}
