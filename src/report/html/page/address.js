'use strict';
// The reader's choices, kept after the # of the page's address, so that Reload, Back and a shared
// link all show the same. Things go by name, which still holds when the page is written anew.

/**
 * @typedef {object} Remembered
 * @property {() => string} get '' for the usual value
 * @property {(text: string) => void} set takes any text, and falls back on the usual value
 * @property {boolean} isGradual its changes are many and small, so Back undoes them together
 */

/** Browsers refuse an address that changes too often. */
const ADDRESS_DELAY_MS = 150;

/** @type {Map<string, Remembered>} */
const remembered = new Map();
let savedAddress = new URLSearchParams(), addressTimer = 0, isLoadingAddress = false;

/**
 * @param {string} key
 * @param {Remembered['get']} get
 * @param {Remembered['set']} set
 */
function remember(key, get, set, isGradual = false) {
  remembered.set(key, {get, set, isGradual});
}

function currentAddress() {
  return new URLSearchParams([...remembered].map(([key, {get}]) => [key, get()])
    .filter(([, text]) => text));
}

function replaceAddress() {
  clearTimeout(addressTimer);
  addressTimer = 0;
  history.replaceState(null, '', `#${savedAddress}`);
}

function saveAddress() {
  const now = currentAddress();
  if (isLoadingAddress || String(now) === String(savedAddress)) return;
  const isStep = [...remembered].some(([key, {isGradual}]) => isGradual ?
    now.has(key) !== savedAddress.has(key) : now.get(key) !== savedAddress.get(key));
  if (isStep && addressTimer) replaceAddress();
  savedAddress = now;
  if (isStep) history.pushState(null, '', `#${now}`);
  else if (!addressTimer) addressTimer = setTimeout(replaceAddress, ADDRESS_DELAY_MS);
}

function loadAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  clearTimeout(addressTimer);
  addressTimer = 0;
  isLoadingAddress = true;
  for (const [key, {set}] of remembered) set(wanted.get(key) || '');
  change({generation: state.generation + 1});
  isLoadingAddress = false;
  savedAddress = currentAddress();
}

/** @type {string[]} */
const functionKeys = [];
/** @type {Map<string, number> | undefined} */
let functionsByKey;

/**
 * A few letters that stand for a function's name and image.
 * @param {number} fn
 */
function functionKey(fn) {
  return functionKeys[fn] || (functionKeys[fn] = hashOf(data.functions[fn].join()).toString(36));
}

/**
 * 0 if there is none.
 * @param {string} key
 */
function functionOfKey(key) {
  if (!key) return 0;
  functionsByKey = functionsByKey || new Map(data.functions.map((_, fn) => [functionKey(fn), fn]));
  return functionsByKey.get(key) || 0;
}

/**
 * Two rising numbers from "A-B".
 * @param {string} text
 * @returns {[number, number] | null}
 */
function parseSpan(text) {
  const [from, to] = text.split('-').map(Number);
  return from < to && Number.isFinite(to) ? [from, to] : null;
}
