// The figures of the frames in view, and the legend that counts them by cause. They are defined as
// in gputap/analysis/frames.hpp, and leave out pauses and frames without a time.
import { CAUSE_BITS, PAUSE, SLOW } from './data.js';
import { byId, make } from './dom.js';
import { counted, formatCount, formatRate, formatTime } from './format.js';
import { makeMarker } from './markers.js';

/** @typedef {ReturnType<typeof measureFrames>} Statistics */

/**
 * Moves the value of that rank into place, with no greater one before it and no less after it.
 * @param {Float64Array} values @param {number} rank From 0.
 */
function partition(values, rank) {
  for (let low = 0, high = values.length - 1; low < high;) {
    const pivot = values[low + Math.floor(Math.random() * (high - low + 1))];
    let [i, j] = [low, high];
    while (i <= j) {
      while (values[i] < pivot) i++;
      while (values[j] > pivot) j--;
      if (i > j) break;
      const swapped = values[i];
      values[i++] = values[j];
      values[j--] = swapped;
    }
    if (rank <= j) high = j;
    else if (rank >= i) low = i;
    else return;
  }
}

/** @param {import('./data.js').Frames} frames @param {number} first @param {number} last */
export function measureFrames({ times, flags }, first, last) {
  const kept = new Float64Array(Math.max(0, last - first + 1));
  const byCause = new Uint32Array(2 * SLOW); // By cause, and from `SLOW` on for slow frames.
  let count = 0, sum = 0, least = Infinity, most = -Infinity;
  for (let i = first; i <= last; i++) {
    const time = times[i];
    if (!(time >= 0) || flags[i] & PAUSE) continue;
    kept[count++] = time;
    sum += time;
    if (time < least) least = time;
    if (time > most) most = time;
    byCause[flags[i] & (CAUSE_BITS | SLOW)]++;
  }

  // The times from that rank on. Each call has only the tail of the one before to search.
  let tail = kept.subarray(0, count);
  /** @param {number} rank */
  const from = (rank) => {
    partition(tail, rank - (count - tail.length));
    return (tail = tail.subarray(rank - (count - tail.length)));
  };
  const [median, p90, p99] = [50, 90, 99].map((percent) =>
    (count === 0 ? NaN : from(Math.ceil(percent * count / 100) - 1)[0]));
  const [low1, low01] = [100, 1000].map((part) => {
    const slowest = from(count - Math.floor(count / part));
    return 1e9 * slowest.length / slowest.reduce((a, b) => a + b, 0);
  });
  return { first, last, count, byCause, least, most: count ? most : NaN, median, p90, p99, low1,
    low01, mean: sum / count, fps: 1e9 * count / sum };
}

/** @param {import('./explorer.js').Explorer} explorer @param {Statistics} measured */
export function showStatistics({ report, frames: { numbers }, view, whole }, measured) {
  const { first, last, byCause } = measured;
  const span = last < first ? 'no frames'
    : `${counted(last - first + 1, 'frame')}, ${numbers[first]} to ${numbers[last]}`;
  byId('in-view').textContent = `${view.isWhole() ? `The ${whole}` : 'In view'}: ${span}`;
  const figures = {
    'fps': formatRate(measured.fps),
    '1% low': formatRate(measured.low1),
    '0.1% low': formatRate(measured.low01),
    'mean': formatTime(measured.mean),
    'median': formatTime(measured.median),
    'p90': formatTime(measured.p90),
    'p99': formatTime(measured.p99),
    'max': formatTime(measured.most),
    'slow': formatCount(byCause.subarray(SLOW).reduce((a, b) => a + b)),
  };
  byId('statistics').replaceChildren(...Object.entries(figures).map(([name, text]) =>
    make('div', '', make('dt', '', name), make('dd', '', text))));
  byId('legend').replaceChildren(...report.causes.flatMap(({ text }, cause) => {
    const [other, slow] = [byCause[cause], byCause[cause | SLOW]];
    const counts = [other && formatCount(other), slow && `${formatCount(slow)} slow`];
    return other + slow === 0 ? [] : [make('li', '', makeMarker(cause), text,
      make('span', 'quiet', counts.filter(Boolean).join(' + ')))];
  }));
}
