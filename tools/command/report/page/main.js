// Puts the page together.
import { GUTTER } from './canvas.js';
import { CAUSE_BITS, unpackFrames } from './data.js';
import { showDistribution } from './distribution.js';
import { byId, make, makeButton, prose } from './dom.js';
import { counted, formatCount } from './format.js';
import { FrameChart } from './frames.js';
import { defineCauseColors, makeMarker } from './markers.js';
import { showTables } from './tables.js';
import { makeTimeline } from './timeline.js';
import { makeTrack } from './tracks.js';
import { View } from './view.js';

// This many clients, and this many counters, whose values vary are in view. The rest are folded.
const FIRST_TRACKS = 3;

/** @typedef {import('./data.js').Report} Report */
/** @typedef {import('./data.js').Frames} Frames */

/** @param {Report} report */
function showSummary(report) {
  document.title = `${report.process} - gputap report`;
  byId('title').append(report.capture);
  byId('caveats').append(...report.caveats.map((line) => make('p', '', line)));
  byId('summary').append(...report.summary.map((line) => make('p', '', ...prose(line))));
  if (report.frameCount === 0) byId('summary').append(make('p', '', 'It has no frames.'));
}

/** @param {Report} report */
function showLegend(report) {
  for (const [cause, { text, slow, other }] of report.causes.entries()) {
    if (slow + other === 0) continue;
    const counts = [other && formatCount(other), slow && `${formatCount(slow)} slow`];
    byId('legend').append(make('li', '', makeMarker(cause), text,
      make('span', 'quiet', counts.filter(Boolean).join(' + '))));
  }
}

/** @param {Report} report @param {Frames} frames @param {View} view */
function showFrames(report, frames, view) {
  const chart = new FrameChart(report, frames, view,
    (index) => document.getElementById(`card-${index}`)?.scrollIntoView());
  const toggle = /** @type {HTMLInputElement} */ (byId('logarithmic'));
  // On a linear scale, a frame of this length would flatten all the others.
  const outlier = 20 * (report.median ?? Infinity);
  toggle.checked = chart.isLogarithmic = frames.times.some((time) => time > outlier);
  toggle.addEventListener('change', () => {
    chart.isLogarithmic = toggle.checked;
    chart.surface.refresh();
  });
  byId('zoom-in').addEventListener('click', () => view.zoom(0.5));
  byId('zoom-out').addEventListener('click', () => view.zoom(2));
  byId('zoom-all').addEventListener('click', () => view.showAll());
}

/** @param {Report} report @param {View} view */
function showTracks(report, view) {
  const more = byId('more-tracks');
  const byKind = { client: report.clients, counter: report.counters };
  for (const [kind, tracks] of Object.entries(byKind)) {
    let room = FIRST_TRACKS;
    for (const track of tracks) {
      const { element, varies } = makeTrack(track, view, kind);
      (varies && room-- > 0 ? byId('tracks') : more).append(element);
    }
  }
  more.hidden = more.children.length === 1;
  more.children[0].append(counted(more.children.length - 1, 'other track'));
  byId('track-notes').append(report.trackNotes.join(' '));
}

/** @param {Report} report @param {Frames} frames @param {View} view */
function showCards(report, { numbers, begins, times, flags }, view) {
  byId('worst').hidden = report.cards.length === 0;
  for (const card of report.cards) {
    const { index } = card;
    const title = Number.isNaN(times[index]) ? `Frame ${numbers[index]}`
      : `Frame ${numbers[index]} took ${(times[index] / 1e6).toFixed(2)} ms: ${card.cause}`;
    const marker = card.cause ? makeMarker(flags[index] & CAUSE_BITS) : '';
    const find = makeButton('Show in the chart', () => {
      const margin = 10 * (card.to - card.from);
      view.show(begins[index] - margin, begins[index] + margin);
      byId('over-time').scrollIntoView();
    });
    const article = make('article', '',
      make('div', 'bar', make('h3', '', marker, make('span', '', ...prose(title))),
        make('span', 'controls', find)),
      make('ul', '', ...card.reasons.map((line) => make('li', '', ...prose(line)))),
      ...makeTimeline(card, times[index]));
    article.id = `card-${index}`;
    byId('worst').append(article);
  }
}

function showReport() {
  /** @type {Report} */
  const report = JSON.parse(byId('data').textContent ?? '');
  const frames = unpackFrames(report);
  const last = frames.count - 1;
  const end = last < 0 ? 0 : frames.begins[last] + (frames.times[last] || 0);
  const view = new View(0, Math.max(report.length, end), GUTTER);
  defineCauseColors(report.causes.length);
  showSummary(report);
  showLegend(report);
  showFrames(report, frames, view);
  showTracks(report, view);
  byId('spread').hidden = report.median === null;
  if (report.median !== null) showDistribution(report, frames);
  showCards(report, frames, view);
  showTables(report.tables);
}

showReport();
