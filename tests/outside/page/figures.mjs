// Holds what a page shows against the JSON and the text of the same report.
import assert from 'node:assert/strict';
import { boxesOf, browser, follow, framesInView, report, textOf } from './looking.mjs';

/** @type {Record<string, number>} */
const UNITS = { 'ns': 1, 'us': 1e3, 'ms': 1e6, 's': 1e9, '': 1, '%': 0.01, 'W': 1, 'C': 1,
  'MHz': 1e6, 'GHz': 1e9, 'B': 1, 'KiB': 2 ** 10, 'MiB': 2 ** 20, 'GiB': 2 ** 30 };

/**
 * Checks that a text, such as "16.7 ms", is that value to its last digit. Unknown is a dash.
 * @param {string} text @param {?number} value @param {string} what
 */
function assertShows(text, value, what, slack = 0.501) {
  if (value === null) return assert.equal(text, '-', what);
  const [, digits, decimals = '', unit] =
    text.replaceAll(',', '').match(/^[<+]?(-?\d+(?:\.(\d+))?) ?([\w%]*)/) ?? assert.fail(text);
  const error = Math.abs(Number(digits) - value / UNITS[unit]) * 10 ** decimals.length;
  return assert.ok(error <= (text[0] === '<' ? 1 : slack), `${what}: ${text} is not ${value}`);
}

