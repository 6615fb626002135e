// Explores the page of tests/command/hitches.hpp by mouse, by address, by keys and by touch.
import assert from 'node:assert/strict';
import { checkFramesInView } from './figures.mjs';
import {
  browser, dragOver, follow, framesInView, selectedNumber, textOf, tipAt, topmost, xAt,
} from './looking.mjs';

const ALL = [1, 400];
const address = () => browser.call(() => location.hash);
const shown = async () => [await selectedNumber(), ...await framesInView()];

async function countInView() {
  const [first, last] = await framesInView();
  return last - first + 1;
}

// A wheel or a finger changes the address only once it has come to rest.
function zoomedAddress() {
  return browser.call(async () => {
    while (!location.hash.includes('from=')) await new Promise(requestAnimationFrame);
  });
}

// The frame under the flag that marks the selected one.
async function markedFrame() {
  const flag = await topmost('accent');
  assert.ok(flag && flag.y === 0);
  return tipAt('#frames', flag.x + 30);
}

/** @param {string} capture */
export async function exploreByMouse(capture) {
  await browser.click('#frames', (await topmost('gpu_bound'))?.x, 60);
  assert.equal(await selectedNumber(), 190);
  assert.match(await textOf('#problem-list .current'), /shadows/);

  assert.match(await textOf('#tracks'), /gpu\.frequency.*400 MHz to 1\.2 GHz.*encoder client/);
  await dragOver(0.1, 0.2);
  assert.match(await textOf('#in-view'), /^In view: 4\d frames, 4\d to 8\d$/);
  await checkFramesInView(capture);
  assert.match(await textOf('#legend'), /^CPU-bound1 slow[^\d]*4\d$/);
  assert.doesNotMatch(await textOf('#tracks'), /400 MHz/);
  assert.equal(await topmost('gpu_bound'), null);
  assert.deepEqual(await browser.texts('.whole'), Array(4).fill('whole run'));

  await browser.click('#frames', await xAt(0.9), 100);
  assert.match(await textOf('#verdict'), /^Frame (7|8)\d took 16\.67 ms: /);
  assert.match(await textOf('#place'), /It is not slow/);
  assert.ok(await browser.isShown('#timeline'));

  // A jump keeps the zoom, brings its frame into view, and marks it.
  await browser.click('#worst-list li:first-child button');
  assert.equal(await selectedNumber(), 240);
  assert.ok(await countInView() < 50);
  assert.match(await markedFrame(), /^Frame 240: /);

  const [before] = await framesInView();
  await dragOver(0.75, 0.25, { modifiers: 8 });
  assert.ok((await framesInView())[0] > before + 15);
  await browser.click('#frames', 300, 60, { clickCount: 2 });
  assert.deepEqual(await framesInView(), ALL);

  // A tooltip follows a zoom under a pointer that rests, and goes when the page scrolls.
  const x = await xAt(0.05);
  assert.match(await tipAt('#frames', x), /^Frame 2\d: /);
  await browser.call(() => document.querySelector('#chart-controls button')
    ?.dispatchEvent(new Event('click')));
  await browser.settle();
  assert.match(await textOf('#tip'), /^Frame 1\d\d: /);
  await browser.call(() => scrollBy(0, 50));
  await browser.settle();
  assert.ok(!await browser.isShown('#tip'));

  await follow('frame=60');
  await browser.mouse('Wheel', '#frames', x, 60, { modifiers: 2, deltaX: 0, deltaY: -50 });
  await zoomedAddress();
  assert.ok(await countInView() < 300);
}

