// The selected frame: its verdict, its timeline and flame graph, and what `--frame` prints of it.
import { CAUSE_BITS, PAUSE, SLOW, unpackAccount, unpackCard } from './data.js';
import { byId, make, onClick, prose } from './dom.js';
import { FlameGraph } from './flames.js';
import { formatChange, formatMilliseconds, formatTime } from './format.js';
import { makeMarker } from './markers.js';
import { makeGrid } from './tables.js';
import { Timeline } from './timeline.js';

/**
 * @typedef {import('./explorer.js').Explorer} Explorer
 * @typedef {import('./data.js').Details} Details
 * @typedef {ReturnType<typeof unpackAccount>} Account
 */

/** @param {Explorer} explorer @param {Account} account @param {Details} [details] */
function showVerdict(explorer, { tid, threadName, usual }, details) {
  const { index, report, frames: { numbers, begins, times, flags } } = explorer;
  const hasTime = !Number.isNaN(times[index]);
  const usually = details?.usual ? ` (usually ${(details.usual / 1e6).toFixed(2)})` : '';
  const took = hasTime ? ` took ${formatMilliseconds(times[index])}${usually}: ` : '. ';
  byId('verdict').replaceChildren(hasTime ? makeMarker(flags[index] & CAUSE_BITS) : '',
    make('span', '', `Frame ${numbers[index]}${took}`, ...prose(explorer.headlineOf(index))));

  const run = report.worst.find((streak) => streak.index === index)?.run;
  byId('reasons').replaceChildren(...[...details?.reasons ?? [], ...run ? [run] : []]
    .map((line) => make('li', '', ...prose(line))));

  const standing = flags[index] & PAUSE ? 'a pause' : flags[index] & SLOW ? 'slow' : 'not slow';
  const when = begins[index] === 0 ? '0 s' : formatTime(begins[index], 6);
  byId('place').textContent = `It began ${when} into the capture, ` +
    `in thread ${tid}${threadName && ` (${threadName})`}.` + (hasTime && usual > 0
    ? ` It is ${standing}: the frames nearby take ${formatMilliseconds(usual)}.` : '');
}

/** @param {string} title @param {import('./data.js').Figure[]} figures */
function makeAgainstTypical(title, figures = []) {
  /** @param {number} ns @returns {import('./report.js').Cell} */
  const cell = (ns, format = formatMilliseconds) =>
    (Number.isNaN(ns) ? ['-', null, 'unknown'] : [format(ns), ns]);
  /** @param {number} ns */
  const atMost = (ns) => `at most ${formatMilliseconds(ns)}`;
  return figures.length === 0 ? [] : [make('div', '', ...makeGrid({
    columns: [title, 'this frame', 'typical', 'change']
      .map((text, at) => ({ title: text, kind: at === 0 ? 'text' : 'figure' })),
    rows: figures.map(({ name, time, typical, isBound }) => (isBound
      ? [name, cell(time, atMost), cell(typical, atMost), cell(NaN)]
      : [name, cell(time), cell(typical), cell(time - typical, formatChange)])),
  }))];
}

/** @param {Account} account @param {Details} [details] */
function showAccount(account, details) {
  byId('account').replaceChildren(
    ...makeAgainstTypical('Its thread', account.thread),
    ...makeAgainstTypical('Its GPU work', account.gpu),
    ...makeAgainstTypical('Its longest scopes, by self time', details?.scopes),
    ...makeAgainstTypical('Its driver calls', details?.calls),
    ...makeAgainstTypical('Its GPU passes', details?.passes));
  const stacks = details?.stacks ?? [];
  byId('stacks').hidden = stacks.length === 0;
  byId('stack-list').replaceChildren(...stacks.flatMap(({ heading, lines }) =>
    [make('p', '', ...prose(heading)), make('pre', '', lines.join('\n'))]));
}

/** @param {Explorer} explorer */
function connectSteps(explorer) {
  const steps = {
    'previous-slow': () => explorer.nextSlow(-1),
    'previous': () => explorer.index - 1,
    'next': () => (explorer.index + 1 < explorer.frames.count ? explorer.index + 1 : -1),
    'next-slow': () => explorer.nextSlow(1),
  };
  for (const [id, target] of Object.entries(steps)) onClick(id, () => explorer.select(target()));
  onClick('zoom-to-frame', () => explorer.zoomToSelected());
  const input = /** @type {HTMLInputElement} */ (byId('frame-number'));
  input.addEventListener('change', () => explorer.selectNumber(input.value));
  explorer.follow(() => explorer.index, () => {
    input.value = String(explorer.frames.numbers[explorer.index]);
    // A button that is really disabled would lose the focus.
    for (const [id, target] of Object.entries(steps)) byId(id).ariaDisabled = String(target() < 0);
  });
}

/** @param {Explorer} explorer It has frames. */
export function showSelected(explorer) {
  const timeline = new Timeline(explorer);
  const flames = new FlameGraph();
  connectSteps(explorer);
  explorer.follow(() => explorer.index, () => {
    const { index, report, frames: { numbers, times } } = explorer;
    const card = explorer.cards.get(index);
    const details = card && unpackCard(report, card);
    const account = unpackAccount(report, index);
    showVerdict(explorer, account, details);
    const hasTimeline = timeline.show(index, account.tid, details?.blamed);
    flames.show(details?.flames ?? [], times[index]);
    showAccount(account, details);
    const lacks = hasTimeline ? "this frame's totals by scope, call and pass"
      : 'the timeline and the details of this frame';
    byId('lacking').replaceChildren(...details?.isDetailed ? [] : prose(
      `To stay small, the page leaves out ${lacks}. A page that is written with ` +
      `\`--frame ${numbers[index]}\` has them.`));
  });
}
