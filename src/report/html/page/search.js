'use strict';
// What the search finds. It is text unless it has a sign that marks a pattern, because names are
// full of the others: `[kernel]`, `operator*`, `libc+0x1a20`.

const PATTERN_SIGNS = /^\^|\$$|[|\\?]|[.\]][*+{]|\[[^\]]*\w-\w[^\]]*\]|\]\w/;
/** A pattern is given up after this much `work`, before the page seems to hang. */
const MOST_PATTERN_WORK = 2e6;
const OPERATOR_WITH_SIGN = /operator(\|\|?|\|=)(\(|$)/;

/**
 * @param {string} text
 * @param {string[]} pieces
 */
function holdsInOrder(text, pieces) {
  let at = 0;
  return pieces.every(piece => {
    const found = text.indexOf(piece, at);
    at = found + piece.length;
    return found >= 0;
  });
}

/**
 * Finds a name by any form in which the page shows it.
 * @param {string} search
 * @returns {(name: string) => boolean}
 */
function textFinder(search) {
  const text = search.toLowerCase(), pieces = text.split('…');
  const words = text.split(/…|::|#|\((?=[…)])/);
  return name => {
    const lower = name.toLowerCase();
    return holdsInOrder(lower, pieces) || (words.length > 1 && holdsInOrder(lower, words) &&
      plainForms(parseName(name)).some(form => holdsInOrder(form.toLowerCase(), pieces)));
  };
}

/** @param {(name: string) => boolean} finds */
function markFunctions(finds) {
  return Uint8Array.from(data.functions, ([name], fn) =>
    Number(name !== '' && (finds(name) || (shortName(fn) !== name && finds(shortName(fn))))));
}

/** @param {string} text */
function runSearch(text) {
  const wanted = text.trim();
  let finds = textFinder(wanted), remark = '';
  const matches = wanted ? markFunctions(finds) : new Uint8Array(data.functions.length);
  if (PATTERN_SIGNS.test(wanted) && !OPERATOR_WITH_SIGN.test(wanted) && !matches.includes(1)) {
    try {
      const pattern = new Pattern(wanted), findsText = finds;
      matches.set(markFunctions(name => {
        if (pattern.work > MOST_PATTERN_WORK) throw new SyntaxError('the pattern is too slow');
        return pattern.test(name);
      }));
      finds = name => findsText(name) || pattern.test(name);
      remark = 'as a pattern';
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      remark = 'as text: not a pattern that the page can run';
    }
  }
  const imageName = wanted.toLowerCase();
  data.functions.forEach(([, image], fn) => {
    const lower = image.toLowerCase();
    if (image && (lower === imageName || lower.startsWith(`${imageName}.so`))) matches[fn] = 1;
  });
  return {text, finds, matches, remark};
}

let lastSearch = runSearch('');

function currentSearch() {
  if (lastSearch.text !== state.search) lastSearch = runSearch(state.search);
  return lastSearch;
}

/** Marks the functions that the search finds, by their name or by their image's. */
function searchMatches() {
  return currentSearch().matches;
}

/**
 * Whether there is no search, or it finds one of these.
 * @param {string[]} names
 */
function searchFinds(...names) {
  return !state.search || names.some(currentSearch().finds);
}

/**
 * Whether the search finds a source line by its function or its place.
 * @param {number} site
 */
function searchFindsSite(site) {
  return searchMatches()[data.sites.fn[site]] > 0 || searchFinds(sitePlace(site));
}
