// How many frames took each time. Counts are on a log scale, so that one slow frame still shows.
import { AXIS_HEIGHT, GUTTER, Surface } from './canvas.js';
import { CAUSE_BITS } from './data.js';
import { byId, showTips } from './dom.js';
import { counted, formatCount, formatTime } from './format.js';
import { causeColor } from './markers.js';
import { Scale } from './scale.js';

const BINS = 96;

/**
 * @param {import('./data.js').Report} report
 * @param {import('./data.js').Frames} frames At least one has a time.
 */
function countByBin(report, { count, times, flags }) {
  let least = Infinity, most = 0;
  for (let i = 0; i < count; i++) {
    if (times[i] < least) least = times[i];
    if (times[i] > most) most = times[i];
  }
  const scale = new Scale(Math.max(1, least * 0.95), most * 1.05, 0, BINS, most > 10 * least);
  const bins = Array.from({ length: BINS }, () => report.causes.map(() => 0));
  for (let i = 0; i < count; i++) {
    if (Number.isNaN(times[i])) continue;
    const bin = Math.max(0, Math.min(Math.floor(scale.pixel(times[i])), BINS - 1));
    bins[bin][flags[i] & CAUSE_BITS]++;
  }
  return { scale, bins, totals: bins.map((bin) => bin.reduce((a, b) => a + b)) };
}

/**
 * A bar is split by cause, in proportion.
 * @param {import('./data.js').Report} report
 * @param {import('./data.js').Frames} frames
 */
export function showDistribution(report, frames) {
  const { scale, bins, totals } = countByBin(report, frames);
  const surface = new Surface(byId('distribution'), () => {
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
    for (const [name, ns] of Object.entries({ median: report.median, p99: report.p99 })) {
      const x = Math.round(across.pixel(ns ?? NaN));
      const text = `${name} ${formatTime(ns ?? NaN)}`;
      const { width: needed } = surface.context.measureText(text);
      const left = Math.max(freeFrom, Math.min(x, surface.width - needed));
      surface.box('ink', x, 13, 1, up.start - 13);
      surface.label(text, left, 6, 'left', 'ink');
      freeFrom = left + needed + 12;
    }
    surface.timeAxis(across);
  });
  showTips(byId('distribution'), (x) => {
    const bin = Math.floor((x - GUTTER) / (surface.width - GUTTER) * BINS);
    if (!totals[bin]) return '';
    const range = `${formatTime(scale.value(bin))} to ${formatTime(scale.value(bin + 1))}`;
    const parts = bins[bin].flatMap((count, cause) =>
      (count ? [`${formatCount(count)} ${report.causes[cause].text}`] : []));
    return [`${range}: ${counted(totals[bin], 'frame')}`, ...parts].join('\n');
  });
}
