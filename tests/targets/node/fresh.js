// Calls a function that has to move its return address, from code that is always new. Functions are
// named as in shapes.js: node --allow-natives-syntax fresh.js ADDON MILLISECONDS
'use strict';
const addon = require(process.argv[2]);

function all_fresh_leaf(...rest) { return rest.length; }

function all(round) {
  const make = new Function('leaf', `
    function all_fresh(n) { let sum = ${round}; while (n--) sum += leaf(n, 1, 2, 3); return sum; }
    %CompileBaseline(all_fresh); return all_fresh;`);
  return make(all_fresh_leaf)(3000) + 1;
}

const end = addon.threadMs() + Number(process.argv[3]);
for (let round = 0; addon.threadMs() < end; round++) all(round);
