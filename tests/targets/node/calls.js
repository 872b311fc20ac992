// Does little but call functions, named as in shapes.js: node calls.js ADDON MILLISECONDS
'use strict';
const addon = require(process.argv[2]);

function all_plain_leaf(x) { return x; }
function all_plain(x) {
  const first = all_plain_leaf(x);
  return first + all_plain_leaf(first);
}
function all_spread_leaf(...rest) { return rest.length; }
function all_spread(list) { return all_spread_leaf(...list); }

function all() {
  for (let i = 0; i < 10000; i++) all_plain(all_spread([i]));
}

for (const end = addon.threadMs() + Number(process.argv[3]); addon.threadMs() < end;) all();
