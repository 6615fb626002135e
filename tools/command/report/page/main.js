// Puts the page together.
import { followAddress } from './address.js';
import { makeDistribution } from './distribution.js';
import { byId, isBrowsersKey, make, onClick, prose } from './dom.js';
import { Explorer } from './explorer.js';
import { FrameChart } from './frames.js';
import { makeZoomButtons, moveByKey } from './gestures.js';
import { defineCauseColors } from './markers.js';
import { showFindings } from './findings.js';
import { showSelected } from './selected.js';
import { measureFrames, showStatistics } from './statistics.js';
import { showTables } from './tables.js';
import { Timeline } from './timeline.js';
import { showTracks } from './tracks.js';

/** @param {Explorer} explorer */
function showSummary({ report, whole }) {
  document.title = `${report.process} - gputap report`;
  byId('title').append(report.capture);
  byId('caveats').append(...report.caveats.map((line) => make('p', '', ...prose(line))));
  byId('summary').append(...report.summary.map((line) => make('p', '', ...prose(line))));
  for (const label of document.querySelectorAll('.whole')) label.textContent = whole;
}

/**
 * The figures follow the zoom, at most once for each picture that the browser draws.
 * @param {Explorer} explorer
 */
function showFramesInView(explorer) {
  const { frames, view } = explorer;
  const all = measureFrames(frames, 0, frames.count - 1);
  // On a linear scale, a frame of this length would flatten all the others.
  explorer.isLogarithmic = frames.times.some((time) => time > 20 * all.median);
  new FrameChart(explorer);
  const showDistribution = makeDistribution(explorer);
  let request = 0;
  explorer.follow(() => `${explorer.inView()} ${view.isWhole()}`, () => {
    cancelAnimationFrame(request);
    request = requestAnimationFrame(() => {
      const measured = view.isWhole() ? all : measureFrames(frames, ...explorer.inView());
      showStatistics(explorer, measured);
      showDistribution(measured);
    });
  });
}

/**
 * Returns whether the key is one that works anywhere on the page.
 * @param {Explorer} explorer @param {KeyboardEvent} event
 */
function exploreByKey(explorer, event) {
  const { key, repeat } = event;
  if (moveByKey(explorer.view, event)) return true;
  if (key === '?') byId('help-button').click();
  else if (explorer.index < 0) return false;
  else if (key === 'ArrowLeft') explorer.select(explorer.index - 1, repeat);
  else if (key === 'ArrowRight') explorer.select(explorer.index + 1, repeat);
  else if (key === 'p') explorer.select(explorer.nextSlow(-1), repeat);
  else if (key === 'n') explorer.select(explorer.nextSlow(1), repeat);
  else if (key === 'z') explorer.zoomToSelected();
  else return false;
  return true;
}

/** @param {Explorer} explorer */
function connectControls(explorer) {
  const help = /** @type {HTMLDialogElement} */ (byId('help'));
  onClick('help-button', () => help.showModal());
  onClick('help', () => help.close());
  byId(explorer.index < 0 ? 'track-controls' : 'chart-controls')
    .append(makeZoomButtons(explorer.view));
  addEventListener('keydown', (event) => {
    const isTaken = event.defaultPrevented || isBrowsersKey(event) || help.open ||
      event.target instanceof Element && event.target.closest('#frame-number, .scrolls');
    if (!isTaken && exploreByKey(explorer, event)) event.preventDefault();
  });
}

function showReport() {
  const explorer = new Explorer(JSON.parse(byId('data').textContent ?? ''));
  const hasFrames = explorer.frames.count !== 0;
  document.body.className = hasFrames ? 'has-frames' : 'lacks-frames';
  defineCauseColors(explorer.report.causes.length);
  showSummary(explorer);
  showFindings(explorer);
  if (hasFrames) {
    showFramesInView(explorer);
    showSelected(explorer);
  } else {
    new Timeline(explorer).show(0);
  }
  showTracks(explorer);
  showTables(explorer.report.tables);
  connectControls(explorer);
  followAddress(explorer);
}

showReport();
