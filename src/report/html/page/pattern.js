'use strict';
// Regular expressions in time that is linear in the text. The browser's own backtrack, and on long
// C++ names even `.*rehash` takes them seconds. A pattern becomes a graph of steps; each set of
// steps that a text reaches becomes a state, which remembers where each letter leads.

/**
 * One of: a letter to pass, a condition on the letters at both sides, or a plain fork.
 * @typedef {object} Step
 * @property {number[]} next
 * @property {RegExp} [letter]
 * @property {(before: string, after: string) => boolean} [holds]
 */
/** @typedef {(next: number) => number} Fragment adds its steps before `next`; gives the first */
/** @typedef {{steps: number[], before: string, after: PatternState[]}} PatternState */

const PATTERN_TOKEN = new RegExp([
  /\[(?:\\.|[^\]\\])*\]/, /\\(?:x[\da-f]{2}|u[\da-f]{4}|.)/, /\(\?:?/,
  /(?:[*+?]|\{\d+,?\d*\})\??/, /[^]/].map(token => token.source).join('|'), 'gi');
const MOST_STEPS = 500, MOST_TOKENS = 2 * MOST_STEPS, MOST_STATES = 5000;
const MATCHED_STEP = 0;

/** @type {Map<string, Step['holds']>} A side is '' at an end of the text, else 'w' or ' '. */
const PATTERN_CONDITIONS = new Map([
  ['^', before => before === ''], ['$', (_, after) => after === ''],
  ['\\b', (before, after) => (before === 'w') !== (after === 'w')],
  ['\\B', (before, after) => (before === 'w') === (after === 'w')],
]);

/**
 * The least and the most repeats that a token asks for, if it does.
 * @param {string} token
 */
function repeatsOf(token) {
  const counted = /^\{(\d+)(,?)(\d*)\}/.exec(token);
  if (counted) return [counted[1], counted[2] ? counted[3] || Infinity : counted[1]].map(Number);
  return {'*': [0, Infinity], '+': [1, Infinity], '?': [0, 1]}[token[0]];
}

class Pattern {
  /**
   * Throws a SyntaxError if it is malformed or too large, or looks around or refers back.
   * @param {string} source
   */
  constructor(source) {
    RegExp(source); // only to check it
    /** @type {string[]} */
    this.tokens = source.match(PATTERN_TOKEN) || [];
    if (this.tokens.length > MOST_TOKENS) throw new SyntaxError('the pattern is too large');
    /** The steps visited to find new states. `<.{40}>` has too many states to meet one twice. */
    this.work = 0;
    /** @type {Step[]} */
    this.steps = [{next: []}];
    this.first = this.parseChoices()(MATCHED_STEP);
    /** @type {Map<string, PatternState>} */
    this.states = new Map();
    /** @type {PatternState} */
    this.matched = {steps: [], before: '', after: []};
  }

  /** @param {Step} step */
  add(step) {
    if (this.steps.length === MOST_STEPS) throw new SyntaxError('the pattern is too large');
    return this.steps.push(step) - 1;
  }

  /** @returns {Fragment} */
  parseChoices() {
    /** @type {Fragment[][]} */
    const choices = [[]];
    for (let token; (token = this.tokens.shift()) && token !== ')';) {
      if (token === '|') choices.push([]);
      else choices[choices.length - 1].push(this.parseRepeats(this.parseAtom(token)));
    }
    return next => this.add({next: choices.map(fragments =>
      fragments.reduceRight((after, fragment) => fragment(after), next))});
  }

  /**
   * @param {string} token
   * @returns {Fragment}
   */
  parseAtom(token) {
    if (/^(\(\?|\\[1-9k])$/.test(token)) throw new SyntaxError('the pattern needs backtracking');
    if (token[0] === '(') return this.parseChoices();
    const holds = PATTERN_CONDITIONS.get(token), letter = holds ? undefined : RegExp(token, 'i');
    return next => this.add({next: [next], holds, letter});
  }

  /**
   * @param {Fragment} atom
   * @returns {Fragment}
   */
  parseRepeats(atom) {
    const repeats = repeatsOf(this.tokens[0] || '');
    if (!repeats) return atom;
    this.tokens.shift();
    const [least, most] = repeats;
    return next => {
      let first = next;
      if (most === Infinity) {
        first = this.add({next: [next]});
        this.steps[first].next.push(atom(first));
      } else {
        for (let i = least; i < most; i++) first = this.add({next: [atom(first), next]});
      }
      for (let i = 0; i < least; i++) first = atom(first);
      return first;
    };
  }

  /**
   * @param {number[]} steps
   * @param {string} before
   */
  stateOf(steps, before) {
    const key = `${before}:${steps.sort((a, b) => a - b)}`;
    if (this.states.size === MOST_STATES) this.states.clear();
    if (!this.states.has(key)) this.states.set(key, {steps, before, after: []});
    return /** @type {PatternState} */ (this.states.get(key));
  }

  /**
   * @param {PatternState} from
   * @param {string} letter '' at the end of the text
   */
  advance(from, letter) {
    const side = letter && (/\w/.test(letter) ? 'w' : ' ');
    const reached = new Set([this.first, ...from.steps]);
    /** @type {Set<number>} */
    const passed = new Set();
    for (const id of reached) {
      const step = this.steps[id];
      if (step.letter) {
        if (step.letter.test(letter)) passed.add(step.next[0]);
      } else if (!step.holds || step.holds(from.before, side)) {
        for (const next of step.next) reached.add(next);
      }
    }
    this.work += reached.size;
    return reached.has(MATCHED_STEP) ? this.matched : this.stateOf([...passed], side);
  }

  /**
   * Whether it matches anywhere, in either case.
   * @param {string} text
   */
  test(text) {
    let at = this.stateOf([], '');
    for (let i = 0; i <= text.length && at !== this.matched; i++) {
      const slot = i < text.length ? text.charCodeAt(i) + 1 : 0;
      at = at.after[slot] || (at.after[slot] = this.advance(at, text.charAt(i)));
    }
    return at === this.matched;
  }
}