/** @param {URL} url */
export async function exploreByAddress(url) {
  await browser.open(url.href);
  const steps = [await shown()];
  await browser.click('#problem-list > li:nth-child(3) > button');
  steps.push(await shown());
  await dragOver(0.5, 0.7);
  steps.push(await shown());
  assert.equal(new Set(steps.map(String)).size, 3);
  const link = await address();
  assert.match(link, /^#frame=\d+&from=3\.\d+&to=4\.\d+$/);

  await browser.load('Page.reload');
  assert.deepEqual(await shown(), steps[2]);
  for (const [by, step] of [[-1, 1], [-1, 0], [2, 2]]) {
    await browser.go(by);
    assert.deepEqual(await shown(), steps[step]);
  }
  await browser.click('#logarithmic');
  assert.equal(await address(), `${link}&scale=log`);
  await browser.open(`${url}${link}&scale=log`);
  assert.deepEqual(await shown(), steps[2]);
  assert.equal((await browser.texts('#logarithmic:checked')).length, 1);

  for (const frame of ['401', '<b>', '']) {
    await follow(`frame=${frame}&from=9&to=x`);
    assert.deepEqual(await shown(), steps[0]);
    assert.match(await textOf('#notice'), RegExp(`^There is no frame ${frame} .*from 1 to 400`));
  }
}

/** @param {URL} url */
export async function exploreByKeys(url) {
  await browser.open(`${url}#frame=60`);
  for (const [keys, frame] of /** @type {const} */ (
    [['ArrowRight', 61], ['n', 110], ['n n', 190], ['ArrowLeft', 189], ['p', 150]])) {
    await browser.press(...keys.split(' '));
    assert.equal(await selectedNumber(), frame);
  }
  await browser.press('z');
  assert.deepEqual(await framesInView(), [120, 180]);
  await browser.press('Shift+ArrowRight');
  assert.deepEqual(await shown(), [150, 135, 194]);
  await browser.press('+');
  assert.ok(await countInView() < 35);
  await browser.press('-', '-');
  assert.ok(await countInView() > 110);
  await browser.press('0', '?');
  assert.deepEqual(await framesInView(), ALL);
  assert.ok(await browser.isShown('#help'));
  await browser.press('Escape');
  assert.ok(!await browser.isShown('#help'));

  /** @param {string} selector */
  const tabTo = async (selector) => {
    for (let tabs = 0; (await browser.texts(`${selector}:focus`)).length === 0; tabs++) {
      assert.ok(tabs < 60, `Tab does not reach ${selector}`);
      await browser.send('Input.dispatchKeyEvent',
        { type: 'keyDown', key: 'Tab', windowsVirtualKeyCode: 9 });
    }
  };
  await tabTo('#worst-list button');
  await browser.press('Enter');
  assert.equal(await selectedNumber(), 240);
  await tabTo('#frame-number');
  await browser.press('6', '0', 'Enter');
  assert.deepEqual(await shown(), [60, ...ALL]);
  await tabTo('#timeline canvas');
  await browser.press('ArrowDown');
  assert.match(await textOf('#tip'), /^physics: 38.*blames it/s);
  await browser.press('ArrowUp');
  assert.match(await textOf('#tip'), /^update: /);
  await browser.press('ArrowDown', 'Enter');
  assert.match(await tipAt('#timeline canvas', 5, 65), /^physics: 38/);
  assert.deepEqual(await shown(), [60, ...ALL]);
}

/** @param {URL} url */
export async function exploreByTouch(url) {
  await browser.send('Emulation.setTouchEmulationEnabled', { enabled: true });
  await browser.setWindow(420, 'light');
  await browser.open(url.href);
  await browser.touch('#frames', 60, [((await topmost('blocked'))?.x ?? NaN) + 3]);
  assert.equal(await selectedNumber(), 110);
  assert.match(await textOf('#tip:not([hidden])'), /^Frame 110: /);

  await browser.touch('#frames', 60, [200, 240], [180, 260], [120, 320]);
  await zoomedAddress();
  assert.ok(Math.abs(await countInView() - 80) < 8, await textOf('#in-view'));
  const [before] = await framesInView();
  await browser.touch('#frames', 60, [300], [250], [140]);
  assert.ok(Math.abs((await framesInView())[0] - before - 40) < 8, await textOf('#in-view'));
  assert.equal(await selectedNumber(), 110);

  await browser.touch('#timeline canvas', 85, [150]);
  assert.match(await textOf('#tip:not([hidden])'), /^stream textures: 2\d/);
  await browser.touch('#next-slow', 15, [15]);
  assert.equal(await selectedNumber(), 150);
  assert.ok(!await browser.isShown('#tip'));
  await browser.send('Emulation.setTouchEmulationEnabled', { enabled: false });
  await browser.setWindow(1200, 'light');
}
