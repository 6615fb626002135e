// Counters, clients and plots, on the frames' time axis. Where one is unknown, nothing is drawn.
import { GUTTER, Surface } from './canvas.js';
import { lastAtMost, unpackPoints } from './data.js';
import { byId, make } from './dom.js';
import { counted, formatQuantity, formatTime } from './format.js';
import { attachGestures, drawDrag } from './gestures.js';
import { Scale } from './scale.js';
import { showTips } from './tips.js';

// So many of each kind whose values vary are in view. The rest are folded away.
const FIRST_TRACKS = 3;

/**
 * The lowest, highest and mean value from one time to another; NaN if none is known.
 * @param {import('./data.js').Points} points @param {number} from @param {number} to
 */
function valuesWithin({ count, begins, ends, lows, highs, means }, from, to) {
  let low = Infinity, high = -Infinity, sum = 0, known = 0;
  for (let i = lastAtMost(ends, from) + 1; i < count && begins[i] < to; i++) {
    if (lows[i] < low) low = lows[i];
    if (highs[i] > high) high = highs[i];
    const time = Math.min(ends[i], to) - Math.max(begins[i], from);
    sum += time * means[i];
    known += time;
  }
  return low > high ? [NaN, NaN, NaN] : [low, high, sum / known];
}

/**
 * @param {import('./explorer.js').Explorer} explorer
 * @param {import('./report.js').Track} track @param {import('./data.js').Points} points
 */
function makeTrack(explorer, track, points) {
  const { view, frames: { begins } } = explorer;
  const [least, most] = valuesWithin(points, -Infinity, Infinity);
  const top = Math.max(most, track.unit === '%' ? 1 : 0);
  /** @param {number} value */
  const withUnit = (value) => formatQuantity(value, track.unit) + (track.isRate ? '/s' : '');
  /** @param {number[]} values */
  const inWords = ([low, high, mean]) => {
    if (Number.isNaN(low)) return 'unknown';
    const ends = new Set([low, high].map(withUnit));
    const hasMean = ends.size > 1 && !Number.isNaN(mean);
    return track.sign + [...ends].join(track.sign === '~' ? ' to ' : ` to ${track.sign}`) +
      (hasMean ? `, mean ${track.sign}${withUnit(mean)}` : '');
  };

  const canvas = make('canvas');
  const inView = make('span', 'quiet');
  canvas.setAttribute('role', 'img');
  canvas.ariaLabel = `${track.name} over time`;
  const surface = new Surface(canvas, () => {
    const across = view.scale(surface.width);
    const up = new Scale(Math.min(0, least), top, surface.height - 6, 2);
    inView.textContent = inWords(valuesWithin(points, view.from, view.to));
    surface.box('panel', GUTTER, up.end, surface.width, up.start - up.end + 1);
    if (top > 0) surface.label(withUnit(top), GUTTER - 6, 8, 'right');
    for (let x = GUTTER; x < surface.width; x++) {
      const [low, high] = valuesWithin(points, across.value(x), across.value(x + 1));
      if (Number.isNaN(low)) continue;
      surface.box('track', x, up.pixel(low), 1, up.pixel(0) - up.pixel(low), 0.25);
      surface.box('track', x, up.pixel(high) - 0.5, 1, up.pixel(low) - up.pixel(high) + 1.5);
    }
    const [left, right] = [begins[explorer.index], explorer.endOf(explorer.index)]
      .map((ns) => Math.max(GUTTER, Math.min(across.pixel(ns), across.end)));
    if (right > left) surface.box('accent', left, 0, Math.max(2, right - left), up.start, 0.3);
    drawDrag(view, surface);
  });
  /** @param {number} x */
  const timeAt = (x) => view.scale(surface.width).value(x);
  explorer.listen(() => surface.refresh());
  attachGestures(view, surface, (x) => explorer.select(lastAtMost(begins, timeAt(x))));
  showTips(canvas, (x) => (x < GUTTER ? '' : `${track.name}: ` +
    `${inWords(valuesWithin(points, timeAt(x), timeAt(x + 1)))}\nat ${formatTime(timeAt(x), 6)}`));
  const about = make('span', 'quiet', [track.kind, track.place].filter(Boolean).join(' on '));
  const heading = make('p', 'track', make('span', '', track.name, ' ', about), inView);
  return make('div', '', heading, canvas);
}

/** @param {import('./explorer.js').Explorer} explorer */
export function showTracks(explorer) {
  const { tracks, trackNotes } = explorer.report;
  const shown = { 'per frame': 0, 'counter': 0, 'client': 0, 'plot': 0 };
  /** @type {(() => HTMLElement)[]} */
  const folded = [];
  for (const track of tracks) {
    const points = unpackPoints(track);
    const [least, most] = valuesWithin(points, -Infinity, Infinity);
    const makeIt = () => makeTrack(explorer, track, points);
    if (most > least && shown[track.kind]++ < FIRST_TRACKS) byId('tracks').append(makeIt());
    else folded.push(makeIt);
  }
  const more = byId('more-tracks');
  more.hidden = folded.length === 0;
  more.children[0].append(counted(folded.length, 'other track'));
  more.addEventListener('toggle', () => more.append(...folded.map((makeIt) => makeIt())),
    { once: true });
  byId('track-notes').append(trackNotes.join(' '));
  byId('over-time').hidden = tracks.length === 0;
}
