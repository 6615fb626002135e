// node checks.mjs CASE PAGE: checks a page that ../page_test.cpp made, in Chromium.
import assert from 'node:assert/strict';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { Browser } from './browser.mjs';

const [name, path] = process.argv.slice(2);
const browser = new Browser();
const GUTTER = 62;

/** @param {string} selector */
const textOf = async (selector) => (await browser.texts(selector)).join('\n');

/** @param {string} selector @param {number} x */
async function tipAt(selector, x, y = 10) {
  await browser.mouse('Moved', selector, x, y);
  return textOf('#tip:not([hidden])');
}

/** @param {number} share Of the width of the charts. */
async function xAt(share) {
  const width = await browser.call(() => document.getElementById('frames')?.clientWidth ?? NaN);
  return GUTTER + share * (width - GUTTER);
}

/**
 * The topmost pixel that has a cause's colour, fully opaque, in the chart of frames.
 * @param {string} key
 */
function topmost(key) {
  return browser.call((which) => {
    const canvas = /** @type {HTMLCanvasElement} */ (document.getElementById('frames'));
    const copy = new OffscreenCanvas(canvas.width, canvas.height)
      .getContext('2d', { willReadFrequently: true });
    if (!copy) throw new Error('no canvas');
    copy.drawImage(canvas, 0, 0);
    /** @type {{causes: {key: string}[]}} */
    const { causes } = JSON.parse(document.getElementById('data')?.textContent ?? '');
    const position = causes.findIndex((cause) => cause.key === which);
    copy.fillStyle = getComputedStyle(canvas).getPropertyValue(`--cause-${position}`);
    copy.fillRect(0, 0, 1, 1);
    const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
    const pixels = new Uint32Array(data.buffer);
    const at = pixels.indexOf(pixels[0], 1);
    return at < 0 ? null : { x: at % canvas.width, y: Math.floor(at / canvas.width) };
  }, key);
}

/**
 * A selector for the table that has this title.
 * @param {string} title
 */
async function tableTitled(title) {
  const position = await browser.call((which) => [...document.querySelectorAll('#tables > *')]
    .findIndex((child) => child.querySelector('h2')?.textContent === which), title);
  assert.notEqual(position, -1, title);
  return `#tables > :nth-child(${position + 1})`;
}

/**
 * Presses a column's heading, and gives the rows' names.
 * @param {number} column From 1.
 */
async function sortBy(column, title = 'Scopes') {
  const table = await tableTitled(title);
  await browser.click(`${table} th:nth-child(${column}) button`);
  return browser.texts(`${table} td:first-child`);
}

