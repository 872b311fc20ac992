'use strict';
// dprof's view: each object with its share, its heat map, and its heaviest fields and lines.

const OBJECTS_AT_ONCE = 12;
const PARTS_SHOWN = 4;

/**
 * One sample with an address. `at` is its bucket, in bytes from its object's `origin`.
 * @typedef {MemoryCounts & {sample: number, at: number, thread: number, field: string,
 *     site: number}} Access
 */
/**
 * It reaches from its start, where that is known, to the end of its last sampled bucket.
 * @typedef {{name: string, origin: bigint, start: bigint, size: number, accesses: Access[]}}
 *     MemoryObject
 */

/**
 * @param {MemoryData} memory
 * @returns {MemoryObject[]}
 */
function memoryObjects({accesses, names, bucketSize}) {
  const [samples, reads, writes] = ['samples', 'reads', 'writes']
    .map(name => data.samples.values[metricNamed(name)]);
  const addresses = accesses.address.map(BigInt), bucket = BigInt(Math.max(bucketSize, 1));
  return [...groupBy([...addresses.keys()], i => accesses.object[i])].map(([object, members]) => {
    members.sort((a, b) => Number(addresses[a] - addresses[b]));
    const [first] = members, start = BigInt(accesses.objectStart[first]);
    const origin = start && start < addresses[first] ? start - start % bucket : addresses[first];
    return {name: names[object], origin, start,
      size: Number(addresses[members[members.length - 1]] - origin + bucket),
      accesses: members.map(i => {
        const sample = accesses.sample[i];
        return {sample, at: Number(addresses[i] - origin), thread: accesses.thread[i],
          field: names[accesses.field[i]], site: accesses.site[i],
          samples: samples[sample], reads: reads[sample], writes: writes[sample]};
      })};
  });
}

/**
 * The heaviest fields and source lines. Those that the search finds come first.
 * @param {Access[]} accesses
 * @param {number} whole
 */
function objectParts(accesses, whole) {
  /** @type {(groups: Map<unknown, Access[]>, finds: (one: Access) => boolean,
   *     label: (one: Access) => HTMLElement) => HTMLElement[]} */
  const chips = (groups, finds, label) => [...groups.values()]
    .map(own => ({one: own[0], isFound: finds(own[0]), value: memoryValue(addCounts(own))}))
    .filter(({value}) => value > 0)
    .sort((a, b) => Number(b.isFound) - Number(a.isFound) || b.value - a.value)
    .slice(0, PARTS_SHOWN).map(({one, value}) =>
      h('span.chip', {}, label(one), h('b', {}, formatShare(value, whole))));
  return h('div.parts', {},
    chips(groupBy(accesses.filter(one => one.field), one => one.field),
      one => searchFinds(one.field), one => h('span.name', {title: one.field},
        fittedName(one.field, NAME_AMONG_OTHERS))),
    chips(groupBy(accesses, one => one.site), one => searchFindsSite(one.site),
      one => siteLink(one.site, NAME_AMONG_OTHERS)));
}

/**
 * Whether the search finds an object by anything that the view shows of it.
 * @param {MemoryObject} object
 * @param {Access[]} accesses
 */
function searchFindsObject(object, accesses) {
  /** @type {<T>(of: (one: Access) => T) => T[]} */
  const distinct = of => [...new Set(accesses.map(of))];
  return searchFinds(object.name || 'unknown') ||
    distinct(one => one.site).some(searchFindsSite) ||
    distinct(one => one.field).some(field => searchFinds(field)) ||
    distinct(one => one.thread).some(thread => searchFinds(numberedThread(thread))) ||
    (state.search.startsWith('0x') &&
      distinct(one => one.at).some(at => searchFinds(addressName(object, at))));
}

class MemoryView {
  /** @param {MemoryData} memory */
  constructor(memory) {
    this.bucketSize = Math.max(memory.bucketSize, 1);
    this.objects = memoryObjects(memory);
    this.element = h('div.scrolls');
    this.limit = OBJECTS_AT_ONCE;
    /** @type {{name: string, span: [number, number]}[]} each zoom that is in force, oldest first */
    this.zooms = [];
    remember('addresses',
      () => this.zooms.map(({name, span}) => `${span.join('-')} ${name}`).join('\n'),
      text => this.zooms = text.split('\n').flatMap(line => {
        const [range] = line.split(' '), span = parseSpan(range);
        return span && span.every(Number.isInteger) ?
          [{name: line.slice(range.length + 1), span}] : [];
      }));
  }

  update() {
    const passes = passingSamples(0), {name} = data.metrics[state.metric];
    // As in the text, samples without an address count in the whole.
    const metric = metricNamed(name === 'reads' || name === 'writes' ? name : 'samples');
    const objects = this.objects.map(object => {
      const accesses = object.accesses.filter(one => passes[one.sample]);
      return {object, accesses, value: memoryValue(addCounts(accesses))};
    }).filter(({object, accesses, value}) => value && searchFindsObject(object, accesses))
      .sort((a, b) => b.value - a.value);
    fill(this.element,
      h('div.controls', {},
        h('span.dim', {}, 'Each object to scale, up to its last sampled bucket of ',
          `${formatValue(this.bucketSize, 'bytes')}. Stronger is hotter, within an object.`),
        accessLegend()),
      objects.slice(0, this.limit).map(({object, accesses}) =>
        this.section(object, accesses, sums(metric).whole)),
      !objects.length &&
        h('p.empty', {}, state.search ? 'Nothing matches.' : 'No sample has an address here.'),
      objects.length > this.limit && h('button.more', {'data-key': 'more', onclick: () => {
        this.limit *= 4;
        this.update();
      }}, `Show more of ${objects.length} objects`));
  }

  /**
   * @param {MemoryObject} object
   * @param {Access[]} accesses
   * @param {number} whole
   */
  section(object, accesses, whole) {
    const {name} = object, zoom = this.zooms.filter(one => one.name === name).pop();
    const [from, to] = zoom ? zoom.span : [0, object.size];
    const shown = accesses.filter(({at}) => at >= from && at < to), counts = addCounts(shown);
    return h('section.object', {'data-object': name},
      h('div.controls', {}, h('h3.name', {title: name}, fittedName(name || 'unknown')),
        h('b', {}, formatShare(memoryValue(counts), whole)),
        h('span.dim', {}, describeAccesses(counts),
          zoom && ` in these ${formatValue(to - from, 'bytes')}`),
        zoom && h('button.plain', {onclick: () =>
          this.rezoom(name, this.zooms.filter(one => one.name !== name))}, 'Reset zoom')),
      heatMap(object, shown, [from, to], this.bucketSize,
        span => this.rezoom(name, [...this.zooms, {name, span}])),
      objectParts(shown, whole));
  }

  /**
   * @param {string} name of the object whose zoom changes, and whose map then has the focus
   * @param {MemoryView['zooms']} zooms
   */
  rezoom(name, zooms) {
    this.zooms = zooms;
    change({});
    const cell = this.element.querySelector(`[data-object="${CSS.escape(name)}"] .heat button`);
    if (cell instanceof HTMLElement) cell.focus();
  }

  retreat() {
    const last = this.zooms[this.zooms.length - 1];
    if (last) this.rezoom(last.name, this.zooms.slice(0, -1));
    return Boolean(last);
  }
}
