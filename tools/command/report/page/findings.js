// The budgets, the problems by culprit, and the worst frames. Pressing one selects its frame.
import { CAUSE_BITS } from './data.js';
import { byId, make, makeButton, prose } from './dom.js';
import { formatCount, formatMilliseconds, formatTime } from './format.js';
import { makeMarker } from './markers.js';

const FIRST_PROBLEMS = 6;
const MOST_FRAMES_LISTED = 12;

/** @typedef {import('./explorer.js').Explorer} Explorer */

/** @param {Explorer} explorer @param {number} index @param {...(Node | string)} label */
function makeJump(explorer, index, ...label) {
  const button = makeButton(() => {
    explorer.select(index);
    byId('verdict').scrollIntoView({ block: 'nearest' });
  }, ...label);
  button.dataset.index = String(index);
  return button;
}

/** @param {Explorer} explorer @param {Explorer['problems'][number]} problem */
function makeProblem(explorer, { name, lost, worst, count, indices }) {
  const { numbers, times, flags } = explorer.frames;
  const index = explorer.numbered(worst);
  const bar = make('span', 'cost');
  bar.style.width = `${100 * lost / explorer.problems[0].lost}%`;
  const cost = `${formatTime(lost, 3)} lost in ` +
    (count > 1 ? `${formatCount(count)} frames, worst frame ${worst}` : `frame ${worst}`);
  const item = make('li', '', makeJump(explorer, index, makeMarker(flags[index] & CAUSE_BITS),
    make('span', '', make('span', 'name', ...prose(name)), make('span', 'quiet', cost), bar)));
  if (count === 1) return item;
  const slowest = [...indices].sort((a, b) => times[b] - times[a]).slice(0, MOST_FRAMES_LISTED);
  item.append(make('p', 'members quiet', count > slowest.length ? 'The slowest:' : 'Frames:',
    ...slowest.sort((a, b) => a - b).map((at) => makeJump(explorer, at, String(numbers[at])))));
  return item;
}

/** @param {Explorer} explorer */
function showBudgets(explorer) {
  const { budgets, budgetVerdict, budgetsPassed } = explorer.report;
  byId('budgets').hidden = budgets.length === 0;
  byId('budget-verdict').append(...prose(budgetVerdict));
  byId('budget-verdict').classList.toggle('failed', !budgetsPassed);
  for (const { name, measured, status, reason, offenders } of budgets) {
    byId('budget-list').append(
      make('p', '', make('span', 'name', name), `${measured}, `,
        make('span', reason && 'failed', status), '. ', make('span', 'quiet', ...prose(reason))),
      make('ol', '', ...offenders.map(([number, sentences]) => make('li', '', makeJump(explorer,
        explorer.numbered(number), make('span', 'quiet', ...prose(sentences)))))));
  }
}

/** @param {Explorer} explorer */
function markSelected(explorer) {
  const rank = explorer.problemOf(explorer.index);
  for (const [at, item] of [...byId('problem-list').children].entries()) {
    item.classList.toggle('current', at === rank);
  }
  for (const button of byId('findings').querySelectorAll('button')) {
    button.ariaCurrent = button.dataset.index === String(explorer.index) ? 'true' : null;
  }
}

/** @param {Explorer} explorer */
export function showFindings(explorer) {
  const { problems, report, frames: { numbers, times, flags } } = explorer;
  /** @param {number} count */
  const list = (count) => byId('problem-list').replaceChildren(
    ...problems.slice(0, count).map((problem) => makeProblem(explorer, problem)));
  list(FIRST_PROBLEMS);
  const more = makeButton(() => {
    list(problems.length);
    markSelected(explorer);
    more.remove();
  }, `Show all ${formatCount(problems.length)}`);
  byId('problem-notes').append(problems.length > FIRST_PROBLEMS ? more : '', ...prose([
    report.problemsLeftOut &&
      `\`gputap report --all\` lists ${formatCount(report.problemsLeftOut)} more.`,
    report.missingSymbols,
  ].filter(Boolean).map((sentence) => ` ${sentence}`).join('')));

  byId('problems').hidden = byId('worst').hidden = problems.length === 0;
  byId('findings').hidden = problems.length + report.budgets.length === 0;
  showBudgets(explorer);
  byId('worst-list').append(...report.worst.map(({ index }) => make('li', '',
    makeJump(explorer, index, makeMarker(flags[index] & CAUSE_BITS), make('span', 'one-line',
      `Frame ${numbers[index]}: ${formatMilliseconds(times[index])} `,
      make('span', 'quiet', ...prose(explorer.headlineOf(index))))))));
  explorer.follow(() => explorer.index, () => markSelected(explorer));
}
