'use strict';
// The heap over time: a band for each main owner, under the line of resident memory.

/** @typedef {{name: string, owner: number, colour: string, levels: Float64Array}} HeapBand */

const CHART_UNITS = 1000;
/** A band has its name in it from this part of the chart's height. */
const LEAST_CAPTION_SHARE = 0.07;

/**
 * @param {string} tag
 * @param {{[name: string]: string | number}} attributes
 * @param {SVGElement[]} children
 */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * A drawing that stretches to the size of its element.
 * @param {SVGElement[]} shapes
 */
function drawing(shapes) {
  return svg('svg', {viewBox: `0 0 ${CHART_UNITS} ${CHART_UNITS}`, preserveAspectRatio: 'none',
    'aria-hidden': 'true'}, ...shapes);
}

function heapSpan() {
  return Math.max(heap.steps.end[heap.steps.end.length - 1] - heap.from, 1);
}

/**
 * From 0 to 1.
 * @param {number} time
 */
function heapAcross(time) {
  return (time - heap.from) / heapSpan();
}

/**
 * Each step is drawn at the level that it ended with.
 * @param {ArrayLike<number>} levels
 * @param {number} top the level of the upper edge
 */
function stairs(levels, top) {
  let left = '0';
  return Array.from(levels, (level, step) => {
    const from = left, y = Math.round(CHART_UNITS * (1 - level / top));
    left = (CHART_UNITS * heapAcross(heap.steps.end[step])).toFixed(1);
    return `${from},${y} ${left},${y}`;
  }).join(' ');
}

/**
 * @param {ArrayLike<number>} levels
 * @param {number} top
 * @param {string} colour
 */
function area(levels, top, colour) {
  return svg('polygon', {style: `fill:${colour}`,
    points: `0,${CHART_UNITS} ${stairs(levels, top)} ${CHART_UNITS},${CHART_UNITS}`});
}

/**
 * A step of 1, 2 or 5 times a power of ten, of which at most `count` fit in `size`.
 * @param {number} size
 * @param {number} count
 */
function roundStep(size, count) {
  const power = 10 ** Math.floor(Math.log10(size / count));
  return power * ([1, 2, 5].find(factor => factor * power * count >= size) || 10);
}

/** @param {number} top */
function byteLevels(top) {
  const unit = 1024 ** Math.floor(Math.log2(top) / 10);
  const step = Math.max(unit * roundStep(top / unit, 4), 1);
  return Array.from({length: Math.floor(top / step) + 1}, (_, i) =>
    h('span.level', {style: `bottom:${100 * i * step / top}%`},
      h('span', {}, formatValue(i * step, 'bytes'))));
}

/** @param {number} time */
function formatHeapTime(time) {
  return time < 120e9 ? `${Number((time / 1e9).toFixed(3))} s` : formatDuration(time);
}

function timeTicks() {
  const span = heapSpan(), unit = span < 240e9 ? 1e9 : span < 4 * 3600e9 ? 60e9 : 3600e9;
  const step = Math.max(unit * roundStep(span / unit, narrowScreen.matches ? 5 : 8), 1e6);
  const first = Math.ceil(heap.from / step) * step;
  return Array.from({length: 9}, (_, i) => first + i * step).filter(time => heapAcross(time) < 0.9)
    .map(time =>
      h('span.decade', {style: `left:${100 * heapAcross(time)}%`}, formatHeapTime(time)));
}

/** Where it was not read, it is as at the step before. */
function residentLevels() {
  let known = 0;
  return heap.steps.resident.map(level => known = level || known);
}

function peakMarker() {
  const peak = heapAcross(heap.peakTime);
  return peak > 0 && peak <= 1 && h(peak > 0.8 ? 'span.marker.flipped' : 'span.marker',
    {style: `left:${100 * peak}%;height:calc(100% + 15px)`}, h('span', {}, 'peak'));
}

