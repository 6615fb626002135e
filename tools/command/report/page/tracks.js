// A counter or a client, on the frames' time axis. Where it is unknown, nothing is drawn.
import { GUTTER, Surface } from './canvas.js';
import { lastAtMost, unpackPoints } from './data.js';
import { make, showTips } from './dom.js';
import { formatQuantity, formatTime } from './format.js';
import { Scale } from './scale.js';

/**
 * The lowest and highest value from one time to another; NaN if none is known.
 * @param {import('./data.js').Points} points
 * @param {number} from
 * @param {number} to
 */
function rangeWithin({ count, begins, ends, lows, highs }, from, to) {
  let low = Infinity, high = -Infinity;
  for (let i = lastAtMost(ends, from) + 1; i < count && begins[i] < to; i++) {
    if (lows[i] < low) low = lows[i];
    if (highs[i] > high) high = highs[i];
  }
  return low > high ? [NaN, NaN] : [low, high];
}

/**
 * @param {import('./data.js').Track} track
 * @param {import('./view.js').View} view
 * @param {string} kind
 */
export function makeTrack(track, view, kind) {
  const points = unpackPoints(track);
  const [least, most] = rangeWithin(points, -Infinity, Infinity);
  const top = Math.max(most, track.unit === '%' ? 1 : 0);
  const rate = track.isRate ? '/s' : '';
  /** @param {number[]} range */
  const inWords = (range) => {
    if (Number.isNaN(range[0])) return 'unknown';
    const ends = new Set(range.map((value) => formatQuantity(value, track.unit)));
    return track.sign + [...ends].join(' to ') + rate;
  };

  const canvas = make('canvas');
  const inView = make('span', 'quiet');
  canvas.setAttribute('role', 'img');
  canvas.setAttribute('aria-label', `${track.name}: ${inWords([least, most])}`);
  const surface = new Surface(canvas, () => {
    const across = view.scale(surface.width);
    const up = new Scale(Math.min(0, least), top, surface.height - 6, 2);
    inView.textContent = inWords(rangeWithin(points, view.from, view.to));
    surface.box('panel', GUTTER, up.end, surface.width, up.start - up.end + 1);
    if (top > 0) surface.label(formatQuantity(top, track.unit), GUTTER - 6, 8, 'right');
    for (let x = GUTTER; x < surface.width; x++) {
      const [low, high] = rangeWithin(points, across.value(x), across.value(x + 1));
      if (Number.isNaN(low)) continue;
      surface.box('track', x, up.pixel(low), 1, up.pixel(0) - up.pixel(low), 0.25);
      surface.box('track', x, up.pixel(high) - 0.5, 1, up.pixel(low) - up.pixel(high) + 1.5);
    }
    view.drawSelection(surface);
  });
  view.attach(surface);
  showTips(canvas, (x) => {
    const across = view.scale(surface.width);
    const range = rangeWithin(points, across.value(x), across.value(x + 1));
    return x < GUTTER ? ''
      : `${track.name}: ${inWords(range)}\nat ${formatTime(across.value(x), 6)}`;
  });
  const about = make('span', 'quiet', [kind, track.place].filter(Boolean).join(' on '));
  const heading = make('p', 'track', make('span', '', track.name, ' ', about), inView);
  return { element: make('div', '', heading, canvas), varies: most > least };
}
