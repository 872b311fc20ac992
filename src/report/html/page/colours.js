'use strict';
// An image has one hue in every view: warm for programs, violet for the kernel, cool for libraries.

const darkPreference = matchMedia('(prefers-color-scheme: dark)');

function isDark() {
  return document.documentElement.dataset.theme === 'dark';
}

const imageHues = (() => {
  const palettes = {executable: [26, 44, 6, 342], kernel: [272], jit: [88],
    library: [205, 160, 228, 125, 185, 318, 70, 248]};
  const kinds = new Map((data.images || []).map(image => [image.name, image.kind]));
  /** @type {Map<string, number>} */
  const weights = new Map();
  data.functions.forEach(([, image], fn) =>
    weights.set(image, (weights.get(image) || 0) + sums(state.metric).self[fn]));
  /** @type {Map<string, number>} */
  const hues = new Map();
  for (const [image] of [...weights].sort((a, b) => b[1] - a[1])) {
    if (!image) continue;
    const kind = kinds.get(image) || (image.includes('.so') ? 'library' : 'executable');
    const palette = palettes[/** @type {keyof palettes} */ (kind)];
    hues.set(image, palette[0]);
    palette.push(...palette.splice(0, 1));
  }
  return hues;
})();

/**
 * These look brighter than other hues, and are toned down.
 * @param {number} hue
 */
function isGreenish(hue) {
  return hue > 60 && hue < 190;
}

/** @param {string} image */
function imageColour(image) {
  const hue = imageHues.get(image);
  if (hue === undefined) return 'hsl(220 8% 60%)';
  return `hsl(${hue} 68% ${isGreenish(hue) ? 44 : 55}%)`;
}

/**
 * A pale or deep shade that text is readable on.
 * @param {number} fn
 */
function functionColour(fn) {
  const [name, image] = data.functions[fn];
  const hue = imageHues.get(image), shade = hashOf(name) / 2 ** 32;
  if (hue === undefined) return isDark() ? 'hsl(220 8% 30%)' : 'hsl(220 10% 84%)';
  return isDark() ? `hsl(${hue - 7 + 14 * shade} 52% ${29 + 8 * shade}%)`
    : `hsl(${hue - 7 + 14 * shade} ${isGreenish(hue) ? 55 : 82}% ${71 + 9 * shade}%)`;
}

/**
 * Red for growth and blue for a fall.
 * @param {number} strength from -1 to 1
 */
function changeColour(strength) {
  if (!strength) return isDark() ? 'hsl(220 8% 27%)' : 'hsl(220 12% 88%)';
  const hue = strength > 0 ? 5 : 212, size = Math.sqrt(Math.abs(strength));
  return isDark() ? `hsl(${hue} ${25 + 45 * size}% ${28 + 14 * size}%)`
    : `hsl(${hue} 90% ${90 - 25 * size}%)`;
}

/**
 * A cell's background.
 * @param {number} share from 0 to 1
 */
function heatColour(share, hue = 22) {
  if (!(share > 0)) return 'transparent';
  return `hsl(${hue} ${hue > 240 ? 58 : 88}% 52% / ${0.1 + 0.75 * Math.sqrt(share)})`;
}
