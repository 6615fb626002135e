// Numbers as people read them. What is unknown is a dash.

/** @param {number} count */
export function formatCount(count) {
  return count.toLocaleString('en-US');
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {number} value @param {number} digits */
function rounded(value, digits) {
  return String(Number(value.toPrecision(digits)));
}

/** @param {number} value @param {number} step @param {string[]} units @param {number} digits */
function inSteps(value, step, units, digits) {
  let at = 0;
  for (; at + 1 < units.length && Math.abs(value) >= step; at++) value /= step;
  return `${rounded(value, digits)} ${units[at]}`;
}

/** @param {number} ns */
export function formatTime(ns, digits = 4) {
  if (Number.isNaN(ns)) return '-';
  return ns === 0 ? '0' : inSteps(ns, 1000, ['ns', 'us', 'ms', 's'], digits);
}

/**
 * As the text report gives the times within a frame.
 * @param {number} ns
 */
export function formatMilliseconds(ns) {
  if (Number.isNaN(ns)) return '-';
  return ns > 0 && ns < 5000 ? '<0.01 ms' : `${(ns / 1e6).toFixed(2)} ms`;
}

/** @param {number} ns */
export function formatChange(ns) {
  if (Number.isNaN(ns)) return '-';
  const hundredths = Math.round(ns / 1e4);
  return `${hundredths < 0 ? '' : '+'}${(hundredths / 100).toFixed(2)} ms`;
}

/** @param {number} fps */
export function formatRate(fps) {
  if (!Number.isFinite(fps)) return '-';
  return fps >= 1000 ? formatCount(Math.round(fps)) : fps < 1 ? rounded(fps, 3) : fps.toFixed(1);
}

/** @param {number} value @param {string} unit */
export function formatQuantity(value, unit) {
  if (Number.isNaN(value)) return '-';
  if (unit === '%') return `${rounded(100 * value, 3)}%`;
  if (unit === 'ns') return formatTime(value, 3);
  if (unit === 'bytes') return inSteps(value, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB'], 3);
  const takesPrefix = ['Hz', 'W', 'J'].includes(unit);
  const units = ['', 'k', 'M', 'G', 'T']
    .map((prefix) => (takesPrefix ? prefix + unit : `${prefix} ${unit}`.trim()));
  return inSteps(value, 1000, units, 3).trim();
}
