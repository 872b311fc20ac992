// Spends much of its time in V8's deoptimizer. Each round gives up the code of a chain of calls,
// one frame at each return: node --allow-natives-syntax given_up.js ADDON MILLISECONDS
'use strict';
const addon = require(process.argv[2]);

const DEPTH = 60;
const natives = (body) => new Function('f', body);
const neverOptimize = natives('%NeverOptimizeFunction(f);');
const prepare = natives('%PrepareFunctionForOptimization(f);');
const optimize = natives('%OptimizeFunctionOnNextCall(f);');
const giveUp = natives('%DeoptimizeFunction(f);');

function bottom() {
  giveUp(descend);
  return 0;
}
function descend(depth) {
  return (depth ? relay(depth - 1) : bottom()) + 1;
}
function relay(depth) {
  return descend(depth) + 1; // hot: relay
}
function main(end) {
  while (addon.threadMs() < end) {
    prepare(descend);
    optimize(descend);
    relay(DEPTH);
  }
}

[bottom, relay, main].forEach(neverOptimize);
prepare(descend);
relay(DEPTH);
main(addon.threadMs() + Number(process.argv[3]));
