'use strict';
// The Timeline view: what shows of the run, the chosen thread, and the mouse and the keys.

const NARROWEST_VIEW = 200, LEAST_DRAG = 3;
/** The thread that was asked for has no samples in this page. */
const NO_TRACK = -1;

/** A process with one thread is one row; with more, it has a heading. */
const trackRows = cached(() => {
  const shows = showsEvent();
  /** @type {Map<number, number[]>} */
  const ofProcess = new Map(timeline.processes.map((_, process) => [process, []]));
  timeline.tracks.forEach(({process}, track) => {
    if (!ofProcess.has(process)) ofProcess.set(process, []);
    if (track && timeline.ofTrack[track].some(shows)) (ofProcess.get(process) || []).push(track);
  });
  return [...ofProcess].flatMap(([process, tracks]) => {
    const {caption, depth, pid} = timeline.processes[process] || {caption: '', depth: 0, pid: 0};
    const label = pid ? `${pid} ${caption}` : timeline.isOfCalls ? 'threads' : 'other threads';
    /** @type {TrackRow} */
    const heading = {track: 0, process, label, indent: Math.min(depth, 4)};
    if (tracks.length < 2 && process >= 0) return tracks.map(track => ({...heading, track}));
    return [...tracks.length ? [heading] : [], ...tracks
      .sort((a, b) => timeline.tracks[a].tid - timeline.tracks[b].tid)
      .map(track => ({track, process, label: trackName(track), indent: heading.indent + 1}))];
  });
});

/** @param {number} track */
function trackName(track) {
  const {name, tid} = timeline.tracks[track];
  return `${name || 'thread'} (${tid})`;
}

/** The thread that ran most. */
function busiestTrack() {
  const running = timeline.ofTrack.map(events => events.reduce((sum, event) =>
    sum + (timeline.contexts.state[timeline.context[event]] === RUNNING &&
      !timeline.events.isLeftOut[event] ? timeline.events.amount[event] : 0), 0));
  return heaviest(running, 1)[0] || 1;
}

class TimelineView extends TimeWindow {
  constructor() {
    super(timeline.from, timeline.to, NARROWEST_VIEW);
    this.track = 0;
    this.stall = -1;
    /** @type {{x: number, time: number, now: number, pans: boolean, hasMoved: boolean} | null} */
    this.drag = null;
    /** @type {ChartBox[][]} */
    this.chartRows = [];
    this.tracks = this.pane('tracks', 'Timeline. Left and right pan, plus and minus zoom, up and ' +
      'down choose a thread, Enter selects what shows, n goes to the next stall.');
    this.chart = this.pane('stacks', 'Flame chart of the chosen thread.');
    this.controls = h('div.controls');
    this.status = h('div.status', {'aria-live': 'polite'});
    this.element = h('div.timeline', {}, this.controls, this.tracks.window, this.status,
      this.chart.window);
    remember('track',
      () => state.tab === 'Timeline' && this.track > 0 ? trackName(this.track) : '',
      text => this.track = Math.max(0, timeline.tracks.findIndex((_, i) => trackName(i) === text)),
      true);
  }

  retreat() {
    const isZoomed = this.isZoomed(), hadRange = state.range;
    if (hadRange) changeRange(null);
    else this.view(timeline.from, timeline.to);
    return Boolean(hadRange) || isZoomed;
  }

  /**
   * The canvas is as large as its window and stays in place; a spacer makes the scroll bar.
   * @param {string} name
   * @param {string} label
   */
  pane(name, label) {
    const canvas = /** @type {HTMLCanvasElement} */ (h(`canvas.${name}`, {
      tabindex: 0, role: 'application', 'aria-label': label, onmouseleave: hideTooltip,
      onpointerdown: event => this.begin(event), onpointermove: event => this.move(event),
      onpointerup: event => this.end(event), onpointercancel: () => this.drag = null,
      onwheel: event => this.wheel(event, this.axis()),
      onkeydown: event => this.press(event, this.keys()),
      ondblclick: event => this.zoom(0.25, timeAt(this.axis(), event.offsetX)),
    }));
    const spacer = h('div', {}, canvas);
    const window = h(`div.flame-window.${name}`, {onscroll: () => this.draw()}, spacer);
    new ResizeObserver(() => this.draw()).observe(window);
    return {canvas, spacer, window};
  }

  /** @returns {Axis} */
  axis() {
    const whole = this.tracks.window.clientWidth;
    const left = Math.round(whole * (hasSeveralProcesses() ? 0.32 : 0.18));
    return {from: this.from, to: this.to, left, width: Math.max(whole - left, 1)};
  }

  /**
   * A trace has no sums for a range, so there it zooms instead.
   * @param {number} from
   * @param {number} to
   */
  select(from, to) {
    if (timeline.isOfCalls) this.view(from, to);
    else changeRange([from, to]);
  }

