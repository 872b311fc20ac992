'use strict';

/**
 * @template R
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: R) => number | string} value sorts the rows: numbers falling, text rising
 * @property {(row: R) => Child | Child[]} cell
 * @property {boolean} [isText]
 * @property {boolean} [isMinor] a phone does without it
 * @property {string} [hint]
 * @property {(row: R) => string} [background]
 */

const ROWS_AT_ONCE = 100;
/** The letters of a name that shares its line with other names. */
const NAME_AMONG_OTHERS = 48;

/**
 * A table that sorts by any column, and shows its first rows.
 * @template R
 */
class SortableTable {
  /** @param {string} label */
  constructor(label) {
    this.element = h('div.table');
    this.label = label;
    this.sortTitle = '';
    this.isReversed = false;
    this.limit = ROWS_AT_ONCE;
  }

  /** Keeps its order in the page's address. */
  remembered() {
    remember(`sort-${this.label.split(' ')[0].toLowerCase()}`,
      () => (this.isReversed ? '-' : '') + this.sortTitle, text => {
        this.isReversed = text.startsWith('-');
        this.sortTitle = text.replace(/^-/, '');
      });
    return this;
  }

  /**
   * @param {Column<R>[]} columns
   * @param {R[]} rows
   * @param {string} usualOrder a column's title
   * @param {(row: R) => boolean} isSelected
   */
  show(columns, rows, usualOrder, isSelected = () => false) {
    const again = () => this.show(columns, rows, usualOrder, isSelected);
    const key = columns.find(column => column.title === this.sortTitle) ||
      columns.find(column => column.title === usualOrder) || columns[0];
    const sign = Boolean(key.isText) !== this.isReversed ? 1 : -1;
    const sorted = rows.map(row => ({row, value: key.value(row)}))
      .sort((a, b) => a.value < b.value ? -sign : a.value > b.value ? sign : 0);
    /** @param {Column<R>} column */
    const classes = column => (column.isText ? '.text' : '') + (column.isMinor ? '.minor' : '');
    const head = columns.map(column => h(`th${classes(column)}`,
      {scope: 'col', 'aria-sort': column !== key ? 'none' : sign > 0 ? 'ascending' : 'descending'},
      h('button', {title: column.hint, 'data-key': `sort:${column.title}`, onclick: () => {
        this.isReversed = column === key && !this.isReversed;
        this.sortTitle = column.title;
        again();
        saveAddress();
      }}, column.title)));
    const body = sorted.slice(0, this.limit).map(({row}) =>
      h(isSelected(row) ? 'tr.selected' : 'tr', {}, columns.map(column =>
        h(`td${classes(column)}`,
          {style: column.background && `background:${column.background(row)}`},
          column.cell(row)))));
    const table = h('table', {'aria-label': this.label},
      h('thead', {}, h('tr', {}, head)), h('tbody', {}, body));
    rove(table, body.map(row => [...row.querySelectorAll('button')]).filter(row => row.length));
    fill(this.element, table, !rows.length && h('p.empty', {}, 'Nothing matches.'),
      rows.length > this.limit && h('button.more', {'data-key': 'more', onclick: () => {
        this.limit *= 4;
        again();
      }}, `Show more of ${formatValue(rows.length)}`));
  }
}

/**
 * A function's name, which selects it.
 * @param {number} fn
 */
function functionLink(fn, place = '', most = LONG_NAME) {
  const [name, image] = data.functions[fn];
  return h('button.name', {title: image ? `${name} (in ${image})` : name,
    'aria-label': shortName(fn), 'data-key': `${place}:${fn}`,
    onclick: () => change({selected: fn})},
  swatch(imageColour(image)), fittedName(shortName(fn), most));
}

/**
 * "file.c:12", or nothing.
 * @param {number} site
 */
function sitePlace(site) {
  const {file, line} = data.sites;
  return data.files && line[site] ? `${baseName(data.files[file[site]].path)}:${line[site]}` : '';
}

/**
 * "function file.c:12", which selects the function.
 * @param {number} site
 */
function siteLink(site, most = LONG_NAME) {
  return h('span.site', {}, functionLink(data.sites.fn[site], `site${site}`, most),
    h('span.dim', {}, sitePlace(site)));
}
