// Keeps Node.js busy in compiled JavaScript for the given number of seconds.
/* eslint-env node */
'use strict';

/** @param {number} n @returns {number} */
function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

/** @param {number} count @returns {number} */
function sortWords(count) {
  const words = Array.from({ length: count }, (_, i) => String((i * 7919) % 10007));
  return JSON.parse(JSON.stringify(words.sort((a, b) => a.length - b.length))).length;
}

const end = Date.now() + Number(process.argv[2]) * 1000;
let total = 0;
while (Date.now() < end) total += fibonacci(27) + sortWords(5000);
console.log(total > 0);