  /** @param {number} track */
  showTrack(track) {
    const hasRow = () => track > 0 && trackRows(0).some(row => row.track === track);
    if (!hasRow() && timeline.ofTrack[track]) changeFilters({thread: undefined, state: undefined});
    this.track = hasRow() ? track : NO_TRACK;
    change({tab: 'Timeline'});
    const top = trackRows(0).findIndex(row => row.track === this.track) * TRACK_HEIGHT;
    const {window} = this.tracks, room = window.clientHeight - RULER_HEIGHT - TRACK_HEIGHT;
    if (top < window.scrollTop || top > window.scrollTop + room) window.scrollTop = top - room / 2;
    if (!this.element.contains(document.activeElement)) this.tracks.canvas.focus();
  }

  /** @param {number} index of the stalls, which are longest first */
  showStall(index) {
    const {from, to, track} = timeline.stalls[this.stall = index];
    changeRange([from, to]);
    this.showTrack(track);
    this.view(from - (to - from), to + (to - from));
  }

  nextStall() {
    if (timeline.stalls.length) this.showStall((this.stall + 1) % timeline.stalls.length);
  }

  /**
   * In seconds. In a trace the fields zoom, so there they say what shows.
   * @param {number} end 0 or 1
   */
  fieldValue(end) {
    const shown = [this.from, this.to].map(Math.round);
    return (timeline.isOfCalls ? shown : state.range || [timeline.from, timeline.to])[end] / 1e6;
  }

  /**
   * @param {string} label
   * @param {number} end 0 or 1
   */
  rangeField(label, end) {
    return h('label', {}, `${label} `, h('input', {type: 'number', step: 'any', min: 0,
      'aria-label': label, 'data-key': label, value: this.fieldValue(end),
      onkeydown: event => {
        if (event.key !== 'Enter') return;
        const [from, to] = [...this.controls.querySelectorAll('input')]
          .map(field => Number(field.value) * 1e6).sort((a, b) => a - b);
        this.select(from, to);
      }}), ' s');
  }

  update() {
    const rows = trackRows(0), {range} = state;
    this.track = this.track || busiestTrack();
    if (this.track > 0 && !rows.some(row => row.track === this.track))
      this.track = (rows.find(row => row.track) || {track: 0}).track;
    /** @type {(text: string, onclick: () => void) => HTMLElement} */
    const button = (text, onclick) => h('button.plain', {'data-key': text, onclick}, text);
    fill(this.controls, button('Zoom in', () => this.zoom(0.5)),
      button('Zoom out', () => this.zoom(2)),
      button('Whole run', () => this.view(timeline.from, timeline.to)),
      range ? button('Zoom to range', () => this.view(range[0], range[1])) : undefined,
      timeline.stalls.length > 0 && button('Next stall', () => this.nextStall()),
      this.rangeField('From', 0), this.rangeField('To', 1),
      !timeline.isOfCalls && h('span.legend', {}, STATE_NAMES.map((name, i) =>
        h('span', {}, swatch(`rgb(${stateColours()[i].join()})`), name))));
    this.draw();
  }

  draw() {
    const {window, canvas, spacer} = this.tracks, {clientWidth, clientHeight, scrollTop} = window;
    if (!clientWidth) return;
    const rows = trackRows(0), axis = this.axis(), first = Math.floor(scrollTop / TRACK_HEIGHT);
    const height = RULER_HEIGHT + rows.length * TRACK_HEIGHT;
    spacer.style.height = window.style.maxHeight = `${height}px`;
    const context = freshContext(canvas, clientWidth, Math.min(clientHeight, height));
    paintRuler(context, axis);
    paintTracks(context, axis, rows.slice(first, first + clientHeight / TRACK_HEIGHT + 1),
      RULER_HEIGHT + first * TRACK_HEIGHT - scrollTop, rows.find(row => row.track === this.track));
    for (const {from, to} of timeline.stalls) {
      paintBand(context, axis, [from, to], 18, 10, 'hsl(4 80% 52%)');
      paintBand(context, axis, [from, to], RULER_HEIGHT, clientHeight, 'hsl(4 80% 52% / 0.14)');
    }
    this.paintRange(context, axis, clientHeight);
    this.drawChart(axis);
    if (timeline.isOfCalls) {
      this.controls.querySelectorAll('input')
        .forEach((field, end) => field.value = String(this.fieldValue(end)));
    }
    fill(this.status, h('b', {}, this.track > 0 ? trackName(this.track) : 'No samples of that'),
      h('span.shown', {}, [this.from, this.to]
        .map(time => formatMoment(time, timeline.isOfCalls ? 6 : 3)).join(' to ')),
      h('span', {}, `placed to about ${formatLength(Math.max(timeline.precision, 1))}`),
      h('span', {}, `Drag to ${timeline.isOfCalls ? 'zoom' : 'select'}. ` +
        'Shift and drag pans, Ctrl and the wheel zooms.'));
  }

