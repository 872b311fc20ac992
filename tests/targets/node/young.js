// Runs closures that die young, and whose addresses go to each other. `all` itself does next to
// nothing. Functions are named as in shapes.js: node young.js ADDON MILLISECONDS
'use strict';
const addon = require(process.argv[2]);

function makeLeaf() { return function all_young_leaf(...rest) { return rest.length; }; }

function make() {
  return function all_young() {
    let sum = 0;
    for (let i = 0; i < 2000; i++) {
      const leaf = makeLeaf();
      sum += leaf(i, 1, 2) + leaf.apply(null, [i, 2]);
    }
    return sum;
  };
}

function all(young) { return young() + 1; }

for (const end = addon.threadMs() + Number(process.argv[3]); addon.threadMs() < end;) all(make());
