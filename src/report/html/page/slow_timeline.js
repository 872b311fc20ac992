'use strict';
// The Timeline of a profile of calls: its slowest calls by thread, each below those around it.

const NARROWEST_CALL = 4, NARROWEST_CALL_VIEW = 2;

/**
 * Each thread's first row has its label.
 * @param {SlowCall[]} calls
 */
function slowCallRows(calls) {
  /** @type {{label: string, calls: SlowCall[]}[]} */
  const rows = [];
  /** @type {SlowCall[]} */
  let around = [];
  let top = 0;
  [...calls].sort((a, b) => a.tid - b.tid || a.start - b.start || b.length - a.length)
    .forEach((call, i, sorted) => {
      if (!i || call.tid !== sorted[i - 1].tid) [top, around] = [rows.length, []];
      while (around.length && around[0].start + around[0].length <= call.start) around.shift();
      const row = top + around.length;
      rows[row] = rows[row] || {label: around.length ? '' : callThread(call), calls: []};
      rows[row].calls.push(call);
      around.unshift(call);
    });
  return rows;
}

class SlowTimelineView extends TimeWindow {
  /** @param {number} duration in ns */
  constructor(duration) {
    super(0, Math.ceil(allSlowCalls.reduce((end, {start, length}) => Math.max(end, start + length),
      Math.max(duration, 1)) / 1000), NARROWEST_CALL_VIEW);
    this.showsAll = false;
    this.rows = slowCallRows([]);
    /** @type {{x: number, time: number, hasMoved: boolean} | null} */
    this.drag = null;
    this.canvas = /** @type {HTMLCanvasElement} */ (h('canvas.calls', {
      tabindex: 0, role: 'application', 'aria-label': 'Slowest calls. Left and right pan, plus ' +
        'and minus zoom, down and up step through the calls, Enter shows their latency.',
      onmouseleave: hideTooltip, onpointercancel: () => this.drag = null,
      onpointerdown: event => this.begin(event), onpointermove: event => this.move(event),
      onpointerup: event => this.end(event), onwheel: event => this.wheel(event, this.axis()),
      ondblclick: event => this.zoom(0.25, timeAt(this.axis(), event.offsetX)),
      onkeydown: event => this.press(event, {ArrowDown: () => this.step(1), n: () => this.step(1),
        ArrowUp: () => this.step(-1), Enter: () => change({tab: 'Latency'})}),
    }));
    this.spacer = h('div', {}, this.canvas);
    this.window = h('div.flame-window', {onscroll: () => this.draw()}, this.spacer);
    new ResizeObserver(() => this.draw()).observe(this.window);
    this.controls = h('div.controls');
    this.caption = h('div.call', {'aria-live': 'polite'});
    this.element = h('div.timeline', {}, this.controls, this.window, this.caption);
    remember('calls', () => this.showsAll ? 'all' : '', text => this.showsAll = text === 'all');
  }

  retreat() {
    const wasZoomed = this.isZoomed();
    this.view(this.whole.from, this.whole.to);
    return wasZoomed;
  }

  /** @returns {Axis} */
  axis() {
    const whole = this.window.clientWidth, left = Math.round(Math.max(whole * 0.18, 96));
    return {from: this.from, to: this.to, left, width: Math.max(whole - left - NARROWEST_CALL, 1)};
  }

  /**
   * Chooses a call and brings it into sight.
   * @param {SlowCall} call
   */
  show(call) {
    change({tab: 'Timeline', selected: call.stack[0], call});
    const from = call.start / 1000, length = call.length / 1000, {window} = this;
    if (from < this.from || from + length > this.to) this.view(from - length, from + 2 * length);
    const top = this.rows.findIndex(row => row.calls.includes(call)) * TRACK_HEIGHT;
    const room = window.clientHeight - RULER_HEIGHT - TRACK_HEIGHT;
    if (top < window.scrollTop || top > window.scrollTop + room) window.scrollTop = top - room / 2;
    if (!this.element.contains(document.activeElement)) this.canvas.focus();
  }

  /** @param {number} step towards the selected function's shorter calls */
  step(step) {
    const calls = slowCallsOf(state.selected), at = calls.findIndex(call => call === state.call);
    if (calls.length) this.show(calls[at < 0 ? 0 : (at + step + calls.length) % calls.length]);
  }

