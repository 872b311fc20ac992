'use strict';
// Builds elements. Strings only ever become text nodes or attribute values.

/** The same width as in style.css. */
const narrowScreen = matchMedia('(max-width: 900px)');

/**
 * @param {string} spec a tag and its classes: "div.card.wide"
 * @param {{[name: string]: string | number | boolean | undefined | ((event: any) => void)}} props
 *     attributes, and listeners as "onclick"
 * @param {...(Child | Child[])} children
 */
function h(spec, props = {}, ...children) {
  const [tag, ...classes] = spec.split('.');
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(props)) {
    if (typeof value === 'function') element.addEventListener(name.slice(2), value);
    else if (value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/**
 * Replaces an element's children. The keyboard's focus stays on the child with the same data-key.
 * If that is gone, it goes to the element's main part, or else to the chosen tab.
 * @param {HTMLElement} element
 * @param {...(Child | Child[])} children
 */
function fill(element, ...children) {
  const focused = document.activeElement, hadFocus = element.contains(focused);
  element.replaceChildren();
  for (const child of children.flat()) if (child) element.append(child);
  if (element.querySelector('.fits')) queueMicrotask(fitNewNames);
  if (!focused || !hadFocus || focused === element) return;
  const key = focused.getAttribute('data-key');
  const heir = (key && element.querySelector(`[data-key="${CSS.escape(key)}"]`)) ||
    element.querySelector('h2[tabindex], [tabindex="0"]') ||
    document.querySelector('[aria-selected=true]');
  if (heir instanceof HTMLElement) heir.focus({preventScroll: true});
}

/**
 * @param {number} share from 0 to 1
 * @param {string} [colour]
 */
function bar(share, colour) {
  const width = Math.min(Math.abs(share) || 0, 1) * 100;
  return h('span.bar', {},
    h('span', {style: `width:${width}%;${colour ? `background:${colour}` : ''}`}));
}

/**
 * A growth in percent, coloured if it is real.
 * @param {number} old
 * @param {number} now
 * @param {boolean} isReal
 */
function badge(old, now, isReal, suffix = '') {
  const kind = !isReal ? 'same' : now > old ? 'worse' : 'better';
  return h(`span.badge.${kind}`, {title: isReal ? undefined : 'Within the noise'},
    !isReal && '~ ', formatGrowth(old, now), suffix);
}

/** @param {string} colour */
function swatch(colour) {
  return h('span.swatch', {style: `background:${colour}`});
}

/**
 * A row of buttons of which one is pressed.
 * @template T
 * @param {string} label
 * @param {[T, string][]} choices
 * @param {T} chosen
 * @param {(choice: T) => void} choose
 */
function segments(label, choices, chosen, choose) {
  return h('div.segments', {role: 'group', 'aria-label': label}, choices.map(([value, text]) =>
    h('button', {'aria-pressed': value === chosen, 'data-key': `${label}:${text}`,
      onclick: () => choose(value)}, text)));
}

/**
 * Makes one stop for the Tab key of a container's cells, and moves among them with the arrows.
 * @param {HTMLElement} container
 * @param {HTMLElement[][]} rows
 */
function rove(container, rows) {
  const cells = rows.flat();
  cells.forEach((cell, i) => cell.tabIndex = i ? -1 : 0);
  container.addEventListener('keydown', event => {
    const step = {ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0]}[
      event.key];
    const from = /** @type {HTMLElement} */ (event.target);
    const row = rows.findIndex(cellsOfRow => cellsOfRow.includes(from));
    if (!step || row < 0) return;
    event.preventDefault();
    const next = rows[row + step[0]] || [];
    const to = next[Math.min(rows[row].indexOf(from) + step[1], next.length - 1)];
    if (to) to.focus();
  });
  container.addEventListener('focusin', ({target}) => {
    if (cells.some(cell => cell === target))
      for (const cell of cells) cell.tabIndex = cell === target ? 0 : -1;
  });
}

const tooltip = h('div.tooltip', {role: 'tooltip', hidden: ''});

/**
 * @param {number} x
 * @param {number} y
 * @param {string[]} lines the first is the title
 */
function showTooltip(x, y, lines) {
  const gap = 14;
  fill(tooltip, h('b', {}, fitName(lines[0], LONG_NAME)),
    lines.slice(1).map(line => line && h('div', {}, shortenNamesIn(line))));
  tooltip.hidden = false;
  tooltip.style.left = '0';
  const {width, height} = tooltip.getBoundingClientRect();
  tooltip.style.left = `${Math.max(0, Math.min(x + gap, innerWidth - width - gap))}px`;
  const top = y + gap + height > innerHeight ? y - gap - height : y + gap;
  tooltip.style.top = `${Math.max(0, top)}px`;
}

function hideTooltip() {
  tooltip.hidden = true;
}

/**
 * @param {HTMLElement} element
 * @param {string[]} lines
 */
function withTooltip(element, lines) {
  element.setAttribute('aria-label', lines.filter(Boolean).join(', '));
  element.addEventListener('mousemove', event => showTooltip(event.clientX, event.clientY, lines));
  element.addEventListener('mouseleave', hideTooltip);
  element.addEventListener('blur', hideTooltip);
  element.addEventListener('focus', () => {
    const {left, bottom} = element.getBoundingClientRect();
    showTooltip(left, bottom, lines);
  });
  return element;
}
