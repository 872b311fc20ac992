// Makes each kind of call once in a short round, named as in shapes.js, and stops itself when it
// is warm: node --allow-natives-syntax steps.js ADDON ROUNDS
'use strict';
const addon = require(process.argv[2]);

const old = { kept: null };
let sink = 0;

function all_plain_leaf(x) { return (x * 1e10) | 0; }
function all_plain(x) { return all_plain_leaf(x) + all_plain_leaf(x, x, x); }
function all_spread_leaf(...rest) { return rest.length; }
function all_spread(list) { return all_spread_leaf(...list) + all_spread_leaf.apply(null, list); }
function all_bound(a, b) { return a + b; }
const bound = all_bound.bind(null, 1);
class all_made { constructor(x) { old.kept = this; this.x = x; } }
function all_each_item(x) { sink ^= x; }
function all_each(list) { list.forEach(all_each_item); }
function* all_generate_values() { yield 1; }
function all_generate() { for (const value of all_generate_values()) sink ^= value; }
function all_match() { return /(?:a|b)*c/.test('abac'); }
function all_native_back() { addon.spin1(1); }
function all_native() { addon.callBack(all_native_back); }
function all_catch_throw() { throw 1; }
function all_catch() { try { all_catch_throw(); } catch (thrown) { sink ^= thrown; } }
function all_deep(depth) { return depth ? all_deep(depth - 1) + 1 : 0; }
function all_switch(x) {
  switch (x & 7) {
    case 0: return 5; case 1: return 3; case 2: return 8; case 3: return 1;
    case 4: return 9; case 5: return 2; case 6: return 7; default: return 4;
  }
}

// (func (export "run") (call $back))
const section = (id, ...bytes) => [id, bytes.length, ...bytes];
const wasm = new WebAssembly.Instance(new WebAssembly.Module(Uint8Array.from([
  0, 97, 115, 109, 1, 0, 0, 0, ...section(1, 1, 96, 0, 0), ...section(2, 1, 1, 109, 1, 102, 0, 0),
  ...section(3, 1, 0), ...section(7, 1, 3, 114, 117, 110, 0, 1), ...section(10, 1, 4, 0, 16, 0, 11),
])), { m: { f: function all_wasm_back() { sink++; } } });
function all_wasm() { wasm.exports.run(); }

function all(x) {
  const list = [x, 2];
  sink ^= all_plain(x) + all_spread(list) + bound(x) + new all_made(x).x + all_switch(x);
  all_each(list);
  all_generate();
  all_match();
  all_native();
  all_catch();
  all_deep(2);
  all_wasm();
}

function main(rounds) {
  for (let i = 0; ; i++) {
    if (i === rounds) process._kill(process.pid, 19);
    all(i);
  }
}
new Function('main', '%NeverOptimizeFunction(main)')(main);
main(Number(process.argv[3]));
