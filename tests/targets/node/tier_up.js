// Spends much of its time on moving frames from the interpreter into baseline code, which takes V8
// a search through the whole function: node --allow-natives-syntax tier_up.js ADDON MILLISECONDS
'use strict';
const addon = require(process.argv[2]);

const DEPTH = 100;
const UNUSED = 'sum = sum * 3 + depth;'.repeat(2000);

function make(round) {
  return new Function(`return function climb(depth) {
    let sum = ${round};
    if (depth < 0) { ${UNUSED} }
    if (depth) sum = climb(depth - 1);
    %BaselineOsr();
    for (let i = 0; i < 3; i++) sum += i;
    return sum;
  }`)();
}

const end = addon.threadMs() + Number(process.argv[3]);
for (let round = 0; addon.threadMs() < end; round++) make(round)(DEPTH);