/** @param {string} text Without what the page and the terminal lay out differently. */
const words = (text) => text.replace(/[`\s]/g, '');

// Adds up the tooltips of its bars.
function countInDistribution() {
  return browser.call(() => {
    const canvas = /** @type {HTMLElement} */ (document.getElementById('distribution'));
    const { left, right } = canvas.getBoundingClientRect();
    const tips = new Set();
    for (let clientX = left; clientX < right; clientX += 6) {
      canvas.dispatchEvent(new PointerEvent('pointermove', { clientX }));
      tips.add(document.getElementById('tip')?.textContent);
    }
    return [...tips].map((tip) => Number(tip.replaceAll(',', '').match(/: (\d+)/)?.[1] ?? 0))
      .reduce((a, b) => a + b);
  });
}

/**
 * The statistics, the legend and the distribution, against a report of just the frames in view.
 * @param {string} capture
 */
export async function checkFramesInView(capture) {
  const [first, last] = await framesInView();
  const heading = await textOf('#in-view');
  const range = heading.startsWith('The whole run') ? [] : ['--from', first, '--to', last];
  const { frames, verdicts } = JSON.parse(report(capture, '--json', ...range));
  const [names, texts] = [await browser.texts('dt'), await browser.texts('dd')];
  const wanted = { 'fps': frames.fps, '1% low': frames.low_1_percent_fps,
    '0.1% low': frames.low_0_1_percent_fps, 'mean': frames.mean_ns, 'median': frames.p50_ns,
    'p90': frames.p90_ns, 'p99': frames.p99_ns, 'max': frames.max_ns };
  for (const [name, value] of Object.entries(wanted)) {
    assertShows(texts[names.indexOf(name)], value, name);
  }
  const counts = (await browser.texts('#legend .quiet')).map((text) => text.replaceAll(',', ''));
  assert.equal(counts.join().match(/\d+/g)?.reduce((sum, count) => sum + Number(count), 0),
    frames.count - frames.unknown_time);
  assert.equal(await countInDistribution(), frames.count - frames.unknown_time);

  // A range judges its frames by its own neighbours, so only the whole run has the same verdicts.
  if (heading.startsWith('In view')) return;
  assertShows(texts[names.indexOf('slow')], verdicts.slow, 'slow');
  assert.deepEqual(counts.sort(), Object.entries(verdicts.slow_by_cause).map(([cause, slow]) =>
    [verdicts.others_by_cause[cause], slow && `${slow} slow`].filter(Boolean).join(' + '))
    .filter(Boolean).sort());
}

/**
 * The least, greatest and mean of each level that was sampled, and of the frames' GPU times.
 * Returns how many levels there are.
 * @param {string} capture
 */
export async function checkTracks(capture) {
  const { counters, gpu_frames: gpu } = JSON.parse(report(capture, '--json'));
  if (await browser.isShown('#more-tracks')) await browser.click('#more-tracks summary');
  await browser.settle();
  const names = await browser.texts('.track > :first-child');
  const figures = await browser.texts('.track > .quiet');
  const levels = counters.filter((/** @type {any} */ one) => one.kind === 'gauge');
  const perFrame = { name: 'GPU time', intervals: { min: gpu.min_ns, max: gpu.max_ns } };
  for (const { name, intervals: { min, max, mean } } of [...levels, perFrame]) {
    const text = figures[names.findIndex((one) => one.startsWith(`${name} `))];
    const [low, high = low, middle] = text.replace(/[~<=]/g, '').split(/ to |, mean /);
    assertShows(low, min, `the least ${name}`);
    assertShows(high, max, `the greatest ${name}`);
    if (middle) assertShows(middle, mean, `the mean ${name}`, 1);
  }
  return levels.length;
}

/**
 * Selects a frame, and checks that the page holds all that `--frame` prints of it.
 * @param {string} capture @param {number} number
 */
export async function checkFrame(capture, number) {
  await follow(`frame=${number}`);
  const { frame } = JSON.parse(report(capture, '--json', '--frame', number));
  const text = words(report(capture, '--frame', number));
  const isWhole = await textOf('#lacking') === '';
  assert.ok(isWhole || !frame.verdict.slow, `frame ${number} is slow, and lacks details`);
  const heading = await textOf('#verdict');
  assertShows(heading.split(' took ')[1], frame.verdict.time_ns, 'the heading');
  assert.ok(text.includes(words((await textOf('#place')).replace(/^.*?capture/, ''))));
  assertShows((await textOf('#place')).slice('It began '.length), frame.begin_ns, 'the begin');

  const tables = await browser.call(() => Object.fromEntries(
    [...document.querySelectorAll('#account table')].map((table) => {
      const [head, ...rows] = [...table.querySelectorAll('tr')]
        .map((row) => [...row.cells].map((cell) => cell.textContent ?? ''));
      return [head[0], rows];
    })));
  const titles = { thread: 'Its thread', gpu: 'Its GPU work', ...isWhole && {
    scopes: 'Its longest scopes, by self time', calls: 'Its driver calls', passes: 'Its GPU passes',
  } };
  for (const [key, title] of Object.entries(titles)) {
    assert.equal(tables[title]?.length ?? 0, frame[key].length, title);
    for (const figure of frame[key]) {
      const { what, name, parent, ns, typical_ns: typical, upper_bound: isBound } = figure;
      const wanted = parent ? `${parent} > ${name}` : name ?? what;
      const row = tables[title].find((cells) => cells[0] === wanted) ?? assert.fail(wanted);
      tables[title].splice(tables[title].indexOf(row), 1);
      assert.equal(row[1].startsWith('at most '), isBound, row[0]);
      assertShows(row[1].replace('at most ', ''), ns, row[0]);
      assertShows(row[2].replace('at most ', ''), typical, `typical ${row[0]}`);
      const change = typical === null || isBound ? null : ns - typical;
      assertShows(row[3], change, `change of ${row[0]}`, 1.501);
    }
  }
  if (!isWhole) return;

  const reasons = (await browser.texts('#reasons li'))
    .filter((one) => !/^This is the worst of/.test(one));
  assert.equal(words(heading + reasons.join('')), text.match(/Frame\d+took.*?(?=Itbegan)/)?.[0]);
  assert.equal(words(await textOf('#stack-list')),
    text.match(/(?<=shareofthesamples).*?(?=\.\.\.and\d+more|$)/)?.[0] ?? '');
  const bar = (await boxesOf('#timeline'))[0].find((tip) => tip.startsWith(`frame ${number}: `));
  assertShows(bar?.split(': ')[1] ?? '', frame.verdict.time_ns, "the frame's bar");
}

/**
 * The lead of the text report: its heading, summary, problems and worst frames.
 * @param {string} capture
 */
export async function checkFindings(capture, options = /** @type {string[]} */ ([])) {
  const { culprits, worst_frames: worst } = JSON.parse(report(capture, '--json', ...options));
  const text = words(report(capture, ...options));
  const lead = words(await textOf('#caveats, #title, #summary'));
  assert.equal(text.slice(0, lead.length), lead);
  assert.match(text.slice(lead.length), /^(Problems|Worstframes|Frames)/);

  const costs = await browser.texts('#problem-list > li > button .quiet');
  const names = await browser.texts('#problem-list .name');
  assert.equal(costs.length, Math.min(culprits.length, 6));
  for (const [at, cost] of costs.entries()) {
    const { lost_ns: lost, frames, worst: { frame } } = culprits[at];
    assertShows(cost, lost, 'the time lost');
    assert.equal(cost.split(' lost in ')[1],
      `${frames > 1 ? `${frames.toLocaleString('en-US')} frames, worst ` : ''}frame ${frame}`);
    if (culprits.length > 1) assert.ok(text.includes(words(`frame ${frame}: ${names[at]}`)));
  }
  assert.deepEqual((await browser.texts('#worst-list li')).map((item) => parseInt(item.slice(6))),
    worst.map((/** @type {{frame: number}} */ { frame }) => frame));
  return { culprits, worst };
}

/** @param {string} capture @param {string[]} options They give budgets. */
export async function checkBudgets(capture, options) {
  const text = words(report(capture, ...options));
  assert.ok(text.includes(`${words(await textOf('#budget-verdict'))}Budgets`));
  for (const line of await browser.texts('#budget-list :is(.name, .failed, .quiet)')) {
    assert.ok(text.includes(words(line)), line);
  }
}

// The test `command` checks that the data holds the text's tables. This checks that they are drawn.
export async function checkTablesAreDrawn() {
  /** @type {import('../../../tools/command/report/page/report.js').Report} */
  const { tables } = JSON.parse(await textOf('#data'));
  const wanted = tables.flatMap(({ title, columns, rows, notes }) => [
    title,
    ...rows.length === 0 ? [] : columns.map((column) => column.title),
    ...rows.slice(0, 30).flat().map((cell) => (typeof cell === 'string' ? cell : cell[0])),
    ...notes,
  ]);
  /** @param {string[]} texts What stands between backticks may be drawn as code. */
  const plain = (texts) => texts.map((text) => text.replaceAll('`', '')).filter(Boolean);
  assert.notEqual(wanted.length, 0);
  const drawn = await browser.texts('#tables :is(.title, th, td, .quiet)');
  assert.deepEqual(plain(drawn), plain(wanted));
}
