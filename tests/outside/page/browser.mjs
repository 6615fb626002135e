// Drives headless Chromium by its DevTools protocol, over a pair of pipes. No socket is opened.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const FLAGS = ['--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-sync',
  '--disable-background-networking', '--disable-component-update', '--disable-dev-shm-usage',
  '--host-resolver-rules=MAP * ~NOTFOUND', '--remote-debugging-pipe', '--hide-scrollbars',
  ...process.getuid?.() === 0 ? ['--no-sandbox'] : []];

const COMPLAINTS = ['Runtime.exceptionThrown', 'Runtime.consoleAPICalled', 'Log.entryAdded'];

/** @type {Record<string, number>} */
const KEY_CODES = { Tab: 9, Enter: 13, Escape: 27 };

export class Browser {
  constructor() {
    /** @type {string[]} Whatever reached the console, which includes breaches of the policy. */
    this.complaints = [];
    /** @type {string[]} */
    this.requests = [];
    /** @type {Map<number | string, (message: any) => void>} By a call's id or an event's name. */
    this.waiting = new Map();
    this.calls = 0;
    /** @type {string | undefined} */
    this.session = undefined;
    this.profile = mkdtempSync(join(tmpdir(), 'gputap-chromium-'));
    this.child = spawn('chromium', [...FLAGS, `--user-data-dir=${this.profile}`],
      { stdio: ['ignore', 'ignore', 'inherit', 'pipe', 'pipe'] });
    this.exited = once(this.child, 'exit');
    this.commands = /** @type {import('node:stream').Writable} */ (this.child.stdio[3]);
    let partial = '';
    /** @type {import('node:stream').Readable} */ (this.child.stdio[4]).setEncoding('utf8')
      .on('data', (text) => {
        const messages = (partial + text).split('\0');
        partial = messages.pop() ?? '';
        for (const message of messages) this.receive(JSON.parse(message));
      });
  }

  /** @param {any} message */
  receive(message) {
    const { id, method, params } = message;
    if (method === 'Network.requestWillBeSent') this.requests.push(params.request.url);
    if (COMPLAINTS.includes(method)) this.complaints.push(JSON.stringify(params));
    this.waiting.get(id ?? method)?.(message);
  }

  /** @param {number | string} key @returns {Promise<any>} */
  next(key) {
    return Promise.race([new Promise((resolve) => { this.waiting.set(key, resolve); }),
      this.exited.then(() => { throw new Error('Chromium exited'); })]);
  }

  /** @param {string} method */
  async send(method, params = {}) {
    const id = ++this.calls;
    this.commands.write(`${JSON.stringify({ id, method, params, sessionId: this.session })}\0`);
    const { result, error } = await this.next(id);
    if (error) throw new Error(`${method}: ${error.message}`);
    return result;
  }

  async start() {
    const { targetId } = await this.send('Target.createTarget', { url: 'about:blank' });
    const attached = await this.send('Target.attachToTarget', { targetId, flatten: true });
    this.session = attached.sessionId;
    for (const domain of ['Page', 'Runtime', 'Log', 'Network']) await this.send(`${domain}.enable`);
    await this.setWindow(1100, 'light');
  }

  /** @param {string} url It is loaded anew, even if only its fragment differs. */
  async open(url) {
    for (const next of ['about:blank', url]) await this.load('Page.navigate', { url: next });
  }

  /** @param {string} method */
  async load(method, params = {}) {
    await Promise.all([this.next('Page.loadEventFired'), this.send(method, params)]);
    await this.settle();
  }

  /** @param {number} steps Below 0 is Back. */
  async go(steps) {
    await this.call((by) => new Promise((done) => {
      addEventListener('popstate', () => done(null), { once: true });
      history.go(by);
    }), steps);
    await this.settle();
  }

  /** @param {number} width @param {'light' | 'dark'} theme */
  async setWindow(width, theme, height = 1000) {
    await this.send('Emulation.setDeviceMetricsOverride',
      { width, height, deviceScaleFactor: 1, mobile: false });
    await this.send('Emulation.setEmulatedMedia',
      { features: [{ name: 'prefers-color-scheme', value: theme }] });
    await this.settle();
  }