class HeapChart {
  /**
   * @param {HeapBand[]} bands from the bottom up
   * @param {boolean} isWhole they are all of the heap, so its peak belongs with them
   * @param {boolean} withResident
   */
  constructor(bands, isWhole, withResident) {
    this.bands = bands;
    this.resident = residentLevels();
    this.step = heap.steps.end.length - 1;
    let below = new Float64Array(heap.steps.end.length);
    this.tops = bands.map(({levels}) => below = below.map((level, step) => level + levels[step]));
    this.totals = below;
    // What came and went within a step is a pale rim.
    const rim = below.map((level, step) => Math.max(level, isWhole ? heap.steps.highest[step] : 0));
    this.top = 1.04 * Math.max(1, ...rim, ...withResident ? this.resident : []);
    const shapes = [area(rim, this.top, 'var(--line)'),
      ...bands.map((band, i) => area(this.tops[i], this.top, band.colour)).reverse()];
    if (withResident)
      shapes.push(svg('polyline', {class: 'resident', points: stairs(this.resident, this.top)}));
    this.cursor = h('span.cursor', {hidden: ''});
    this.plot = h('div.plot', {tabindex: 0, role: 'img', 'data-key': 'heap-chart',
      'aria-label': 'The heap over time. The left and right arrows read it step by step.',
      onpointermove: event => this.tell(this.stepAt(event.clientX), event.clientY),
      onpointerleave: () => this.hide(), onblur: () => this.hide(),
      onclick: event => this.select(event), onkeydown: event => this.move(event)},
    byteLevels(this.top), drawing(shapes), timeTicks(), isWhole && peakMarker(),
    bands.map((band, i) => this.caption(band, this.tops[i])), this.cursor);
    this.element = h('div.heap-chart', {}, this.plot);
  }

  /**
   * A band's name, in the widest gap between its edges that is long enough; or nothing.
   * @param {HeapBand} band
   * @param {Float64Array} tops
   */
  caption({name, owner, levels}, tops) {
    const across = heap.steps.end.map(heapAcross), width = narrowScreen.matches ? 0.45 : 0.3;
    let best = {left: 0, middle: 0, room: LEAST_CAPTION_SHARE * this.top};
    for (let left = 1 - width; left >= 0; left -= 0.05) {
      const steps = [...across.keys()]
        .filter(step => across[step] > left && (!step || across[step - 1] < left + width));
      const upper = Math.min(...steps.map(step => tops[step]));
      const lower = Math.max(...steps.map(step => tops[step] - levels[step]));
      if (steps.length && upper - lower > 1.2 * best.room)
        best = {left, middle: (upper + lower) / 2, room: upper - lower};
    }
    return best.middle > 0 && h('span.caption', {style: `left:${100 * best.left}%;` +
      `width:${100 * width}%;bottom:${100 * best.middle / this.top}%`},
    narrowScreen.matches && sitePlace(heap.sites[owner]) || name);
  }

  /**
   * The step at a place on the screen.
   * @param {number} x
   */
  stepAt(x) {
    const {left, width} = this.plot.getBoundingClientRect(), {end} = heap.steps;
    const step = end.findIndex(time => heapAcross(time) > (x - left) / width);
    return step < 0 ? end.length - 1 : step;
  }

  /**
   * @param {number} step
   * @param {number} y
   */
  tell(step, y) {
    const {left, width} = this.plot.getBoundingClientRect(), time = heap.steps.end[step];
    /** @type {(name: string, bytes: number) => string} */
    const line = (name, bytes) => bytes >= 1 ? `${name}: ${formatValue(bytes, 'bytes')}` : '';
    this.step = step;
    this.cursor.hidden = false;
    this.cursor.style.left = `${100 * heapAcross(time)}%`;
    showTooltip(left + width * heapAcross(time), y, [
      `${formatValue(this.totals[step], 'bytes')} at ${formatHeapTime(time)}`,
      ...this.bands.map(({name, levels}) => line(name, levels[step])).reverse(),
      line('Resident', this.resident[step])]);
  }

  hide() {
    this.cursor.hidden = true;
    hideTooltip();
  }

  /** @param {KeyboardEvent} event */
  move(event) {
    const last = heap.steps.end.length - 1, stride = Math.ceil(last / 50);
    const step = {ArrowLeft: this.step - stride, ArrowRight: this.step + stride, Home: 0,
      End: last}[event.key];
    if (step === undefined) return;
    event.preventDefault();
    this.tell(Math.min(Math.max(step, 0), last), this.plot.getBoundingClientRect().top);
  }

  /** @param {MouseEvent} event */
  select(event) {
    const {bottom, height} = this.plot.getBoundingClientRect(), step = this.stepAt(event.clientX);
    const level = this.top * (bottom - event.clientY) / height;
    const band = this.bands[this.tops.findIndex(levels => levels[step] >= level)];
    if (band && band.owner) change({selected: ownerFunction(band.owner)});
  }
}
