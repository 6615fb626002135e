// node checks.mjs CASE CAPTURE...: checks the pages of captures that ../page_test.cpp made.
import assert from 'node:assert/strict';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { exploreByAddress, exploreByKeys, exploreByMouse, exploreByTouch } from './exploring.mjs';
import {
  checkBudgets, checkFindings, checkFrame, checkFramesInView, checkTablesAreDrawn, checkTracks,
} from './figures.mjs';
import {
  blamedBoxes, boxesOf, browser, dragOver, follow, framesInView, labelsDrawn, selectedNumber,
  sortBy, tableTitled, textOf, tipAt, topmost, writePage, xAt,
} from './looking.mjs';

const [name, ...captures] = process.argv.slice(2);
const [capture] = captures;

// Opens a page, and checks what holds for any.
async function openPage(url = writePage(name, capture)) {
  await browser.open(url.href);
  assert.deepEqual(browser.complaints, []);
  await checkTablesAreDrawn();
  if (name !== 'names') assert.equal((await textOf('header, main')).match(/.*`.*/)?.[0], undefined);
  for (const [width, theme] of /** @type {const} */ ([[360, 'dark'], [1200, 'light']])) {
    await browser.setWindow(width, theme, 1500);
    assert.equal(await browser.call(() => document.documentElement.scrollWidth), width);
    if (process.env.GPUTAP_KEEP_PAGES) {
      await browser.savePicture(`${fileURLToPath(url)}.${theme}.png`);
    }
  }
  return url;
}

const MOST_CAUSES = 32;

// Rewrites a page's data to have as many causes as fit, with one slow frame of 100 ns for each.
function inventCauses(url = writePage(name, capture)) {
  const causes =
    Array.from({ length: MOST_CAUSES }, (_, i) => ({ key: `key${i}`, text: `cause ${i}` }));
  const [slow, timed] = [32, 64];
  const frames = Buffer.from(causes.flatMap((_, i) => [i | slow | timed, 100])).toString('base64');
  const invented = { causes, frames, frameCount: MOST_CAUSES, end: 0, cards: [] };
  writeFileSync(url, readFileSync(url, 'utf8').replace(/(?<=application\/json">)[^<]*/,
    (data) => JSON.stringify({ ...JSON.parse(data), ...invented })));
  return url;
}

/**
 * The median time from an action to the end of the drawing that it causes.
 * @param {string[]} fragments Of the address, which are taken in turn.
 */
function timeToShow(fragments) {
  return browser.call(async (hashes) => {
    const times = [];
    for (let i = 0; i < 11; i++) {
      await new Promise(requestAnimationFrame);
      const begun = performance.now();
      location.hash = hashes[i % hashes.length];
      await new Promise(requestAnimationFrame);
      await new Promise((done) => { setTimeout(done); });
      times.push(performance.now() - begun);
    }
    return times.sort((a, b) => a - b)[5].toFixed(0);
  }, fragments);
}

/** @type {Record<string, () => Promise<void>>} */
const cases = {
  async hitches() {
    const url = await openPage();
    assert.match(await textOf('#caveats'), /^SIMULATED/);
    assert.equal(await textOf('#in-view'), 'The whole run: 400 frames, 1 to 400');
    assert.match(await textOf('#legend'), /GPU clocked down12 slow/);
    const { culprits } = await checkFindings(capture);
    assert.equal(await selectedNumber(), culprits[0].worst.frame);
    await browser.setWindow(1366, 'light', 700);
    assert.ok(await browser.call(() => ['problem-list', 'frames', 'verdict'].every((id) =>
      Number(document.getElementById(id)?.getBoundingClientRect().bottom) < innerHeight)));
    await browser.setWindow(1200, 'light');
    await checkFramesInView(capture);
    for (const [cause, tip] of Object.entries({
      cpu_bound: /^Frame 60: .*slow\nCPU-bound in physics/,
      blocked: /^Frame 110: /,
      cpu_starved: /^Frame 150: /,
      gpu_bound: /^Frame 190: /,
      other_client: /^Frame 240: .*encoder/s,
    })) {
      assert.match(await tipAt('#frames', (await topmost(cause))?.x ?? NaN), tip);
    }
    for (const frame of [1, 61, 110, 285, 240]) await checkFrame(capture, frame);
    assert.match(await blamedBoxes() + '', /^encoder: 48 ms\njob of another process[^:]*$/);

    const byName = ['lighting', 'physics', 'present', 'shadows', 'stream textures', 'update'];
    assert.deepEqual(await sortBy(1), byName);
    assert.deepEqual(await sortBy(1), byName.reverse());
    assert.deepEqual((await sortBy(3)).slice(0, 4),
      ['present', 'update', 'physics', 'stream textures']);
    assert.equal((await sortBy(3)).at(-1), 'present');

    await exploreByMouse(capture);
    for (const explore of [exploreByAddress, exploreByKeys, exploreByTouch]) await explore(url);

    const options = ['--from', '100', '--to', '300', '--frame', '120'];
    await browser.open(writePage('range', capture, ...options).href);
    assert.equal(await textOf('#in-view'), 'The whole range: 201 frames, 100 to 300');
    assert.match(await tipAt('#frames', await xAt(0.002)), /^Frame 100: /);
    assert.equal(await selectedNumber(), 120);
    await checkFindings(capture, options.slice(0, 4));
    await checkFramesInView(capture);

    const budgets = ['--budget', 'fps >= 30', '--budget', 'scope:physics < 10ms'];
    await openPage(writePage('budgets', capture, ...budgets));
    await checkBudgets(capture, budgets);
    assert.match(await textOf('#budgets'), /Failed: 1 of 2.*57\.6 fps, met.*38\.1 ms, BROKEN/s);
    assert.equal(await selectedNumber(), 60);
    await browser.click('#frames', await xAt(0.5), 100);
    await browser.click('#budget-list li button');
    assert.equal(await selectedNumber(), 60);
  },

  async stacks() {
    await openPage();
    await checkFindings(capture);
    assert.match(await textOf('#problem-list .current'), /compute.* 20 frames, worst frame 50/);
    await browser.click('#problem-list .current .members button');
    assert.equal(await selectedNumber(), 10);
    for (let slow = 0; slow < 22; slow++) {
      assert.ok(await browser.isShown('#timeline') && await browser.isShown('#flames'));
      assert.match(await textOf('#place'), /It is slow/);
      await browser.press('n');
    }
    assert.equal(await selectedNumber(), 390);

    await checkFrame(capture, 50);
    const flames = (await boxesOf('#flames')).map((row) => row.join('\n'));
    assert.match(flames[0], /^Thread 700 game, running: ~36\.00 ms\ntypically ~8\.00 ms/);
    assert.match(flames[2], /^collect: ~28\.00 ms\n.* \+28\.00 ms\n.*\nsimulate: .*\n.* \+0\.00/);
    await checkFrame(capture, 125);
    assert.match(await blamedBoxes() + '', /^glLinkProgram: 60 ms\ndriver call[^:]*$/);
    assert.match(await boxesOf('#flames') + '', /in driver calls.*load: ~60\.00 ms/s);
    await checkFrame(capture, 205);
    assert.match(await textOf('#stack-list'), /level\.pak.*stream\.cpp:12/s);
    assert.match(await boxesOf('#timeline') + '', /stream: ~\d+ ms asleep.*unzip: ~24 ms running/s);
  },

  async passes() {
    await openPage();
    const { width } = await browser.placeOf('#timeline canvas');
    const outline = await topmost('blame', '#timeline canvas');
    assert.match(await tipAt('#timeline canvas', width / 2, Number(outline?.y) + 5), /^blur: 30 /);
    // The thread's scopes typically take 6 of its 33 ms.
    const growth = await topmost('slice-grown', '#flames canvas');
    assert.ok(Math.abs(Number(growth?.x) / width - 6 / 33) < 0.01);
    await checkFrame(capture, 60);
    const rows = (await boxesOf('#timeline')).map((row) =>
      row.filter((tip) => tip.includes('of frame 60')).map((tip) => tip.split('\n')[0]).join());
    assert.deepEqual(rows.filter(Boolean),
      ['submit: 32 ms', 'bloom: 2 ms,glow: 30 ms', 'blur: 2 ms,blur: 30 ms']);
    assert.match(await blamedBoxes() + '', /^blur: 30 ms\nGPU span of frame 60[^:]*$/);
    assert.deepEqual((await boxesOf('#flames')).slice(-2).flat().map((tip) => tip.split('\n')[0]),
      ['glow: 30.00 ms', 'bloom: 2.00 ms', 'blur: 30.00 ms', 'blur: 2.00 ms']);
  },

  async bounds() {
    await openPage();
    const pass = async () => (await boxesOf('#flames')).flat().find((tip) => tip.startsWith('ui'));
    await checkFrame(capture, 40);
    assert.match(await pass() ?? '', /^ui: at most 60\.00 ms\nWhether it grew is unknown/);
    await checkFrame(capture, 60);
    assert.match(await pass() ?? '', /^ui: at most 60\.00 ms\ntypically at most 10\.00 ms, so/);
  },

  async samples() {
    await openPage();
    await checkFrame(capture, 50);
    assert.deepEqual((await blamedBoxes()).map((tip) => tip.split('\n')[0]),
      [40, 4, 8].map((length) => `collect: ~${length} ms running`));
  },

  async window() {
    await openPage();
    await checkFrame(capture, 20);
    assert.match(await boxesOf('#timeline') + '', /frame 20: 150\.00 ms.*present: 386 us/s);
    assert.equal(await tipAt('#frames', await xAt(0.501), 8), 'level loaded: a mark at 501 ms');
    const figures = () => browser.texts('#tracks .track > .quiet');
    assert.deepEqual(await figures(), ['46% to 90%, mean 72.4%', '46% to 90%, mean 72.4%',
      '10 MiB/s to 190 MiB/s, mean 100 MiB/s', '100 to 250']);
    assert.match(await textOf(await tableTitled('Counters')), /memory\.busy.*46\.0%.*90\.0%/);
    assert.ok((await labelsDrawn(() => follow('from=0.1&to=0.3'))).includes('190 MiB/s'));
    assert.deepEqual(await figures(), ['46%', '46%', '30 MiB/s to 50 MiB/s, mean 40 MiB/s', '100']);
  },

  async real() {
    let levels = 0;
    for (const path of captures) {
      await openPage(writePage(basename(path, '.gputap'), path));
      const { worst } = await checkFindings(path);
      await checkFramesInView(path);
      levels += await checkTracks(path);
      await dragOver(0.55, 0.8);
      await checkFramesInView(path);
      const [ordinary] = await framesInView();
      await checkFrame(path, ordinary);
      for (const { frame } of worst.slice(0, 2)) await checkFrame(path, frame);
    }
    assert.notEqual(levels, 0);
  },

  async names() {
    await openPage();
    const scope = "</script><script>document.title='taken'</script><!--";
    const pass = '"\'`<img src=x>&amp;\\xff\\xc3\\xe2\\x80\\xae';
    const cells = await browser.texts('td:first-child');
    assert.ok(cells.includes(scope) && cells.includes(pass), cells.join('\n'));
    const titles = await textOf('#worst-list');
    assert.ok([scope, pass, '<b>x</b>'].every((text) => titles.includes(text)), titles);
    assert.ok((await tipAt('#frames', (await topmost('cpu_bound'))?.x ?? NaN)).includes(scope));
    await follow('frame=190');
    assert.ok((await blamedBoxes())[0].startsWith(pass));
    assert.match(await textOf('#tracks'), /<b>x<\/b>/);
    assert.match(await textOf('title'), /gputap report$/);
    assert.equal((await browser.texts('img, b, script')).length, 2);
  },

  async unknown() {
    await openPage();
    assert.match(await textOf('#caveats'), /^INCOMPLETE[^\n]*$/);
    assert.equal(await textOf('#in-view'), 'The whole run: 81 frames, 1 to 100');
    assert.match(await tipAt('#frames', await xAt(0.655)), /^Frame 66: 10 ms/);
    assert.equal(await tipAt('#frames', await xAt(0.5)), '');
    await follow('frame=41');
    assert.match(await textOf('#verdict'), /^Frame 41\. Its time is unknown/);
    await browser.press('ArrowRight');
    assert.equal(await selectedNumber(), 61);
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
    await openPage();
    assert.match(await textOf('#tables h2'), /trace \d of frame 1: .*not cut\n.*frame 2: .*CUT/);
    assert.match(await textOf('#tables details[open] h3'), /^Batches\n.*\nWork that was not/s);
    assert.match(await textOf('#tables details:not([open])'), /slow.*is not known/);
  },

  async empty() {
    await openPage();
    assert.ok(await browser.isShown('#advice') && !await browser.isShown('#frames'));
    assert.match(await boxesOf('#timeline') + '', /^bake: 800 ms/);
  },

  async causes() {
    await openPage(inventCauses());
    assert.equal((await browser.texts('#legend li')).length, MOST_CAUSES);
    for (let i = 1; i < MOST_CAUSES; i++) {
      assert.match(await tipAt('#frames', (await topmost(`key${i}`))?.x ?? NaN),
        new RegExp(`^Frame ${i + 1}: 100 ns, slow\ncause ${i}\n`));
    }
  },

  // The times are printed and not checked, as they depend on the machine.
  async million() {
    const begun = performance.now();
    const url = writePage(name, capture);
    const written = (performance.now() - begun) / 1000;
    await browser.open(url.href);
    const loaded = await browser.call(() => performance.now());
    assert.equal(await textOf('#in-view'), 'The whole run: 1,000,000 frames, 1 to 1000000');
    const spike = await topmost('cpu_bound');
    assert.ok(spike && spike.y < 32);
    assert.match(await tipAt('#frames', spike.x), /^Frame 654321: 44\.\d ms, slow/);
    assert.match(await textOf('#timeline-notes'), /18,00\d shortest slices/);
    assert.match(await tipAt('#timeline canvas', 400, 45), /^tiny: 2 us/);
    await follow('frame=999999');
    assert.match(await textOf('#account'), /CPU time4\.00 ms/);
    assert.match(await textOf('#lacking'), /--frame 999999/);
    await dragOver(0.2, 0.9);
    await checkFramesInView(capture);
    const { size } = statSync(url);
    assert.ok(size < 18e6, `${size} bytes`);
    console.log(`A million frames: ${(size / 1e6).toFixed(1)} MB, written in ` +
      `${written.toFixed(1)} s, drawn ${loaded.toFixed(0)} ms after opening, zoomed to nearly ` +
      `all in ${await timeToShow(['from=1', 'from=2'])} ms and to 1% in ` +
      `${await timeToShow(['from=1&to=44', 'from=2&to=45'])} ms`);
  },
};

try {
  await browser.start();
  await cases[name]();
  assert.deepEqual(browser.complaints, []);
  assert.deepEqual(browser.requests.filter((url) => !/^file:[^#]*\.html$/.test(url)), []);
} finally {
  await browser.close();
}
