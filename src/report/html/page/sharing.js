'use strict';
// Each cache line that is suspected of false sharing, byte by byte.

const FIELD_LETTERS = 24;

/** @param {LineUse} use */
function accessName(use) {
  return use.reads && use.writes ? 'reads and writes' : use.writes ? 'writes' : 'reads';
}

/** @param {LineUse} use */
function byteRange(use) {
  return use.size > 1 ? `${use.offset}–${use.offset + use.size - 1}` : String(use.offset);
}

/**
 * @param {number} thread
 * @param {LineUse[]} uses the thread's
 * @param {number} lineSize
 */
function byteCells(thread, uses, lineSize) {
  return Array.from({length: lineSize}, (_, byte) => {
    const here = uses.filter(use => byte >= use.offset && byte < use.offset + use.size);
    if (!here.length) return h('span.byte');
    const hue = accessHue({reads: here.some(use => use.reads),
      writes: here.some(use => use.writes)});
    return withTooltip(h('button.byte', {style: `background:${heatColour(1, hue)}`,
      onclick: () => change({selected: data.sites.fn[here[0].site]})}),
    [`Byte ${byte}: ${here[0].field || here[0].place}`, ...here.map(use =>
      `${numberedThread(thread)} ${accessName(use)}, ${plural(use.samples, 'sample')}`)]);
  });
}

/**
 * @param {LineUse[]} uses
 * @param {number} lineSize
 */
function byteMap(uses, lineSize) {
  const word = 8;
  const threads = [...groupBy(uses, use => use.thread)].sort((a, b) => a[0] - b[0]);
  const cells = threads.map(([thread, own]) => byteCells(thread, own, lineSize));
  const fields = [...groupBy(uses, use => use.offset).values()].map(([use]) => use)
    .filter((use, i, all) => !i || use.offset >= all[i - 1].offset + all[i - 1].size);
  /**
   * @param {number} offset
   * @param {number} size
   */
  const over = (offset, size) => ({style: `grid-column:${offset + 2}/span ${size}`});
  const grid = h('div.heat.bytes', {style: `--columns:${lineSize}`},
    Array.from({length: lineSize / word}, (_, i) =>
      h('span.tick', over(i * word, word), String(i * word))),
    threads.flatMap(([thread], y) => [h('span.label', {}, numberedThread(thread)), ...cells[y]]),
    fields.map((use, i) => h('span.tick.name', {title: use.field || use.place,
      ...over(use.offset, (i + 1 < fields.length ? fields[i + 1].offset : lineSize) - use.offset)},
    fittedName(use.field || use.place))));
  rove(grid, cells.map(row => row.filter(cell => cell.tagName === 'BUTTON')));
  return grid;
}

/** @param {LineUse[]} uses */
function usesTable(uses) {
  /** @type {SortableTable<LineUse>} */
  const table = new SortableTable('Uses of the line');
  table.show([
    {title: 'Source', isText: true, value: use => use.site, cell: use => siteLink(use.site)},
    {title: 'Thread', isText: true, value: use => use.thread,
      cell: use => numberedThread(use.thread)},
    {title: 'Bytes', isText: true, value: use => use.offset, cell: byteRange},
    {title: 'Field', isText: true, value: use => use.field || use.place,
      cell: use => h('span.name', {title: use.field || use.place},
        fittedName(use.field || use.place, FIELD_LETTERS))},
    {title: 'Access', isText: true, value: accessName, cell: accessName},
    {title: 'Samples', value: use => use.samples, cell: use => formatValue(use.samples)},
  ], uses, 'Bytes');
  return table.element;
}

/** @param {SharedLine} line */
function sharedObjects(line) {
  return [...new Set(line.uses.map(use => use.object))].join(', ');
}

/** @param {SharedLine} line */
function searchFindsLine(line) {
  return searchFinds(line.address, sharedObjects(line)) || line.uses.some(use =>
    searchFinds(use.field || use.place, numberedThread(use.thread)) || searchFindsSite(use.site));
}

/**
 * @param {MemoryData} memory
 * @returns {View}
 */
function sharingView(memory) {
  const element = h('div.scrolls');
  let limit = OBJECTS_AT_ONCE, shown = '';
  const update = () => {
    const wanted = [limit, state.generation, state.search].join();
    if (shown === wanted) return;
    shown = wanted;
    const lines = memory.sharedLines.filter(line =>
      line.uses.some(use => passesThreadFilter(use.thread)) && searchFindsLine(line));
    fill(element,
      h('div.controls', {}, h('span.dim', {}, 'Threads use different bytes of these lines ',
        'at the same time. Give each its own line.'), accessLegend()),
      lines.slice(0, limit).map(line => h('section.object', {},
        h('div.controls', {},
          h('h3.name', {title: sharedObjects(line)}, fittedName(sharedObjects(line))),
          h('span.dim', {}, `line ${line.address}, ${plural(line.samples, 'sample')}, ` +
            plural(line.interleavings, 'interleaving'))),
        byteMap(line.uses, memory.lineSize), usesTable(line.uses))),
      !lines.length && h('p.empty', {}, 'Nothing matches.'),
      lines.length > limit && h('button.more', {'data-key': 'more', onclick: () => {
        limit *= 4;
        update();
      }}, `Show more of ${lines.length} lines`));
  };
  return {element, update};
}
