// A frame's flame graph, with callers above their callees. What a box took beyond its time in
// typical frames is drawn in red.
import { BoxChart, ROW_HEIGHT } from './boxes.js';
import { formatChange, formatMilliseconds } from './format.js';

// What goes before a time and after it, in the order of `known_by` in ../page_flames.hpp.
const KNOWN_BY =
  [['', ''], ['~', 'estimated from stack samples'], ['at most ', 'may hold idle time']];

/** @typedef {import('./data.js').Details['flames']} Flames */

/**
 * @param {Flames[number]} flame @param {number} begin @param {number} y
 * @returns {import('./boxes.js').Box}
 */
function boxOfFlame({ name, time, typical, knownBy }, begin, y) {
  const growth = time - typical;
  const [sign, remark] = KNOWN_BY[knownBy];
  const label = `${name}: ${sign}${formatMilliseconds(time)}`;
  const describe = () => [
    label,
    Number.isNaN(typical) ? 'Whether it grew is unknown.'
      : `typically ${sign}${formatMilliseconds(typical)}, so ${formatChange(growth)}`,
    remark,
  ].join('\n').trim();
  const fill = Number.isNaN(typical) ? 'slice-frame' : 'slice-scope';
  const grown = Math.max(0, growth / time);
  return { begin, length: time, y, fill, name, label, describe, grown };
}

/**
 * Each outermost box, such as a thread, goes beside the one before, or below if there is no room.
 * One that is only a sliver would take many rows to show nothing, so it is left out.
 * @param {Flames} flames @param {number} width
 */
function layOutFlames(flames, width) {
  const free = [0]; // By depth, where the next box begins.
  let [top, height] = [0, 0];
  let isSliver = false;
  const boxes = flames.flatMap((flame) => {
    const { depth, time } = flame;
    if (depth === 0) isSliver = time < width / 200;
    if (isSliver) return [];
    if (depth === 0 && free[0] + time > width) [free[0], top] = [0, height + 8];
    const begin = free[depth + 1] = free[depth];
    free[depth] += time;
    height = Math.max(height, top + (depth + 1) * ROW_HEIGHT);
    return boxOfFlame(flame, begin, top + depth * ROW_HEIGHT);
  });
  return { boxes, height: height + 4 };
}

export class FlameGraph {
  constructor() {
    this.chart = new BoxChart('flames');
  }

  /** @param {Flames} flames @param {number} time The frame's. */
  show(flames, time) {
    const width = Math.max(time || 0, ...flames.map((flame) => flame.time));
    const layout = layOutFlames(flames, width);
    this.chart.show({ ...layout, headings: [], extent: [0, width], lit: [0, width] });
  }
}