  /**
   * Calls a function in the page, where it sees nothing of this file.
   * @template {unknown[]} Values
   * @template Result
   * @param {(...values: Values) => Result} inPage
   * @param {Values} values
   * @returns {Promise<Awaited<Result>>}
   */
  async call(inPage, ...values) {
    const { result, exceptionDetails } = await this.send('Runtime.evaluate', {
      expression: `(${inPage})(...${JSON.stringify(values)})`,
      awaitPromise: true,
      returnByValue: true,
    });
    if (exceptionDetails) throw new Error(result.description);
    return result.value;
  }

  // Until all that was asked for has been drawn.
  settle() {
    return this.call(() => new Promise((done) => {
      requestAnimationFrame(() => requestAnimationFrame(done));
    }));
  }

  /** @param {string} selector */
  texts(selector) {
    return this.call((which) =>
      [...document.querySelectorAll(which)].map((found) => found.textContent ?? ''), selector);
  }

  /** @param {string} selector */
  isShown(selector) {
    return this.call((which) => document.querySelector(which)?.checkVisibility(), selector);
  }

  /**
   * Scrolls to an element, and tells where it then is.
   * @param {string} selector
   */
  async placeOf(selector) {
    const { hasScrolled, ...place } = await this.call((which) => {
      const found = document.querySelector(which);
      if (!found) throw new Error(`there is no ${which}`);
      const before = scrollY;
      found.scrollIntoView({ block: 'nearest' });
      const { left, top, width } = found.getBoundingClientRect();
      return { left, top, width, hasScrolled: scrollY !== before };
    }, selector);
    if (hasScrolled) await this.settle();
    return place;
  }

  /**
   * At so many pixels from an element's top left corner.
   * @param {'Moved' | 'Pressed' | 'Released' | 'Wheel'} action
   * @param {string} selector @param {number} x
   */
  async mouse(action, selector, x, y = 20, more = {}) {
    const { left, top } = await this.placeOf(selector);
    await this.send('Input.dispatchMouseEvent',
      { type: `mouse${action}`, x: left + x, y: top + y, button: 'left', clickCount: 1, ...more });
    if (action !== 'Pressed') await this.settle();
  }

  /** @param {string} selector */
  async click(selector, x = 6, y = 10, more = {}) {
    await this.mouse('Pressed', selector, x, y, more);
    await this.mouse('Released', selector, x, y, more);
  }

  /** @param {string[]} keys Such as "n", "Enter" or "Shift+ArrowLeft". */
  async press(...keys) {
    for (const name of keys) {
      const key = name.replace('Shift+', '');
      const event = { key, modifiers: key === name ? 0 : 8, windowsVirtualKeyCode: KEY_CODES[key] };
      const text = key === 'Enter' ? '\r' : key.length === 1 ? key : undefined;
      await this.send('Input.dispatchKeyEvent', { type: 'keyDown', text, ...event });
      await this.send('Input.dispatchKeyEvent', { type: 'keyUp', ...event });
    }
    await this.settle();
  }

  /**
   * Puts fingers on an element, moves them and lifts them.
   * @param {string} selector @param {number} y @param {number[][]} steps Each finger's x.
   */
  async touch(selector, y, ...steps) {
    const { left, top } = await this.placeOf(selector);
    for (const [at, fingers] of [...steps, []].entries()) {
      await this.send('Input.dispatchTouchEvent', {
        type: at === 0 ? 'touchStart' : fingers.length ? 'touchMove' : 'touchEnd',
        touchPoints: fingers.map((x, id) => ({ x: left + x, y: top + y, id })),
      });
    }
    await this.settle();
  }

  /** @param {string} path */
  async savePicture(path) {
    writeFileSync(path, Buffer.from((await this.send('Page.captureScreenshot')).data, 'base64'));
  }

  async close() {
    this.child.kill();
    await this.exited;
    // Its helpers write to the profile for a moment more. Unlike rmSync's, these retries look for
    // new files.
    await rm(this.profile, { recursive: true, force: true, maxRetries: 20 });
  }
}
