'use strict';
// Draws the timeline: a ruler with the stalls, a track for each thread, and one thread's stacks.

const RULER_HEIGHT = 30, TRACK_HEIGHT = 18, CHART_ROW = 17, DEEPEST_CHART = 300;
/** Of a chart that has only one stack. */
const SHARED_ROWS = 8;
const STATE_COLOURS = {
  light: [[46, 158, 91], [240, 160, 30], [198, 208, 226]],
  dark: [[70, 190, 120], [235, 165, 50], [58, 68, 90]],
};

/** @typedef {{track: number, process: number, label: string, indent: number}} TrackRow */
/** @typedef {{from: number, to: number, left: number, width: number}} Axis */

function stateColours() {
  return STATE_COLOURS[isDark() ? 'dark' : 'light'];
}

/**
 * @param {Axis} axis
 * @param {number} time
 */
function xOf(axis, time) {
  return axis.left + (time - axis.from) / (axis.to - axis.from) * axis.width;
}

/**
 * @param {Axis} axis
 * @param {number} x
 */
function timeAt(axis, x) {
  return axis.from + (x - axis.left) / axis.width * (axis.to - axis.from);
}

/**
 * Sizes and clears a canvas.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
function freshContext(canvas, width, height) {
  canvas.style.cssText = `width:${width}px;height:${height}px`;
  const pixels = [width, height].map(size => Math.round(size * devicePixelRatio));
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1])
    [canvas.width, canvas.height] = pixels;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = FLAME_FONT;
  context.textBaseline = 'middle';
  context.fillStyle = context.strokeStyle = getComputedStyle(canvas).color;
  return context;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} room in letters
 */
function paintText(context, text, x, y, room) {
  if (room >= 3) context.fillText(text.length > room ? `${text.slice(0, room - 1)}…` : text, x, y);
}

/**
 * For each state, the part of each pixel's time that the thread spent in it. Close up, events that
 * are placed well are laid end to end, as in the chart.
 * @param {number} track
 * @param {Axis} axis
 * @param {(event: number) => boolean} shows
 */
function stateLevels(track, axis, shows) {
  const {width} = axis, perPixel = (axis.to - axis.from) / width;
  const isClose = perPixel < timeline.precision / 2 && timeline.precision < timeline.periodNs / 400;
  const {amount, span, sliceOffset, sliceLength} = timeline.events;
  const levels = STATE_NAMES.map(() => new Float64Array(width + 2));
  /** @type {(steps: Float64Array, x: number, change: number) => void} */
  const step = (steps, x, change) => {
    const column = Math.floor(x);
    steps[column] += change * (1 - (x - column));
    steps[column + 1] += change * (x - column);
  };
  for (const event of timeline.ofTrack[track]) {
    const start = timeline.start[event] + (isClose ? sliceOffset[event] : 0);
    const end = start + (isClose ? sliceLength[event] : span[event]);
    if (end <= axis.from || start >= axis.to || !shows(event)) continue;
    const steps = levels[timeline.contexts.state[timeline.context[event]]];
    const density = isClose ? 1 : amount[event] / span[event];
    step(steps, Math.max((start - axis.from) / perPixel, 0), density);
    step(steps, Math.min((end - axis.from) / perPixel, width), -density);
  }
  for (const steps of levels) for (let x = 1; x < width; x++) steps[x] += steps[x - 1];
  return levels;
}

/**
 * Stacks the states in each column, running at the bottom. Single pixels are far quicker to set
 * than tens of thousands of boxes are to fill.
 * @param {ImageData} image
 * @param {number} top
 * @param {Float64Array[]} levels
 */
function paintLevels(image, top, levels) {
  const pixels = new Uint32Array(image.data.buffer), height = TRACK_HEIGHT - 3;
  const colours = new Uint32Array(
    Uint8Array.from(stateColours().flatMap(colour => [...colour, 255])).buffer);
  for (let x = 0; x < image.width; x++) {
    const whole = Math.max(levels[RUNNING][x] + levels[RUNNABLE][x] + levels[BLOCKED][x], 0.85);
    for (let inState = 0, sum = 0, y = 0; inState < levels.length; inState++) {
      sum += levels[inState][x];
      const least = inState === RUNNING && sum > 0.01 ? 1 : 0;
      for (const end = Math.max(Math.round(height * sum / whole), least); y < end; y++)
        pixels[(top + height - y) * image.width + x] = colours[inState];
    }
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Axis} axis
 */
function paintRuler(context, axis) {
  const rough = (axis.to - axis.from) / axis.width * 90;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2);
  const decimals = Math.max(0, Math.ceil(-Math.log10(step / 1e6) - 1e-9));
  context.globalAlpha = 0.65;
  for (let i = Math.ceil(axis.from / step); i * step < axis.to; i++) {
    const x = Math.round(xOf(axis, i * step));
    context.fillRect(x, 2, 1, 14);
    context.fillText(formatMoment(i * step, decimals), x + 4, 9);
  }
  if (timeline?.stalls.length) context.fillText(plural(timeline.stalls.length, 'stall'), 4, 23);
  context.globalAlpha = 1;
}

/**
 * Tints a stretch of time from `top` down.
 * @param {CanvasRenderingContext2D} context
 * @param {Axis} axis
 * @param {number[]} range
 * @param {number} top
 * @param {number} height
 * @param {string} colour
 */