  update() {
    const call = chosenCall(), matches = searchMatches();
    const all = () => [...slowCallsByFunction(0)]
      .flatMap(([fn, calls]) => !state.search || matches[fn] || fn === state.selected ? calls : []);
    this.rows = slowCallRows(this.showsAll ? all() : slowCallsOf(state.selected));
    /** @type {(text: string, onclick: () => void) => HTMLElement} */
    const button = (text, onclick) => h('button.plain', {'data-key': text, onclick}, text);
    fill(this.controls,
      segments('Calls', [[false, 'Selected function'], [true, 'All functions']], this.showsAll,
        showsAll => {
          this.showsAll = showsAll;
          change({});
        }),
      button('Zoom in', () => this.zoom(0.5)), button('Zoom out', () => this.zoom(2)),
      button('Whole run', () => this.retreat()), button('Next call', () => this.step(1)),
      call && button('Zoom to call', () =>
        this.view((call.start - call.length) / 1000, (call.start + 2 * call.length) / 1000)));
    fill(this.caption, call ? [
      h('div.trail', {}, functionLink(call.stack[0], 'call', NAME_AMONG_OTHERS),
        h('b', {}, callLength(call)), `at ${callStart(call)} in ${callThread(call)}`,
        h('button.more', {onclick: () => change({tab: 'Latency'})}, 'Show its latency')),
      callerTrail(call),
    ] : h('span.dim', {}, this.rows.length ? 'Only each function’s slowest calls are drawn. ' +
      'Click one. Dragging pans, Ctrl and the wheel zooms.' : 'None of its calls was kept.'));
    this.draw();
  }

  /**
   * Its left edge and width, within the axis.
   * @param {Axis} axis
   * @param {SlowCall} call
   */
  place(axis, {start, length}) {
    const left = Math.max(xOf(axis, start / 1000), axis.left);
    const right = Math.min(xOf(axis, (start + length) / 1000), axis.left + axis.width);
    return [left, right < left ? 0 : Math.max(right - left, NARROWEST_CALL)];
  }

  draw() {
    const {clientWidth, clientHeight, scrollTop} = this.window, axis = this.axis();
    if (!clientWidth) return;
    this.spacer.style.height =
      `${Math.max(RULER_HEIGHT + this.rows.length * TRACK_HEIGHT, clientHeight)}px`;
    const context = freshContext(this.canvas, clientWidth, clientHeight), ink = context.fillStyle;
    const letterWidth = context.measureText('m').width, first = Math.ceil(scrollTop / TRACK_HEIGHT);
    paintRuler(context, axis);
    this.rows.slice(first, first + clientHeight / TRACK_HEIGHT).forEach(({label, calls}, i) => {
      const y = RULER_HEIGHT + (first + i) * TRACK_HEIGHT - scrollTop;
      const middle = y + TRACK_HEIGHT / 2;
      context.fillStyle = 'hsl(220 10% 55% / 0.3)';
      if (label) context.fillRect(0, y - 1, clientWidth, 1);
      context.fillStyle = ink;
      context.fillText(fitName(label, Math.floor((axis.left - 8) / letterWidth)), 4, middle);
      // The selected function's come once more, on top of their neighbours.
      for (const call of [...calls, ...calls.filter(({stack}) => stack[0] === state.selected)]) {
        const [left, width] = this.place(axis, call), [fn] = call.stack;
        if (!width) continue;
        context.fillStyle = fn === state.selected ? `hsl(4 80% ${isDark() ? 42 : 68}%)` :
          functionColour(fn);
        context.fillRect(left, y + 1, width - 1, TRACK_HEIGHT - 3);
        context.fillStyle = ink;
        if (call === state.call && fn === state.selected)
          context.strokeRect(left - 0.5, y + 0.5, width, TRACK_HEIGHT - 2);
        const room = Math.floor((width - 6) / letterWidth);
        if (room >= FEWEST_LETTERS)
          context.fillText(fitName(shortName(fn), room), left + 3, middle);
      }
    });
  }

  /**
   * Where several share a pixel, the longest.
   * @param {MouseEvent} event
   */
  callAt({offsetX, offsetY}) {
    const row = offsetY >= RULER_HEIGHT &&
      this.rows[Math.floor((offsetY - RULER_HEIGHT + this.window.scrollTop) / TRACK_HEIGHT)];
    const axis = this.axis();
    return (row ? row.calls : []).filter(call => {
      const [left, width] = this.place(axis, call);
      return width > 0 && offsetX >= left - LEAST_DRAG && offsetX <= left + width + LEAST_DRAG;
    }).sort((a, b) => b.length - a.length).shift();
  }

  /** @param {PointerEvent} event */
  begin(event) {
    if (event.button > 1) return;
    this.drag = {x: event.offsetX, time: timeAt(this.axis(), event.offsetX), hasMoved: false};
    this.canvas.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  move(event) {
    const {drag} = this, call = !drag && this.callAt(event);
    if (call) {
      showTooltip(event.clientX, event.clientY, [data.functions[call.stack[0]][0],
        `${callLength(call)} at ${callStart(call)}`, callThread(call)]);
    } else {
      hideTooltip();
    }
    if (!drag) return;
    drag.hasMoved = drag.hasMoved || Math.abs(event.offsetX - drag.x) >= LEAST_DRAG;
    if (drag.hasMoved)
      this.pan((drag.time - timeAt(this.axis(), event.offsetX)) / (this.to - this.from));
  }

  /** @param {PointerEvent} event */
  end(event) {
    const call = this.drag && !this.drag.hasMoved && this.callAt(event);
    this.drag = null;
    if (call) change({selected: call.stack[0], call});
  }
}
