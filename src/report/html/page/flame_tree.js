'use strict';
// The flame graph's boxes. A box finds its children when first asked, so only what is wide enough
// to see is ever built. Inverted, a box stands for the stacks that end in its path: it keeps, for
// each, the node that it ends in (`leaves`) and the node reached on the way out (`cursors`).

class Box {
  /**
   * @param {Box | null} parent
   * @param {number} fn
   */
  constructor(parent, fn) {
    this.parent = parent;
    this.fn = fn;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.value = 0;
    /** Its value without signs, which gives its width. */
    this.size = 0;
    /** @type {number[]} */
    this.cursors = [];
    /** @type {number[] | null} */
    this.leaves = null;
    /** @type {Box[] | null} */
    this.found = null;
  }

  /** @param {boolean} isInverted */
  static root(isInverted) {
    const root = new Box(null, 0);
    root.cursors = [0];
    if (isInverted) {
      const {selfSize} = sums(state.metric);
      const other = data.diff ? sums(1 - state.metric).selfSize : selfSize;
      root.leaves = [];
      for (let node = 1; node < tree.count; node++)
        if (selfSize[node] || other[node]) root.leaves.push(node);
    }
    root.weigh();
    return root;
  }

  /**
   * @param {Float64Array} own each node's
   * @param {Float64Array} inclusive
   */
  sumOf(own, inclusive) {
    if (!this.leaves) return inclusive[this.cursors[0]];
    let sum = 0;
    for (const leaf of this.leaves) sum += own[leaf];
    return sum;
  }

  /** @param {number} metric */
  valueIn(metric) {
    return this.sumOf(sums(metric).nodeSelf, sums(metric).nodeTotal);
  }

  weigh() {
    const {isSigned, selfSize, totalSize} = sums(state.metric);
    this.value = this.valueIn(state.metric);
    this.size = isSigned ? this.sumOf(selfSize, totalSize) : this.value;
  }

  /** Heaviest first; the last may be empty. */
  children() {
    if (!this.found) {
      const boxes = this.leaves ? this.callers(this.leaves) : this.callees();
      for (const box of boxes) box.weigh();
      this.found = boxes.sort((a, b) => b.size - a.size);
    }
    return this.found;
  }

  /** @returns {Box[]} */
  callees() {
    const boxes = [];
    for (let node = tree.first[this.cursors[0]]; node; node = tree.next[node]) {
      const box = new Box(this, tree.fn[node]);
      box.cursors = [node];
      boxes.push(box);
    }
    return boxes;
  }

  /**
   * @param {number[]} leaves
   * @returns {Box[]}
   */
  callers(leaves) {
    /** @type {Map<number, Box>} */
    const boxes = new Map();
    for (let i = 0; i < leaves.length; i++) {
      const node = this.parent ? tree.parent[this.cursors[i]] : leaves[i];
      if (!node) continue;
      let box = boxes.get(tree.fn[node]);
      if (!box) {
        box = new Box(this, tree.fn[node]);
        boxes.set(box.fn, box);
      }
      box.cursors.push(node);
      (box.leaves || (box.leaves = [])).push(leaves[i]);
    }
    return [...boxes.values()];
  }

  /** The boxes from the root to this one. */
  path() {
    const boxes = [];
    for (let box = /** @type {Box | null} */ (this); box; box = box.parent) boxes.push(box);
    return boxes.reverse();
  }

  /**
   * The box below this one along these functions. If no stack goes that way, it is an empty one.
   * @param {number[]} functions
   */
  follow(functions) {
    return functions.reduce((box, fn) => box.children().find(child => child.fn === fn) ||
      Object.assign(new Box(box, fn), {leaves: []}), /** @type {Box} */ (this));
  }
}

/** @typedef {{box: Box, x: number, width: number}} Placed */

const NARROWEST_BOX = 1;

/**
 * The rows of boxes that show when `zoomed` fills `width` pixels, down to row `lastRow`.
 * @param {Box} zoomed
 * @param {number} width
 * @param {number} lastRow
 */
function layOut(zoomed, width, lastRow) {
  /** @type {Placed[][]} */
  const rows = zoomed.path().map(box => [{box, x: 0, width}]);
  while (rows.length <= lastRow) {
    const row = [];
    for (const parent of rows[rows.length - 1]) {
      let x = parent.x;
      for (const box of parent.box.children()) {
        const wide = Math.min(box.size / zoomed.size * width, parent.x + parent.width - x);
        if (!(wide >= NARROWEST_BOX)) break;
        row.push({box, x, width: wide});
        x += wide;
      }
    }
    if (!row.length) break;
    rows.push(row);
  }
  return rows;
}

/** Where in the tree the search's functions are. */
function findMatches() {
  const matches = searchMatches(), {nodeSelf, totalSize} = sums(state.metric);
  const isUnder = new Uint8Array(tree.count), leadsTo = new Uint8Array(tree.count), nodes = [];
  let value = 0;
  for (let node = 1; node < tree.count; node++) {
    isUnder[node] = matches[tree.fn[node]] | isUnder[tree.parent[node]];
    if (isUnder[node]) value += nodeSelf[node];
    if (matches[tree.fn[node]] && totalSize[node] > 0 && !tree.isRecursive[node]) nodes.push(node);
  }
  for (const node of nodes)
    for (let at = node; at && !leadsTo[at]; at = tree.parent[at]) leadsTo[at] = 1;
  return {value, nodes, leadsTo};
}