// The test `command` checks that the data holds the text's tables. This checks that they are drawn.
async function checkTablesAreDrawn() {
  /** @type {import('../../../tools/command/report/page/data.js').Report} */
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

async function checkEveryWindow() {
  for (const [width, theme] of /** @type {const} */ ([[360, 'dark'], [1100, 'light']])) {
    await browser.setWindow(width, theme, 1500);
    assert.equal(await browser.call(() => document.documentElement.scrollWidth), width);
    await browser.call(() => scrollTo(0, 0));
    if (process.env.GPUTAP_KEEP_PAGES) await browser.savePicture(`${path}.${theme}.png`);
  }
}

const MOST_CAUSES = 32;

// Rewrites the page's data to have as many causes as fit, with one slow frame of 100 ns for each.
function inventCauses() {
  const causes = Array.from({ length: MOST_CAUSES },
    (_, i) => ({ key: `key${i}`, text: `cause ${i}`, slow: 1, other: 0 }));
  const [slow, timed] = [32, 64];
  const frames = Buffer.from(causes.flatMap((_, i) => [i | slow | timed, 100])).toString('base64');
  const invented = { causes, frames, frameCount: MOST_CAUSES, length: 0, median: 100, p99: 100 };
  writeFileSync(path, readFileSync(path, 'utf8').replace(/(?<=application\/json">)[^<]*/,
    (data) => JSON.stringify({ ...JSON.parse(data), ...invented })));
}

/** @type {Record<string, () => Promise<void>>} */
const cases = {
  async hitches() {
    assert.match(await textOf('#caveats'), /^SIMULATED/);
    assert.match(await textOf('#summary'), /18 of 400 frames were slow/);
    assert.equal(await textOf('#in-view'), '400 frames, 1 to 400');
    assert.match(await textOf('#legend'), /GPU clocked down12 slow/);
    assert.match(await textOf('#tracks'), /encoder client.*gpu\.frequency.*400 MHz to 1\.2 GHz/);
    for (const [cause, tip] of Object.entries({
      cpu_bound: /^Frame 60: .*slow\nCPU-bound in `physics`/,
      blocked: /^Frame 110: /,
      cpu_starved: /^Frame 150: /,
      gpu_bound: /^Frame 190: /,
      other_client: /^Frame 240: .*encoder/s,
    })) {
      assert.match(await tipAt('#frames', (await topmost(cause))?.x ?? NaN), tip);
    }

    await browser.mouse('Pressed', '#frames', await xAt(0.1));
    await browser.mouse('Moved', '#frames', await xAt(0.2));
    await browser.mouse('Released', '#frames', await xAt(0.2));
    assert.match(await textOf('#in-view'), /^4\d frames, 4\d to 8\d$/);
    assert.doesNotMatch(await textOf('#tracks'), /400 MHz/);
    assert.equal(await topmost('gpu_bound'), null);
    await browser.click('#zoom-out');
    assert.match(await textOf('#in-view'), /^8\d frames, 2\d to 10\d$/);
    await browser.click('#frames');
    await browser.send('Input.dispatchKeyEvent', { type: 'keyDown', key: 'ArrowRight' });
    await browser.settle();
    assert.match(await textOf('#in-view'), /^8\d frames, 4\d to 12\d$/);
    await browser.click('#zoom-all');
    assert.equal(await textOf('#in-view'), '400 frames, 1 to 400');

    assert.equal((await browser.texts('article')).length, 7);
    const lanes = await browser.call(() =>
      document.querySelector('article > canvas')?.getAttribute('aria-label') ?? '');
    assert.match(lanes, /Thread \d+ render; GPU queue .*; GPU jobs on /);
    assert.match(await tipAt('article > canvas', 500, 45), /^present: /);
    assert.match(await tipAt('article > canvas', 500, 139), /^encoder: 48 ms\njob of another/);

    const byName = ['lighting', 'physics', 'present', 'shadows', 'stream textures', 'update'];
    assert.deepEqual(await sortBy(1), byName);
    assert.deepEqual(await sortBy(1), byName.reverse());
    assert.deepEqual((await sortBy(3)).slice(0, 4),
      ['present', 'update', 'physics', 'stream textures']);
    assert.equal((await sortBy(3)).at(-1), 'present');
  },

  async names() {
    const scope = "</script><script>document.title='taken'</script><!--";
    const pass = '"\'`<img src=x>&amp;\\xff\\xc3\\xe2\\x80\\xae';
    const cells = await browser.texts('td:first-child');
    assert.ok(cells.includes(scope) && cells.includes(pass), cells.join('\n'));
    const titles = await textOf('article h3');
    assert.ok([scope, pass, '<b>x</b>'].every((text) => titles.includes(text)), titles);
    assert.ok((await tipAt('#frames', (await topmost('cpu_bound'))?.x ?? NaN)).includes(scope));
    assert.match(await textOf('#tracks'), /<b>x<\/b>/);
    assert.match(await textOf('title'), /gputap report$/);
    assert.equal((await browser.texts('img, b, script')).length, 2);
  },

  async unknown() {
    assert.match(await textOf('#caveats'), /^INCOMPLETE[^\n]*$/);
    assert.equal(await textOf('#in-view'), '81 frames, 1 to 100');
    assert.match(await tipAt('#frames', await xAt(0.655)), /^Frame 66: 10 ms/);
    assert.equal(await tipAt('#frames', await xAt(0.5)), '');
    assert.match(await tipAt('#tracks canvas', await xAt(0.25)), /^level: 7\n/);
    assert.match(await tipAt('#tracks canvas', await xAt(0.5)), /^level: unknown\n/);
    await browser.click('#more-tracks summary');
    assert.match(await textOf('#more-tracks'), /dead.*unknown/);
    assert.deepEqual(await sortBy(4, 'Counters'), ['level', 'dead']);
    assert.deepEqual(await sortBy(4, 'Counters'), ['level', 'dead']);
    assert.deepEqual(await browser.texts(`${await tableTitled('Counters')} td:nth-child(4)`),
      ['7', '-']);
    assert.deepEqual(await browser.texts(`${await tableTitled('Scopes')} td`),
      ['short', '81', '81.0 us', '81.0 us', '-', '1.00 us', '1.00 us', '1.00 us', '1.00 us']);
    assert.deepEqual(await sortBy(1, 'Scopes that never ended'), ['endless']);
  },

  async traces() {
    assert.match(await textOf('#tables h2'), /trace \d of frame 1: .*not cut\n.*frame 2: .*CUT/);
    assert.match(await textOf('#tables details[open] h3'), /^Batches\n.*\nWork that was not/s);
    assert.match(await textOf('#tables details:not([open])'), /slow.*is not known/);
  },

  async empty() {
    assert.match(await textOf('#summary'), /no frames/);
    assert.equal(await textOf('#in-view'), 'no frames');
  },

  async causes() {
    assert.equal((await browser.texts('#legend li')).length, MOST_CAUSES);
    for (let i = 0; i < MOST_CAUSES; i++) {
      assert.match(await tipAt('#frames', (await topmost(`key${i}`))?.x ?? NaN),
        new RegExp(`^Frame ${i + 1}: 100 ns, slow\ncause ${i}\n`));
    }
  },

  // The times are printed and not checked, as they depend on the machine.
  async million() {
    const loaded = await browser.call(() => performance.now());
    assert.equal(await textOf('#in-view'), '1,000,000 frames, 1 to 1000000');
    const spike = await topmost('cpu_bound');
    assert.ok(spike && spike.y < 20);
    assert.match(await tipAt('#frames', spike.x), /^Frame 654321: 44\.\d ms, slow/);
    assert.match(await textOf('article'), /18,00\d slices left out/);
    assert.match(await tipAt('article > canvas', 800, 45), /^tiny: 2 us/);
    const { size } = statSync(path);
    assert.ok(size < 8e6, `${size} bytes`);

    const redraws = await browser.call(async () => {
      // Callbacks run in the order of their requests, so two of these enclose the page's.
      const stamp = () => new Promise((done) => {
        requestAnimationFrame(() => done(performance.now()));
      });
      const times = [];
      for (let i = 0; i < 21; i++) {
        const begun = stamp();
        document.getElementById('zoom-all')?.click();
        const ended = stamp();
        times.push(await ended - await begun);
      }
      return times.sort((a, b) => a - b);
    });
    console.log(`A million frames: ${(size / 1e6).toFixed(1)} MB, drawn ${loaded.toFixed(0)} ms ` +
      `after opening, and redrawn whole in ${redraws[10].toFixed(1)} ms`);
  },
};

try {
  if (name === 'causes') inventCauses();
  const url = pathToFileURL(path).href;
  await browser.open(url);
  assert.deepEqual(browser.complaints, []);
  await checkTablesAreDrawn();
  if (name === 'million') await cases[name]();
  await checkEveryWindow();
  if (name !== 'million') await cases[name]();
  assert.deepEqual(browser.complaints, []);
  assert.deepEqual(browser.requests, [url]);
} finally {
  await browser.close();
}
