'use strict';
// Numbers for people, as report/format.c writes them.

const wholeNumbers = new Intl.NumberFormat('en-US', {maximumFractionDigits: 0});

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let index = 0;
  for (; index < units.length - 1 && Math.abs(value) >= step - 0.5; index++) value /= step;
  const size = Math.abs(value);
  return `${value.toFixed(!index || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2)} ${units[index]}`;
}

/**
 * @param {number} value
 * @param {string} unit
 */
function formatValue(value, unit = 'count') {
  if (!value) return '0';
  if (unit === 'nanoseconds') return scaled(value, 1000, ['ns', 'µs', 'ms', 's']);
  if (unit === 'bytes') return scaled(value, 1024, ['B', 'KiB', 'MiB', 'GiB']);
  const isFraction = !Number.isInteger(value) && Math.abs(value) < 100;
  return isFraction ? value.toFixed(1) : wholeNumbers.format(value);
}

/**
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
  return `${(whole ? 100 * part / whole : 0).toFixed(1)}%`;
}

/**
 * @param {number} value
 * @param {string} unit
 */
function formatSigned(value, unit) {
  return (value > 0 ? '+' : '') + formatValue(value, unit);
}

/**
 * @param {number} old
 * @param {number} now
 */
function formatGrowth(old, now) {
  if (!old && now) return 'new';
  return (now >= old ? '+' : '') + formatShare(now - old, Math.abs(old));
}

/**
 * @param {number} count
 * @param {string} noun
 */
function plural(count, noun) {
  return `${formatValue(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/**
 * A time that may be days long.
 * @param {number} nanoseconds
 */
function formatDuration(nanoseconds) {
  /** @type {[string, number][]} */
  const units = [['days', 86400e9], ['h', 3600e9], ['min', 60e9]];
  const unit = units.find(([, size]) => nanoseconds >= 2 * size);
  return unit ? `${(nanoseconds / unit[1]).toFixed(1)} ${unit[0]}` :
    formatValue(nanoseconds, 'nanoseconds');
}

/**
 * 32 bits.
 * @param {string} text
 */
function hashOf(text) {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1);
  return hash >>> 0;
}

/** @param {string} path */
function baseName(path) {
  return path.slice(path.lastIndexOf('/') + 1);
}
