// Writes pages, opens them in one browser, and reads what they show.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Browser } from './browser.mjs';

export const browser = new Browser();
const GUTTER = 72;

/** @param {string} capture @param {...(string | number)} options */
export function report(capture, ...options) {
  const { status, stdout, stderr } = spawnSync('gputap',
    ['report', capture, ...options.map(String)], { encoding: 'utf8', maxBuffer: Infinity });
  assert.ok(status === 0 || status === 1 && options.includes('--budget'), stderr);
  return stdout;
}

/** @param {string} name @param {string} capture @param {...(string | number)} options */
export function writePage(name, capture, ...options) {
  const url = pathToFileURL(join(process.env.GPUTAP_KEEP_PAGES ?? '.', `${name}.html`));
  report(capture, '--html', decodeURIComponent(url.pathname), ...options);
  return url;
}

/** @param {string} selector */
export const textOf = async (selector) => (await browser.texts(selector)).join('\n');

/** @param {string} selector @param {number} x */
export async function tipAt(selector, x, y = 20) {
  await browser.mouse('Moved', selector, x, y);
  return textOf('#tip:not([hidden])');
}

/** @param {number} share Of the width of the charts. */
export async function xAt(share) {
  const width = await browser.call(() => document.getElementById('frames')?.clientWidth ?? NaN);
  return GUTTER + share * (width - GUTTER);
}

/**
 * The topmost pixel that has a cause's colour, fully opaque, in a chart.
 * @param {string} key A cause's, or the name of another colour of page.css.
 */
export function topmost(key, selector = '#frames') {
  return browser.call((which, where) => {
    const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector(where));
    const copy = new OffscreenCanvas(canvas.width, canvas.height)
      .getContext('2d', { willReadFrequently: true });
    if (!copy) throw new Error('no canvas');
    copy.drawImage(canvas, 0, 0);
    /** @type {{causes: {key: string}[]}} */
    const { causes } = JSON.parse(document.getElementById('data')?.textContent ?? '');
    const position = causes.findIndex((cause) => cause.key === which);
    copy.fillStyle = getComputedStyle(canvas)
      .getPropertyValue(position < 0 ? `--${which}` : `--cause-${position}`);
    copy.fillRect(0, 0, 1, 1);
    const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
    const pixels = new Uint32Array(data.buffer);
    const at = pixels.indexOf(pixels[0], 1);
    return at < 0 ? null : { x: at % canvas.width, y: Math.floor(at / canvas.width) };
  }, key, selector);
}

/**
 * A selector for the table that has this title.
 * @param {string} title
 */
export async function tableTitled(title) {
  const position = await browser.call((which) => [...document.querySelectorAll('#tables > *')]
    .findIndex((child) => child.querySelector('h2')?.textContent === which), title);
  assert.notEqual(position, -1, title);
  return `#tables > :nth-child(${position + 1})`;
}

/**
 * Presses a column's heading, and gives the rows' names.
 * @param {number} column From 1.
 */
export async function sortBy(column, title = 'Scopes') {
  const table = await tableTitled(title);
  await browser.click(`${table} th:nth-child(${column}) button`);
  return browser.texts(`${table} td:first-child`);
}

export const selectedNumber = async () => Number((await textOf('#verdict')).match(/\d+/)?.[0]);

// The numbers of the first and the last frame in view.
export async function framesInView() {
  return (await textOf('#in-view')).match(/(\d+) to (\d+)$/)?.slice(1).map(Number) ?? [];
}

/** @param {string} fragment Of the address, as a link or a reader would change it. */
export async function follow(fragment) {
  await browser.call((hash) => { location.hash = hash; }, fragment);
  await browser.settle();
}

/** @param {number} from @param {number} to Shares of the chart's width. */
export async function dragOver(from, to, more = {}) {
  await browser.mouse('Pressed', '#frames', await xAt(from), 60, more);
  await browser.mouse('Moved', '#frames', await xAt(to), 60, more);
  await browser.mouse('Released', '#frames', await xAt(to), 60, more);
}

/**
 * The tooltip of every box of a timeline or a flame graph, by row, as the arrow keys reach them.
 * @param {string} section
 */
export function boxesOf(section) {
  return browser.call((which) => {
    const canvas = /** @type {HTMLElement} */ (document.querySelector(`${which} canvas`));
    const tip = /** @type {HTMLElement} */ (document.getElementById('tip'));
    canvas.focus();
    /** @param {string} key Returns whether it led to another box. */
    const step = (key) => {
      const place = () => `${tip.textContent} ${parseFloat(tip.style.top) + scrollY}`;
      const before = place();
      canvas.dispatchEvent(new KeyboardEvent('keydown', { key, bubbles: true, cancelable: true }));
      return place() !== before;
    };
    const rows = [];
    while (step('ArrowUp'));
    do {
      while (step('ArrowLeft'));
      const row = [tip.textContent ?? ''];
      while (step('ArrowRight')) row.push(tip.textContent ?? '');
      rows.push(row);
    } while (step('ArrowDown'));
    canvas.blur();
    return rows;
  }, section);
}

/**
 * Every text that the charts draw during an action.
 * @param {() => Promise<void>} act
 */
export async function labelsDrawn(act) {
  await browser.call(() => {
    const { prototype, prototype: { fillText } } = CanvasRenderingContext2D;
    prototype.fillText = function (...values) {
      document.body.dataset.labels += `\n${values[0]}`;
      fillText.apply(this, values);
    };
  });
  await act();
  return browser.call(() => document.body.dataset.labels?.split('\n') ?? []);
}

export async function blamedBoxes() {
  return (await boxesOf('#timeline')).flat().filter((tip) => tip.includes('blames'));
}
