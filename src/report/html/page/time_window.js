'use strict';

/** The part of the run that a view shows, in microseconds, with zooming and panning. */
class TimeWindow {
  /**
   * @param {number} from of the whole run
   * @param {number} to
   * @param {number} narrowest
   */
  constructor(from, to, narrowest) {
    this.whole = {from, to};
    this.narrowest = narrowest;
    this.from = from;
    this.to = to;
    remember('window',
      () => this.isZoomed() ? `${Math.round(this.from)}-${Math.round(this.to)}` : '',
      text => this.view(...parseSpan(text) || [from, to]), true);
  }

  draw() {}

  isZoomed() {
    return this.to - this.from < this.whole.to - this.whole.from;
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  view(from, to) {
    const {whole} = this;
    const length = Math.min(Math.max(to - from, this.narrowest), whole.to - whole.from);
    this.from = Math.max(whole.from, Math.min((from + to - length) / 2, whole.to - length));
    this.to = this.from + length;
    this.draw();
    saveAddress();
  }

  /** @param {number} factor */
  zoom(factor, around = (this.from + this.to) / 2) {
    this.view(around - (around - this.from) * factor, around + (this.to - around) * factor);
  }

  /** @param {number} part of what shows */
  pan(part) {
    const shift = part * (this.to - this.from);
    this.view(this.from + shift, this.to + shift);
  }

  /**
   * @param {WheelEvent} event
   * @param {Axis} axis
   */
  wheel(event, axis) {
    const across = event.shiftKey ? event.deltaY || event.deltaX : event.deltaX;
    if (event.ctrlKey || event.metaKey)
      this.zoom(2 ** Math.max(-1, Math.min(event.deltaY / 150, 1)), timeAt(axis, event.offsetX));
    else if (event.shiftKey || Math.abs(across) > Math.abs(event.deltaY))
      this.pan(across / axis.width);
    else return;
    event.preventDefault();
  }

  /**
   * @param {KeyboardEvent} event
   * @param {{[key: string]: (() => void) | undefined}} others the view's own keys
   */
  press(event, others) {
    const step = 0.1;
    const action = others[event.key] || {
      ArrowLeft: () => this.pan(-step), ArrowRight: () => this.pan(step),
      '+': () => this.zoom(0.5), '=': () => this.zoom(0.5), '-': () => this.zoom(2),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }
}
