// Answers each line with a line, after some work of a server's kind. For the benchmark.
'use strict';

function build(depth) {
  return depth ? { id: `n${depth}`, parts: [build(depth - 1), build(depth - 1)] } : { id: 'leaf' };
}

function render(node) {
  return `<li id=${node.id}>${(node.parts ?? []).map(render).join('')}</li>`;
}

require('readline').createInterface({ input: process.stdin }).on('line', (rounds) => {
  let size = 0;
  for (let i = 0; i < rounds; i++) size += render(JSON.parse(JSON.stringify(build(8)))).length;
  console.log(size);
});
