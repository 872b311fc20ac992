// Makes functions, runs each for a moment, and has them collected at once, so that the next take
// their places. Those of script N are on line N + 1, and call the addon's spin_(N % 5):
// node --expose-gc --allow-natives-syntax churn.js ADDON MILLISECONDS
'use strict';
const addon = require(process.argv[2]);
const vm = require('vm');

const PREPARE = ['', '%CompileBaseline(outer_N);',
  '%PrepareFunctionForOptimization(outer_N); %PrepareFunctionForOptimization(inner_N);' +
  'outer_N(1); %OptimizeFunctionOnNextCall(outer_N);'];

function once(n) {
  const source = `(spin) => { function inner_N(x) { spin(x); return x; } \
function outer_N(x) { return inner_N(x) + 1; } outer_N(1); ${PREPARE[n % 3]} \
outer_N(1500000); }`.replaceAll('_N', `_${n}`);
  vm.runInThisContext(source, { filename: `made_${n}.js`, lineOffset: n })(addon[`spin${n % 5}`]);
}

// Its optimized code is given up while it is waiting for `spoil` to return.
const shape = { scale: 1 };
function spoil(round) {
  if (round) shape[`extra${round}`] = shape.scale = round + 0.5;
  addon.spin0(round ? 1500000 : 1);
}
function inlinedCaller(round) {
  spoil(round); // hot: inlinedCaller
  return shape.scale;
}
function givenUp(round) {
  const before = shape.scale;
  return before + inlinedCaller(round); // hot: givenUp
}
const optimize = new Function('outer', 'inner', 'callee', `%NeverOptimizeFunction(callee);
  %PrepareFunctionForOptimization(outer); %PrepareFunctionForOptimization(inner);
  outer(0); outer(0); %OptimizeFunctionOnNextCall(outer); outer(0);`);

const end = addon.threadMs() + Number(process.argv[3]);
for (let n = 1; addon.threadMs() < end; n++) {
  once(n);
  if (n % 2) global.gc();
  if (n % 8) continue;
  optimize(givenUp, inlinedCaller, spoil);
  givenUp(n);
}
