// Times three of its own functions by its thread's CPU clock: node shares.js ADDON MILLISECONDS
'use strict';
const addon = require(process.argv[2]);

function multiply(rounds) {
  let x = 1;
  while (rounds-- > 0) x = (Math.imul(x, x) + (x >>> 3) + rounds) | 0; // hot: multiply
  return x;
}

function divide(x, by) {
  return ((((x % by) + 1e9) % (by + 1)) + 2e9) % (by + 2); // hot: divide
}

function renderPage(rounds) {
  let x = 1;
  for (let i = 0; i < rounds; i++) {
    x = divide(x + 0.5, i + 3); // hot: renderPage
  }
  return x;
}

function inNativeCode(rounds) {
  const many = rounds * 4;
  addon.spin0(many); // hot: inNativeCode
}

// The rounds adapt, so that a call takes some milliseconds in every tier.
function main(run, ms) {
  const start = addon.threadMs();
  let now = start;
  for (let rounds = 1000; now < start + ms;) {
    const before = now;
    run(rounds); // hot: main
    now = addon.threadMs();
    if (now - before < 2) rounds *= 2;
  }
  return now - start;
}

const parts = [[multiply, 0.5], [renderPage, 0.3], [inNativeCode, 0.2]];
const lines = [];
for (const [run, share] of parts) lines.push(`${run.name} ${main(run, share * process.argv[3])}`);
console.log(lines.join('\n'));
