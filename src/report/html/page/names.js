'use strict';
// Fits a name into few letters. A C++ name gives up its lists of template and function arguments
// first, then its return type and its outer scopes. Its end, which says most, always stays.

/** @typedef {{open: string, close: string, parts: NamePart[]}} NameList */
/** @typedef {string | NameList} NamePart */

/** An operator's signs, and Go's `pkg.(*Type).Method`, only look like lists. */
const NAME_TOKEN = new RegExp([
  /\boperator ?(?:\(\)|<=>|<<=?|>>=?|[<>]=?|->\*?)(?: (?=<))?/, /\(anonymous namespace\)/,
  /\.\(\*?\w+\)/, /\bdecltype /, /->/, /\w+(?:::(?!operator)\w+)*/, /[^]/,
].map(token => token.source).join('|'), 'g');
/** What the token before a list holds. */
const BEFORE_LIST = {'(': /[^ ]/, '<': /[\w:\])=+*/%^&|~!-]/};
const DEEPEST_LIST = 64;

/**
 * A list follows a name directly and is closed. Other brackets are plain text, as in `<lambda>`
 * and in `worker (12) < main`.
 * @param {string} name
 */
function parseName(name) {
  /** @type {NameList[]} */
  const open = [{open: '', close: '', parts: []}];
  const innermost = () => open[open.length - 1];
  const giveUp = () => {
    const list = /** @type {NameList} */ (open.pop());
    innermost().parts = innermost().parts.concat(list.open, list.parts);
  };
  let previous = '';
  for (const token of name.match(NAME_TOKEN) || []) {
    while (token === ')' && innermost().close === '>') giveUp();
    if (token === innermost().close) {
      const list = /** @type {NameList} */ (open.pop());
      innermost().parts.push(list);
    } else if ((token === '<' || token === '(') && open.length < DEEPEST_LIST &&
        (open.length > 1 || BEFORE_LIST[token].test(previous))) {
      open.push({open: token, close: token === '<' ? '>' : ')', parts: []});
    } else {
      innermost().parts.push(token);
    }
    previous = token;
  }
  while (open.length > 1) giveUp();
  return open[0].parts;
}

/**
 * @param {NamePart[]} parts
 * @param {number} depth of the lists that keep their contents
 * @returns {string}
 */
function elideLists(parts, depth) {
  return parts.map(part => typeof part === 'string' ? part :
    part.open + (depth || !part.parts.length ? elideLists(part.parts, depth - 1) : '…') +
      part.close).join('');
}

/**
 * Drops the return type, which only a template's name has, the qualifiers and a compiler's notes.
 * @param {string} name with its lists elided
 */
function withoutTypes(name) {
  const [head] = name.replace(/\(anonymous namespace\)/g, match => '_'.repeat(match.length))
    .replace(/^decltype \(…\)/, match => '_'.repeat(match.length)).split(/\boperator\b|\(/);
  const isTemplate = /<…?>\(…?\)/.test(name) && /^\S*(::|<| )/.test(name);
  return name.slice(isTemplate ? head.lastIndexOf(' ') + 1 : 0)
    .replace(/\)( const| volatile| &&?)+/g, ')').replace(/\[abi:\w+\]| \[clone [\w.]+\]/g, '');
}

/**
 * The two forms that are more than the name with parts replaced by `…`: without its types, and
 * then without its lists.
 * @param {NamePart[]} parts
 */
function plainForms(parts) {
  const plain = withoutTypes(elideLists(parts, 0));
  return [plain, plain.replace(/(operator\(\))|(?!^) ?(?:<…?>|\(…?\))/g, '$1')];
}

/** @type {Map<string, string[]>} */
const knownForms = new Map();

/**
 * The ways to write a name, longest first.
 * @param {string} name
 */
function nameForms(name) {
  let forms = knownForms.get(name);
  if (!forms) {
    const parts = parseName(name), [plain, bare] = plainForms(parts);
    const scopes = bare.split('::');
    forms = [name, ...[2, 1, 0].map(depth => elideLists(parts, depth)), plain, bare,
      ...scopes.slice(1).map((_, i) => `…${scopes.slice(i + 1).join('::')}`)];
    knownForms.set(name, forms);
  }
  return forms;
}

/**
 * The fullest form of a name that fits. Where none does, the shortest loses its middle.
 * @param {string} name
 * @param {number} room in letters
 */
function fitName(name, room) {
  if (name.length <= room) return name;
  const forms = nameForms(name), fitting = forms.find(form => form.length <= room);
  if (fitting) return fitting;
  const letters = [...forms[forms.length - 1].replace(/^…/, '')];
  if (letters.length <= room) return letters.join('');
  const start = Math.max(0, Math.floor((room - 1) / 2)), end = Math.max(1, room - 1 - start);
  return `${letters.slice(0, start).join('')}…${letters.slice(-end).join('')}`;
}

/**
 * Elides the long lists of the names in a sentence.
 * @param {string} text
 */
function shortenNamesIn(text) {
  const longestList = 20;
  return parseName(text).map(part => {
    const whole = elideLists([part], Infinity);
    return whole.length > longestList ? elideLists([part], 0) : whole;
  }).join('');
}

/** For titles and tooltips, which wrap. */
const LONG_NAME = 240;
/** Cut to less than this, a name tells nothing. */
const FEWEST_LETTERS = 5;

/** @type {WeakMap<Element, {name: string, most: number, layout: number}>} */
const fittedNames = new WeakMap();
/** Counts the changes of the page's width, after which every name is fitted again. */
let layoutCount = 0;

/** Fits everything to a new width. */
function relayOut() {
  layoutCount++;
  change({});
  fitNewNames();
}

/**
 * A name that shortens itself to the width that it is given.
 * @param {string} name
 * @param {number} most letters, however much room there is
 */
function fittedName(name, most = LONG_NAME) {
  const element = h('span.fits', {}, fitName(name, most));
  fittedNames.set(element, {name, most, layout: -1});
  return element;
}

/** Writes all, measures all and writes again, so that the page is laid out only once. */
function fitNewNames() {
  const stale = [...document.querySelectorAll('.fits')].flatMap(element => {
    const entry = fittedNames.get(element);
    if (!entry || entry.layout === layoutCount) return [];
    entry.layout = layoutCount;
    return [{element, name: entry.name, text: fitName(entry.name, entry.most)}];
  });
  for (const {element, text} of stale) if (element.textContent !== text) element.textContent = text;
  // The font has one width, so the part that shows is the part of the letters that fits.
  const rooms = stale.map(({element: {clientWidth, scrollWidth}, text}) =>
    scrollWidth > clientWidth ? Math.floor(text.length * (clientWidth - 1) / scrollWidth) : 0);
  stale.forEach(({element, name}, i) => {
    if (rooms[i] > 0) element.textContent = fitName(name, rooms[i]);
  });
}
