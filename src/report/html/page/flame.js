'use strict';

/** Rows that are laid out beyond those in sight, so that there is always more to scroll to. */
const ROWS_AHEAD = 60;

/** The canvas is as large as its window and stays in place; a spacer makes the scroll bar. */
class FlameView {
  constructor() {
    this.isInverted = false;
    this.builtFor = '';
    /** @type {number[]} the functions down to the zoomed box, whatever the filters leave of it */
    this.path = [];
    /** @type {(ReturnType<typeof findMatches> & {of: string, index: number}) | null} */
    this.found = null;
    this.zoomed = new Box(null, 0);
    /** @type {Box | null} */
    this.cursor = null;
    /** @type {Placed[][]} */
    this.rows = [];
    this.canvas = /** @type {HTMLCanvasElement} */ (h('canvas', {
      tabindex: 0, role: 'application',
      'aria-label': 'Flame graph. Arrows move, Enter zooms in, Escape zooms out.',
      onmousemove: event => this.hover(event), onmouseleave: hideTooltip,
      onclick: event => this.zoom(this.boxAt(event)), onkeydown: event => this.press(event),
    }));
    this.spacer = h('div', {}, this.canvas);
    this.window = h('div.flame-window', {onscroll: () => this.draw()}, this.spacer);
    this.controls = h('div.controls');
    this.status = h('div.status', {'aria-live': 'polite'});
    this.element = h('div.flame', {}, this.controls, this.window, this.status);
    new ResizeObserver(() => this.draw()).observe(this.window);
    remember('inverted', () => this.isInverted ? '1' : '', text => this.isInverted = text === '1');
    remember('zoom', () => this.path.map(functionKey).join('.'), text => {
      const path = text.split('.').map(functionOfKey);
      this.path = path.includes(0) ? path.slice(0, path.indexOf(0)) : path;
    });
  }

  update() {
    const wanted = `${state.generation} ${state.metric} ${this.isInverted}`;
    if (this.builtFor !== wanted) {
      this.builtFor = wanted;
      this.zoomed = Box.root(this.isInverted);
      this.cursor = null;
    }
    const before = this.zoomed;
    this.zoomed = before.path()[0].follow(this.path);
    const of = `${state.generation} ${state.metric} ${state.search}`;
    if (!state.search) this.found = null;
    else if (!this.found || this.found.of !== of) this.found = {...findMatches(), of, index: -1};
    fill(this.controls,
      segments('Direction', [[false, 'Top down'], [true, 'Inverted']], this.isInverted,
        isInverted => this.invert(isInverted)),
      this.path.length > 0 && h('button.plain', {onclick: () => this.retreat()}, 'Reset zoom'),
      this.path.length > 0 && !this.zoomed.size &&
        h('span.note', {}, 'No chosen sample is in the zoomed function.'),
      this.matchControls(), this.legend());
    this.draw();
    if (this.zoomed !== before) this.reveal(this.zoomed);
  }

  /** @returns {Child[]} */
  matchControls() {
    if (!this.found) return [];
    const {value, nodes, index} = this.found, {whole} = sums(state.metric);
    const {remark} = currentSearch();
    return [h('span.matched', {}, `Matches: ${formatMetric(value)} (${formatShare(value, whole)})`),
      remark && h('span.dim.remark', {}, remark),
      nodes.length > 0 && h('button.plain', {'data-key': 'next', title: 'Enter, in the search',
        onclick: () => this.stepMatch(false)}, 'Next match'),
      nodes.length > 0 && h('span.dim.places', {}, index < 0 ? '' : `${index + 1} of `,
        plural(nodes.length, 'place'))];
  }

  /**
   * Zooms to each place of a match in turn, heaviest first.
   * @param {boolean} isBackward
   */
  stepMatch(isBackward) {
    const {found} = this, {totalSize} = sums(state.metric);
    if (!found || !found.nodes.length) return;
    const count = found.nodes.length;
    if (found.index < 0) found.nodes.sort((a, b) => totalSize[b] - totalSize[a]);
    found.index = (isBackward ? Math.max(found.index, 0) + count - 1 : found.index + 1) % count;
    const path = [];
    for (let node = found.nodes[found.index]; node; node = tree.parent[node])
      path.push(tree.fn[node]);
    this.isInverted = false;
    this.zoomTo(path.reverse());
  }

