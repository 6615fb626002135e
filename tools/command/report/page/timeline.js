// What ran around one frame: scopes by thread, GPU spans by queue, and jobs by engine.
import { AXIS_HEIGHT, Surface, color } from './canvas.js';
import { make, showTips } from './dom.js';
import { counted, formatTime } from './format.js';
import { View } from './view.js';

const ROW_HEIGHT = 18;
const MOST_ROWS = 12;
const MOST_LANES = 24;

// A slice's colour and description, and what is known of its ends. Both lists are in the order of
// their enums in ../page_timelines.hpp.
const KINDS = [
  ['slice-scope', 'scope'],
  ['slice-frame', 'frame'],
  ['slice-wait', 'scope that waits for the GPU or the display'],
  ['slice-gpu', 'GPU span'],
  ['slice-gpu', 'job of this process'],
  ['slice-other', 'job of another process'],
  ['warning', 'the ring was full'],
];
const EDGES = [
  '', 'placed only roughly', 'never ended', 'its end was lost', 'began earlier',
  'may hold idle time',
];
const UPPER_BOUND = 5;

/**
 * Puts each slice in the first row that has room, which nests scopes as they were.
 * @param {import('./data.js').Card} card
 */
function layOut({ lanes, leftOut }) {
  const headings = [];
  const placed = [];
  let top = 0;
  for (const [number, lane] of lanes.entries()) {
    // With too many lanes, those in the middle are dropped, so that the GPU's at the end remain.
    if (number >= MOST_LANES / 2 && number < lanes.length - MOST_LANES / 2) {
      leftOut += lane.slices.length;
      continue;
    }
    headings.push({ text: lane.name, y: top });
    /** @type {number[]} */
    const ends = [];
    // The data lists an inner scope before its outer one, so reversing it puts the outer on top
    // when both have the same begin and length.
    for (const slice of [...lane.slices].reverse().sort((a, b) => a[0] - b[0] || b[1] - a[1])) {
      const [begin, length] = slice;
      const free = ends.findIndex((end) => end <= begin);
      const row = free < 0 ? ends.length : free;
      if (row === MOST_ROWS) {
        leftOut++;
        continue;
      }
      ends[row] = begin + length;
      placed.push({ slice, y: top + (row + 1) * ROW_HEIGHT });
    }
    top += (ends.length + 1) * ROW_HEIGHT + 2;
  }
  return { headings, placed, leftOut, height: top + AXIS_HEIGHT };
}

/**
 * @param {Surface} surface
 * @param {string} text @param {number} x @param {number} y @param {number} room
 */
function labelWithin(surface, text, x, y, room) {
  if (room < 24) return;
  const letters = [...text].slice(0, room / 2);
  let shown = text;
  while (surface.context.measureText(shown).width > room && letters.pop()) {
    shown = `${letters.join('')}\u2026`;
  }
  surface.label(shown, x, y + ROW_HEIGHT / 2, 'left', 'ink');
}

/**
 * @param {import('./data.js').Card} card
 * @param {number} time The frame's, or NaN.
 */
export function makeTimeline(card, time) {
  const { headings, placed, leftOut, height } = layOut(card);
  const view = new View(card.from, card.to, 0);
  const canvas = make('canvas');
  canvas.style.height = `${height}px`;
  canvas.tabIndex = 0;
  canvas.setAttribute('role', 'img');
  canvas.setAttribute('aria-label', `Timeline of ${headings.map(({ text }) => text).join('; ')}`);

  const surface = new Surface(canvas, () => {
    const across = view.scale(surface.width);
    /** @param {number} ns */
    const xOf = (ns) => Math.max(-2, Math.min(across.pixel(ns), surface.width + 2));
    const [frameLeft, frameRight] = [xOf(0), xOf(Number.isNaN(time) ? card.to : time)];
    surface.box('paper', frameLeft, 0, frameRight - frameLeft, height - AXIS_HEIGHT);
    for (const x of [frameLeft, frameRight]) surface.box('rule', x, 0, 1, height - AXIS_HEIGHT);
    for (const { text, y } of headings) surface.label(text, 0, y + ROW_HEIGHT / 2 + 1);
    for (const { slice: [begin, length, name, kind, edge], y } of placed) {
      if (begin > view.to || begin + length < view.from) continue;
      const left = xOf(begin);
      const width = Math.max(1, xOf(begin + length) - left - 1);
      surface.box(KINDS[kind][0], left, y, width, ROW_HEIGHT - 1);
      const isBlamed = card.names[name] === card.subject && left + width > frameLeft + 1 &&
        left < frameRight - 1;
      if ((isBlamed || edge !== 0) && width >= 4) {
        surface.context.setLineDash(edge === 0 ? [] : [3, 3]);
        surface.context.strokeStyle = color('ink');
        surface.context.strokeRect(left + 0.5, y + 0.5, width - 1, ROW_HEIGHT - 2);
      }
      const text = card.names[name] + (edge > 1 ? ` (${EDGES[edge]})` : '');
      labelWithin(surface, text, Math.max(left, 0) + 3, y, width - 5);
    }
    surface.timeAxis(across);
    view.drawSelection(surface);
  });
  view.attach(surface);

  showTips(canvas, (x, y) => {
    const across = view.scale(surface.width);
    const found = placed.find(({ slice: [begin, length], y: top }) =>
      y >= top && y < top + ROW_HEIGHT &&
      x >= across.pixel(begin) - 1 && x <= across.pixel(begin + length) + 1);
    if (!found) return '';
    const [begin, length, name, kind, edge] = found.slice;
    const lasted = edge === UPPER_BOUND ? `at most ${formatTime(length)}` :
      formatTime(edge > 1 ? NaN : length);
    return [`${card.names[name]}: ${lasted}`,
      `${KINDS[kind][1]}, at ${formatTime(begin)}`, EDGES[edge]].join('\n').trim();
  });
  const note = `${counted(leftOut, 'slice')} left out: the shortest, and any that have no room.`;
  return leftOut === 0 ? [canvas] : [canvas, make('p', 'quiet', note)];
}
