// How many of the frames in view took each time. Counts are on a log scale, so that one slow frame
// still shows. A bar is split by cause, in proportion.
import { AXIS_HEIGHT, GUTTER, Surface } from './canvas.js';
import { CAUSE_BITS, PAUSE } from './data.js';
import { byId } from './dom.js';
import { counted, formatCount, formatTime } from './format.js';
import { causeColor } from './markers.js';
import { Scale } from './scale.js';
import { showTips } from './tips.js';

const BINS = 96;

/**
 * @param {import('./data.js').Frames} frames
 * @param {import('./statistics.js').Statistics} measured
 */
function countByBin({ times, flags }, { first, last, least, most, median, p99 }) {
  const scale = new Scale(Math.max(1, least * 0.95), most * 1.05, 0, BINS, most > 10 * least);
  const bins = Array.from({ length: BINS }, () => new Uint32Array(CAUSE_BITS + 1));
  for (let i = first; i <= last; i++) {
    if (!(times[i] >= 0) || flags[i] & PAUSE) continue;
    const bin = Math.max(0, Math.min(Math.floor(scale.pixel(times[i])), BINS - 1));
    bins[bin][flags[i] & CAUSE_BITS]++;
  }
  return { scale, bins, totals: bins.map((bin) => bin.reduce((a, b) => a + b)), median, p99 };
}

/** @param {Surface} surface @param {ReturnType<typeof countByBin>} counts */
function drawBins(surface, { scale, bins, totals, median, p99 }) {
  const across = new Scale(scale.low, scale.high, GUTTER, surface.width, scale.isLogarithmic);
  const up = new Scale(0.5, Math.max(10, ...totals), surface.height - AXIS_HEIGHT, 16, true);
  for (const tick of up.ticks(16).filter(Number.isInteger)) {
    surface.box('rule', GUTTER, Math.round(up.pixel(tick)), surface.width, 1);
    surface.label(formatCount(tick), GUTTER - 6, up.pixel(tick), 'right');
  }
  const width = (surface.width - GUTTER) / BINS;
  bins.forEach((byCause, bin) => {
    let y = up.start;
    byCause.forEach((count, cause) => {
      if (count === 0) return;
      const height = (up.start - up.pixel(totals[bin])) * count / totals[bin];
      y -= height;
      surface.box(causeColor(cause), GUTTER + bin * width, y, width * 0.88, height);
    });
  });
  let freeFrom = 0;
  for (const [name, ns] of Object.entries({ median, p99 })) {
    const x = Math.round(across.pixel(ns));
    const text = `${name} ${formatTime(ns)}`;
    const { width: needed } = surface.context.measureText(text);
    const left = Math.max(freeFrom, Math.min(x, surface.width - needed));
    surface.box('ink', x, 13, 1, up.start - 13);
    surface.label(text, left, 6, 'left', 'ink');
    freeFrom = left + needed + 12;
  }
  surface.timeAxis(across);
}

/**
 * Returns the function that shows other frames.
 * @param {import('./explorer.js').Explorer} explorer
 */
export function makeDistribution({ report, frames }) {
  /** @type {?ReturnType<typeof countByBin>} */
  let counts = null;
  const surface = new Surface(byId('distribution'), () => counts && drawBins(surface, counts));
  showTips(byId('distribution'), (x) => {
    const bin = Math.floor((x - GUTTER) / (surface.width - GUTTER) * BINS);
    if (!counts?.totals[bin]) return '';
    const { scale, bins, totals } = counts;
    const range = `${formatTime(scale.value(bin))} to ${formatTime(scale.value(bin + 1))}`;
    const parts = report.causes.flatMap(({ text }, cause) =>
      (bins[bin][cause] ? [`${formatCount(bins[bin][cause])} ${text}`] : []));
    return [`${range}: ${counted(totals[bin], 'frame')}`, ...parts].join('\n');
  });
  /** @param {import('./statistics.js').Statistics} measured */
  return (measured) => {
    counts = measured.count === 0 ? null : countByBin(frames, measured);
    surface.paint();
  };
}
