'use strict';

const ROW_HEIGHT = 21;
const FLAME_FONT = '12px ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace';

/**
 * From -1 (gone) to 1 (doubled); 0 within what counting samples explains.
 * @param {Box} box
 */
function changeStrength(box) {
  const old = box.valueIn(0), now = box.valueIn(1);
  const [oldSize, newSize] = /** @type {DiffData} */ (data.diff).sampleSizes;
  if (!isBeyondCounting(old, now, oldSize, newSize)) return 0;
  return old ? Math.max(-1, Math.min(1, (now - old) / Math.min(old, now))) : 1;
}

/** @param {Box} box */
function boxColour(box) {
  if (data.diff) return changeColour(changeStrength(box));
  return sums(state.metric).isSigned ? changeColour(box.value / box.size) : functionColour(box.fn);
}

/** @param {Box} box */
function boxName(box) {
  return box.parent ? data.functions[box.fn][0] : 'all';
}

/**
 * @param {Box} box
 * @returns {string[]} a title, then facts
 */
function describeBox(box) {
  const {whole, nodeSelf} = sums(state.metric);
  const image = data.functions[box.fn][1];
  const lines = [boxName(box), image && `in ${image}`];
  if (data.diff) {
    const old = box.valueIn(0), now = box.valueIn(1);
    return [...lines, `${formatMetric(old)} → ${formatMetric(now)} (${formatGrowth(old, now)})`];
  }
  lines.push(`${formatOf(box.value, box.fn, 'total')} (${formatShare(box.value, whole)})`);
  if (!box.leaves && nodeSelf[box.cursors[0]])
    lines.push(`own ${formatOf(nodeSelf[box.cursors[0]], box.fn, 'self')}`);
  const counts = data.countMetrics ? data.countMetrics[state.metric] : -1;
  if (counts >= 0 && counts !== state.metric) lines.push(plural(box.valueIn(counts), 'sample'));
  if (callsMetric >= 0 && !box.leaves && box.parent)
    lines.push(plural(sums(callsMetric).nodeSelf[box.cursors[0]], 'call') +
      (data.recursionApart ? '' : ', with any of itself'));
  return lines;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Placed} placed
 * @param {number} y
 * @param {number} letterWidth
 */
function paintLabel(context, {box, x, width}, y, letterWidth) {
  const padding = 4;
  const room = Math.floor((width - 2 * padding) / letterWidth);
  if (room < 3) return;
  const name = box.parent ? shortName(box.fn) : boxName(box);
  if (room < Math.min(name.length, FEWEST_LETTERS)) return;
  const baseline = y + ROW_HEIGHT / 2 + 0.5;
  const label = fitName(name, room);
  context.fillText(label, x + padding, baseline, width - 2 * padding);
  const note = data.diff ? formatGrowth(box.valueIn(0), box.valueIn(1)) :
    formatOf(box.value, box.fn, 'total');
  if (label.length + note.length + 3 > room) return;
  context.globalAlpha *= 0.68;
  context.fillText(note, x + width - padding - note.length * letterWidth, baseline);
}

/**
 * Marks, below each box, where matches lie that are too narrow to be drawn.
 * @param {HTMLCanvasElement} canvas
 * @param {Placed[][]} rows
 * @param {number} scroll
 * @param {Box} zoomed
 * @param {Uint8Array} leadsTo for each node, whether it is a match or calls one
 */
function paintHiddenMatches(canvas, rows, scroll, zoomed, leadsTo) {
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  const markWidth = 3, scale = canvas.clientWidth / zoomed.size, matches = searchMatches();
  context.globalAlpha = 1;
  context.fillStyle = getComputedStyle(canvas).getPropertyValue('--accent');
  const first = Math.max(zoomed.depth, Math.floor(scroll / ROW_HEIGHT) - 1);
  for (const {box, x} of rows.slice(first, first + canvas.clientHeight / ROW_HEIGHT + 2).flat()) {
    let left = x;
    for (const child of box.children()) {
      const isMatch = child.leaves ? matches[child.fn] : leadsTo[child.cursors[0]];
      if (isMatch && child.size * scale < markWidth) {
        context.fillRect(Math.min(left, canvas.clientWidth - markWidth),
          child.depth * ROW_HEIGHT - scroll, markWidth, ROW_HEIGHT - 1);
      }
      left += child.size * scale;
    }
  }
}

/**
 * Paints the rows that show at `scroll` pixels from the top.
 * @param {HTMLCanvasElement} canvas
 * @param {Placed[][]} rows
 * @param {number} scroll
 * @param {Box} zoomed
 * @param {Box | null} cursor
 */
function paintFlame(canvas, rows, scroll, zoomed, cursor) {
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  const ink = getComputedStyle(canvas).color, matches = searchMatches();
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, canvas.width, canvas.height);
  context.font = FLAME_FONT;
  context.textBaseline = 'middle';
  context.strokeStyle = ink;
  const letterWidth = context.measureText('m').width;
  const first = Math.floor(scroll / ROW_HEIGHT);
  const last = Math.min(rows.length, Math.ceil((scroll + canvas.clientHeight) / ROW_HEIGHT));
  for (let depth = first; depth < last; depth++) {
    const y = depth * ROW_HEIGHT - scroll;
    for (const placed of rows[depth]) {
      const {box, x, width} = placed;
      const isFaded = state.search ? !matches[box.fn] : depth < zoomed.depth;
      const painted = width > 3 ? width - 1 : width * 0.75;
      context.globalAlpha = isFaded ? 0.28 : 1;
      context.fillStyle = boxColour(box);
      context.fillRect(x, y, painted, ROW_HEIGHT - 1);
      context.globalAlpha = isFaded ? 0.6 : 1;
      context.fillStyle = ink;
      const isOutlined = state.search ? matches[box.fn] : box.fn && box.fn === state.selected;
      if (box === cursor || (isOutlined && width > 4)) {
        context.lineWidth = box === cursor ? 2 : 1;
        context.strokeRect(x + 0.5, y + 0.5, painted - 1, ROW_HEIGHT - 2);
      }
      paintLabel(context, placed, y, letterWidth);
    }
  }
}
