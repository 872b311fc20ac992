// Prints its own stack as V8 tells it, and sleeps in it: node idle.mjs ADDON [MAJOR VERSION]
import { readSync, writeSync } from 'fs';
import { createRequire } from 'module';
import { runInThisContext } from 'vm';

const addon = createRequire(import.meta.url)(process.argv[2]);
if (process.argv[3]) addon.pretendVersion(Number(process.argv[3]));
Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (_, sites) => sites.filter((site) => site.getLineNumber()).map(
  (site) => [site.getFunctionName(), site.getFileName() ?? '', site.getLineNumber()]).reverse();

const tell = (stack) => writeSync(1, `${JSON.stringify(stack)}\n`);
const cell = new Int32Array(new SharedArrayBuffer(4));

function sleep() {
  readSync(0, Buffer.alloc(1));
  tell(new Error().stack); Atomics.wait(cell, 0, 0);
}

class Cart {
  constructor() { this.sum = this.total; }
  get total() { return this.#hidden(); }
  #hidden() { return [1].map(() => Cart.größe𝒳(3)); }
  static größe𝒳(depth) { return depth ? Cart.größe𝒳(depth - 1) : addon.callBack(sleep); }
}

// So many shared variables that V8 keeps their names in a table, and every kind of line ending.
const names = Array.from({ length: 100 }, (_, i) => `v${i}`);
const crowded = runInThisContext(`\r\n\r\u2028(function crowded(next) { let ${names};
  (() => [${names}])();\r\n  next(); })`, { filename: 'made;up </script>.js', lineOffset: 10 });

const shop = {};
shop.open = function () { crowded(eval('\n(function evaluated() {\nnew Cart(); })')); };

function* steps() { yield shop.open(); }

async function serve() {
  await null;
  steps().next();
}

serve();
