'use strict';
// The processes, with the times of their chosen threads.

/** For each process, its time on a CPU and off it. */
const processTimes = cached(() => {
  const cpu = new Float64Array(timeline.processes.length), waiting = cpu.slice();
  const shows = showsEvent();
  timeline.tracks.forEach(({process}, track) => {
    for (const event of process < 0 ? [] : timeline.ofTrack[track].filter(shows)) {
      const isRunning = timeline.contexts.state[timeline.context[event]] === RUNNING;
      (isRunning ? cpu : waiting)[process] += partInRange(event).amount;
    }
  });
  return {cpu, waiting};
});

function hasSeveralProcesses() {
  return Boolean(timeline) && timeline.processes.length > 1;
}

function hasProcessTimes() {
  return hasSeveralProcesses() && !timeline.isOfHolders;
}

/** @param {{start: number, end: number}} process */
function livesInRange({start, end}) {
  return !state.range || !timeline.isOfOneRun ||
    (start < state.range[1] && (end < 0 || end > state.range[0]));
}

/** @param {number} process */
function firstTrackOf(process) {
  return timeline.tracks.findIndex(track => track.process === process);
}

/** @param {(track: number) => void} showTrack */
function processCards(showTrack) {
  const most = 4, {cpu} = processTimes(0), whole = cpu.reduce((sum, time) => sum + time, 0);
  return heaviest(cpu, most).map(process => {
    const {caption, line, pid} = timeline.processes[process];
    return h('button.card', {title: line, 'data-key': `process:${process}`,
      onclick: () => showTrack(firstTrackOf(process))},
    h('span.headline', {}, h('b', {}, formatShare(cpu[process], whole)),
      h('span.dim', {}, `${formatLength(cpu[process])}, pid ${pid}`)),
    h('span.name.command', {}, caption), bar(cpu[process] / whole));
  });
}

/**
 * @param {(track: number) => void} showTrack
 * @returns {View}
 */
function processesView(showTrack) {
  /** @type {SortableTable<number>} */
  const table = new SortableTable('Processes').remembered();
  const list = timeline.processes;
  const update = () => {
    const {cpu, waiting} = processTimes(0);
    table.show([
      {title: 'Command', isText: true, value: i => i, hint: 'Sorts as a tree',
        cell: i => h('button.name.command', {title: list[i].line, 'data-key': `command:${i}`,
          onclick: () => showTrack(firstTrackOf(i))}, list[i].caption)},
      {title: 'PID', value: i => list[i].pid, cell: i => String(list[i].pid)},
      {title: 'Parent', value: i => list[i].parent, cell: i => String(list[i].parent)},
      {title: 'Start', value: i => list[i].start,
        cell: i => list[i].start < 0 ? 'before' : formatMoment(list[i].start)},
      {title: 'End', value: i => list[i].end < 0 ? Infinity : list[i].end,
        cell: i => list[i].end < 0 ? '-' : formatMoment(list[i].end)},
      {title: 'Status', isText: true, value: i => list[i].status, cell: i => list[i].status},
      {title: 'CPU', value: i => cpu[i], cell: i => formatLength(cpu[i])},
      {title: 'Waiting', value: i => waiting[i],
        cell: i => timeline.hasWaits ? formatLength(waiting[i]) : '-'},
    ], [...list.keys()].filter(i => livesInRange(list[i]) &&
      searchFinds(list[i].line, list[i].caption, String(list[i].pid))), 'CPU');
  };
  return {element: h('div.scrolls', {}, table.element), update};
}