  /** @param {Axis} axis */
  drawChart(axis) {
    const {window, canvas, spacer} = this.chart, {clientWidth, clientHeight, scrollTop} = window;
    this.chartRows = this.track > 0 ? layOutChart(eventsByColumn(this.track, axis)) : [];
    spacer.style.height = `${Math.max(this.chartRows.length * CHART_ROW, clientHeight)}px`;
    const context = freshContext(canvas, clientWidth, clientHeight);
    const first = Math.floor(scrollTop / CHART_ROW);
    paintChart(context, axis, this.chartRows.slice(first, first + clientHeight / CHART_ROW + 2),
      first * CHART_ROW - scrollTop);
    this.paintRange(context, axis, clientHeight);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Axis} axis
   * @param {number} height
   */
  paintRange(context, axis, height) {
    const {drag} = this;
    const range = drag && drag.hasMoved && !drag.pans ?
      [drag.time, drag.now].sort((a, b) => a - b) : state.range;
    if (range) paintBand(context, axis, range, 0, height, 'hsl(212 90% 55% / 0.18)');
  }

  /** @param {PointerEvent} event */
  begin(event) {
    if (event.button > 1) return;
    const time = timeAt(this.axis(), event.offsetX);
    this.drag = {x: event.offsetX, time, now: time, hasMoved: false,
      pans: event.shiftKey || event.button === 1};
    /** @type {Element} */ (event.target).setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  move(event) {
    const {drag} = this, time = timeAt(this.axis(), event.offsetX);
    if (!drag) {
      const lines = this.describe(event);
      return lines ? showTooltip(event.clientX, event.clientY, lines) : hideTooltip();
    }
    hideTooltip();
    drag.hasMoved = drag.hasMoved || Math.abs(event.offsetX - drag.x) >= LEAST_DRAG;
    drag.now = Math.max(this.from, Math.min(time, this.to));
    if (drag.pans) this.view(this.from + drag.time - time, this.to + drag.time - time);
    else this.draw();
  }

  /** @param {PointerEvent} event */
  end(event) {
    const {drag} = this, {row, box, stall} = this.hit(event);
    this.drag = null;
    if (!drag || drag.pans) return;
    const start = Math.max(drag.time, this.from);
    if (drag.hasMoved) this.select(Math.min(start, drag.now), Math.max(start, drag.now));
    else if (stall >= 0) this.showStall(stall);
    else if (box) change({selected: tree.fn[box.node]});
    else if (row && row.track) this.showTrack(row.track);
  }

  /** @param {MouseEvent} event */
  hit({target, offsetX, offsetY}) {
    const axis = this.axis(), x = offsetX - axis.left;
    if (target === this.chart.canvas) {
      const depth = Math.floor((offsetY + this.chart.window.scrollTop) / CHART_ROW);
      return {stall: -1,
        box: (this.chartRows[depth] || []).find(({left, right}) => x >= left && x < right)};
    }
    if (offsetY < RULER_HEIGHT) {
      return {stall: timeline.stalls.findIndex(({from, to}) =>
        offsetX >= xOf(axis, from) - LEAST_DRAG && offsetX <= xOf(axis, to) + 2 * LEAST_DRAG)};
    }
    return {stall: -1, row: trackRows(0)[
      Math.floor((offsetY - RULER_HEIGHT + this.tracks.window.scrollTop) / TRACK_HEIGHT)]};
  }

  /**
   * @param {MouseEvent} event
   * @returns {string[] | undefined} a title, then facts
   */
  describe(event) {
    const axis = this.axis(), {row, box, stall} = this.hit(event);
    const track = box ? this.track : row ? row.track : 0;
    const at = track ? eventsByColumn(track, axis)[Math.floor(event.offsetX - axis.left)] : -1;
    const when = at >= 0 ? `at ${formatMoment(timeAt(axis, event.offsetX))}: ` +
      describeActivity(timeline.context[at]) : '';
    if (stall >= 0) return ['Stall', timeline.stalls[stall].text];
    if (box) {
      const [name, image] = data.functions[tree.fn[box.node]];
      const length = (box.right - box.left) / axis.width * (axis.to - axis.from);
      return [name, image && `in ${image}`, `about ${formatLength(length)} here`, when];
    }
    if (!row) return undefined;
    const process = timeline.processes[row.process];
    if (!when) return process && [process.line, `pid ${process.pid}, ${process.status}`];
    return [trackName(track), when, `in ${data.functions[waiterAt(nodeOfEvent(at))][0]}`];
  }

  /** @param {number} step */
  stepTrack(step) {
    const tracks = trackRows(0).map(row => row.track).filter(Boolean);
    this.showTrack(tracks[tracks.indexOf(this.track) + step] || this.track);
  }

  keys() {
    return {ArrowUp: () => this.stepTrack(-1), ArrowDown: () => this.stepTrack(1),
      Enter: () => this.select(this.from, this.to), n: () => this.nextStall()};
  }
}