function paintBand(context, axis, [from, to], top, height, colour) {
  if (to < axis.from || from > axis.to) return;
  const left = Math.max(xOf(axis, from), axis.left);
  context.fillStyle = colour;
  context.fillRect(left, top, Math.max(Math.min(xOf(axis, to), axis.left + axis.width) - left, 3),
    height);
}

const scratchCanvas = /** @type {HTMLCanvasElement} */ (h('canvas'));

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Axis} axis
 * @param {TrackRow[]} rows those in sight
 * @param {number} top of the first, below the ruler
 * @param {TrackRow | undefined} chosen
 */
function paintTracks(context, axis, rows, top, chosen) {
  if (!rows.length) return;
  const image = new ImageData(axis.width, rows.length * TRACK_HEIGHT), shows = showsEvent();
  const letterWidth = context.measureText('m').width, ink = context.fillStyle;
  context.save();
  context.beginPath();
  context.rect(0, RULER_HEIGHT, axis.left + axis.width, rows.length * TRACK_HEIGHT);
  context.clip();
  rows.forEach((row, i) => {
    const y = top + i * TRACK_HEIGHT, x = 4 + row.indent * letterWidth;
    if (row === chosen) {
      context.fillStyle = 'hsl(24 90% 55% / 0.22)';
      context.fillRect(0, y, axis.left + axis.width, TRACK_HEIGHT);
      context.fillStyle = ink;
    }
    const room = (row.track ? axis.left : axis.left + axis.width) - x - 4;
    // Threads differ in their ids, at the end; a process has its id at the start.
    const letters = Math.floor(room / letterWidth), isThread = row.label === trackName(row.track);
    paintText(context, isThread ? fitName(row.label, letters) : row.label, x, y + TRACK_HEIGHT / 2,
      letters);
    if (row.track) paintLevels(image, i * TRACK_HEIGHT, stateLevels(row.track, axis, shows));
  });
  [scratchCanvas.width, scratchCanvas.height] = [image.width, image.height];
  /** @type {CanvasRenderingContext2D} */ (scratchCanvas.getContext('2d'))
    .putImageData(image, 0, 0);
  context.imageSmoothingEnabled = false;
  context.drawImage(scratchCanvas, axis.left, top);
  context.restore();
}

/**
 * For each column, the event that the thread was in at its middle, or -1.
 * @param {number} track
 * @param {Axis} axis
 */
function eventsByColumn(track, axis) {
  const columns = new Int32Array(axis.width).fill(-1), shows = showsEvent();
  const {sliceOffset, sliceLength} = timeline.events;
  /** @param {number} time */
  const column = time => Math.max(0, Math.round(xOf(axis, time) - axis.left));
  for (const event of timeline.ofTrack[track]) {
    const start = timeline.start[event] + sliceOffset[event];
    if (shows(event)) columns.fill(event, column(start), column(start + sliceLength[event]));
  }
  return columns;
}

/** @typedef {{node: number, left: number, right: number}} ChartBox */

/**
 * A row of boxes for each depth, from the innermost function that all the stacks share.
 * @param {Int32Array} columns
 */
function layOutChart(columns) {
  /** @type {ChartBox[][]} */
  const rows = [];
  /** @type {number[]} */
  let path = [];
  columns.forEach((event, x) => {
    if (!x || event !== columns[x - 1]) {
      path = [];
      for (let node = event < 0 ? 0 : nodeOfEvent(event); node; node = tree.parent[node])
        path.push(node);
      path = path.reverse().slice(0, DEEPEST_CHART);
    }
    path.forEach((node, depth) => {
      const row = rows[depth] || (rows[depth] = []), last = row[row.length - 1];
      if (last && last.node === node && last.right === x) last.right++;
      else row.push({node, left: x, right: x + 1});
    });
  });
  const firstFork = rows.findIndex(row => row.some(({node}) => node !== row[0].node));
  return rows.slice(Math.max(firstFork < 0 ? rows.length - SHARED_ROWS : firstFork - 1, 0));
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Axis} axis
 * @param {ChartBox[][]} rows those in sight
 * @param {number} top of the first
 */
function paintChart(context, axis, rows, top) {
  const letterWidth = context.measureText('m').width, ink = context.fillStyle;
  const matches = searchMatches();
  /** @type {Map<number, string>} */
  const colours = new Map();
  rows.forEach((row, depth) => {
    for (const {node, left, right} of row) {
      const fn = tree.fn[node], y = top + depth * CHART_ROW, width = right - left;
      if (!colours.has(fn)) colours.set(fn, functionColour(fn));
      context.globalAlpha = state.search && !matches[fn] ? 0.28 : 1;
      context.fillStyle = /** @type {string} */ (colours.get(fn));
      context.fillRect(axis.left + left, y, width > 3 ? width - 1 : width, CHART_ROW - 1);
      if (width < 3 * letterWidth) continue;
      context.fillStyle = ink;
      const room = Math.floor((width - 6) / letterWidth);
      if (room >= Math.min(shortName(fn).length, FEWEST_LETTERS))
        context.fillText(fitName(shortName(fn), room), axis.left + left + 3, y + CHART_ROW / 2);
    }
  });
  context.globalAlpha = 1;
  context.fillStyle = ink;
}
