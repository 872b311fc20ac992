// Calls in every way that V8 has, and changes its stack all the time. A function named a_b_c is
// only ever called by a_b: node shapes.js ADDON MILLISECONDS
'use strict';
const addon = require(process.argv[2]);
const threads = require('worker_threads');

let sink = 0;

function all_calls_plain_leaf(x) { return (x * 3) | 0; }
function all_calls_plain(x) { return all_calls_plain_leaf(x) + all_calls_plain_leaf(x + 1); }
function all_calls_spread(...rest) { return rest.length; }
function all_calls_bound(a, b) { return a + b; }
function all_calls_each(x) { sink ^= x; }
function all_calls_order(a, b) { return b - a; }
function all_calls_text(x) { return `${x}:${sink}`.toUpperCase().length; }
class all_calls_made { constructor(x) { this.x = x; } }
const bound = all_calls_bound.bind(null, 1);
const table = new Map();

function all_calls() {
  const list = [3, 1, 4, 1, 5, 9, 2, 6];
  for (let i = 0; i < 300; i++) {
    sink ^= all_calls_plain(i) + all_calls_spread(...list) + all_calls_spread.apply(null, list);
    sink ^= bound(i) + all_calls_text(i);
    table.set(i & 63, new all_calls_made(i));
    list.forEach(all_calls_each);
    list.slice().sort(all_calls_order);
  }
}

function all_closures() {
  for (let i = 0; i < 300; i++) {
    const all_closures_young = () => {
      const made = [];
      while (made.length < 200) made.push({ i });
      return made;
    };
    sink ^= all_closures_young().length;
  }
}

function* all_generate_values() {
  for (let i = 0; i < 5000; i++) yield (i * i) % 7;
}
function all_generate() { for (const value of all_generate_values()) sink ^= value; }

function all_native_back() { addon.spin1(20000); }
function all_native() { for (let i = 0; i < 10; i++) addon.callBack(all_native_back); }

function all_deep(depth) { return depth ? all_deep(depth - 1) + 1 : (addon.spin2(200000), 0); }

const text = 'ab'.repeat(200);
function all_match() { for (let i = 0; i < 4; i++) sink ^= /(?:a|b)*c/.test(text); }

// (func (export "run") (param i32) (loop (call $back) (br_if 0 (local.tee 0 (i32.sub ... 1)))))
const section = (id, ...bytes) => [id, bytes.length, ...bytes];
const loop = [0, 3, 64, 16, 0, 32, 0, 65, 1, 107, 34, 0, 13, 0, 11, 11];
const wasm = new WebAssembly.Instance(new WebAssembly.Module(Uint8Array.from([
  0, 97, 115, 109, 1, 0, 0, 0, ...section(1, 2, 96, 0, 0, 96, 1, 127, 0),
  ...section(2, 1, 1, 109, 1, 102, 0, 0), ...section(3, 1, 1),
  ...section(7, 1, 3, 114, 117, 110, 0, 1), ...section(10, 1, loop.length, ...loop),
])), { m: { f: function all_wasm_back() { addon.spin3(300); } } });
function all_wasm() { wasm.exports.run(500); }

function all() {
  all_calls();
  all_closures();
  all_generate();
  all_native();
  all_deep(threads.isMainThread ? 900 : 5);
  all_match();
  all_wasm();
}

function resumed_work() { addon.spin4(200000); }
async function resumed() {
  await null;
  resumed_work();
}

async function main(ms) {
  for (const end = addon.threadMs() + ms; addon.threadMs() < end;) {
    all();
    await resumed();
  }
}

const ms = Number(process.argv[3]);
if (threads.isMainThread) new threads.Worker(__filename, { argv: [process.argv[2], ms / 3] });
main(ms);