  retreat() {
    if (!this.path.length) return false;
    const hadFocus = this.controls.contains(document.activeElement);
    this.zoomTo([]);
    if (hadFocus) this.canvas.focus({preventScroll: true});
    return true;
  }

  legend() {
    if (data.diff) {
      return h('span.legend', {}, [[-0.8, 'less'], [0, 'within noise'], [0.8, 'more']].map(
        ([strength, text]) => h('span', {}, swatch(changeColour(Number(strength))), String(text))));
    }
    if (sums(state.metric).isSigned) {
      return h('span.legend', {}, h('span', {}, swatch(changeColour(-1)), 'below zero'),
        h('span', {}, swatch(changeColour(1)), 'above zero'));
    }
    return h('span.legend', {}, [...imageHues.keys()].slice(0, 5).map(image =>
      h('span', {}, swatch(imageColour(image)), image)));
  }

  /** @param {boolean} isInverted */
  invert(isInverted) {
    this.isInverted = isInverted;
    this.path = [];
    change({});
  }

  draw() {
    const {clientWidth: width, clientHeight: height, scrollTop} = this.window;
    if (!width || !this.builtFor) return;
    const deepest = Math.max((scrollTop + height) / ROW_HEIGHT, (this.cursor || this.zoomed).depth);
    this.rows = layOut(this.zoomed, width, 2 * deepest + ROWS_AHEAD);
    this.spacer.style.height = `${Math.max(this.rows.length * ROW_HEIGHT, height)}px`;
    this.canvas.style.cssText = `width:${width}px;height:${height}px`;
    const pixels = [width, height].map(size => Math.round(size * devicePixelRatio));
    if (this.canvas.width !== pixels[0] || this.canvas.height !== pixels[1])
      [this.canvas.width, this.canvas.height] = pixels;
    paintFlame(this.canvas, this.rows, this.window.scrollTop, this.zoomed, this.cursor);
    if (this.found)
      paintHiddenMatches(this.canvas, this.rows, scrollTop, this.zoomed, this.found.leadsTo);
    const [name, ...facts] = describeBox(this.cursor || this.zoomed);
    fill(this.status, h('b.name', {}, fittedName(name)),
      facts.map(fact => fact && h('span', {}, fact)));
  }

  /** @param {MouseEvent} event */
  boxAt(event) {
    const row = this.rows[Math.floor((event.offsetY + this.window.scrollTop) / ROW_HEIGHT)] || [];
    const placed = row.find(({x, width}) => event.offsetX >= x && event.offsetX < x + width);
    return placed && placed.box;
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const box = this.boxAt(event);
    this.canvas.style.cursor = box ? 'pointer' : '';
    if (box) showTooltip(event.clientX, event.clientY, describeBox(box));
    else hideTooltip();
  }

  /** @param {Box | undefined} box */
  zoom(box) {
    if (box) this.zoomTo(box.path().slice(1).map(step => step.fn));
  }

  /** @param {number[]} path */
  zoomTo(path) {
    this.path = path;
    this.cursor = null;
    change({selected: path[path.length - 1] || state.selected});
  }

  /** @param {Box} box */
  reveal(box) {
    const top = box.depth * ROW_HEIGHT, {scrollTop, clientHeight} = this.window;
    if (top < scrollTop || top + 3 * ROW_HEIGHT > scrollTop + clientHeight)
      this.window.scrollTop = top - clientHeight / 3;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const from = this.cursor || this.zoomed;
    const row = (this.rows[from.depth] || []).map(placed => placed.box);
    const below = (this.rows[from.depth + 1] || []).find(placed => placed.box.parent === from);
    /** @type {{[key: string]: Box | null | undefined}} */
    const moves = {ArrowUp: from.parent, ArrowDown: below && below.box,
      ArrowLeft: row[row.indexOf(from) - 1], ArrowRight: row[row.indexOf(from) + 1]};
    if (event.key === 'Enter' || event.key === ' ') {
      this.zoom(from);
    } else if (event.key in moves) {
      this.cursor = moves[event.key] || from;
      this.reveal(this.cursor);
      this.draw();
    } else {
      return;
    }
    event.preventDefault();
  }
}
