// What the reader is looking at: the selected frame, and the stretch of the run that is in view.
import { GUTTER } from './canvas.js';
import { CAUSE_BITS, PAUSE, SLOW, lastAtMost, unpackFrames, unpackProblem } from './data.js';
import { byId } from './dom.js';
import { View } from './view.js';

export class Explorer {
  /** @param {import('./report.js').Report} report */
  constructor(report) {
    this.report = report;
    this.frames = unpackFrames(report);
    this.cards = new Map(report.cards.map((card) => [card.index, card]));
    this.problems = report.problems.map((problem) =>
      ({ ...problem, indices: unpackProblem(problem) }));
    this.whole = report.isRange ? 'whole range' : 'whole run';

    this.index = report.opening ?? -1;
    const { count, begins, times } = this.frames;
    const end = count === 0 ? 0 : begins[count - 1] + (times[count - 1] || 0);
    this.view = new View(report.begin, Math.max(report.end, end), GUTTER);
    this.view.onChange = (isPassing) => this.announce(isPassing);
    this.view.anchor = () => (begins[this.index] + this.endOf(this.index)) / 2;
    this.isLogarithmic = false;

    /** @type {((isPassing: boolean) => void)[]} */
    this.listeners = [];
    this.isAnnouncing = false;
  }

  /** @param {(isPassing: boolean) => void} listener Called once after each action of the reader. */
  listen(listener) {
    this.listeners.push(listener);
  }

  /**
   * Calls `update` whenever what `keyOf` returns has changed, and at first.
   * @param {() => unknown} keyOf @param {() => void} update
   */
  follow(keyOf, update) {
    /** @type {unknown} */
    let before;
    this.listen(() => {
      if (before === keyOf()) return;
      before = keyOf();
      update();
    });
  }

  announce(isPassing = false) {
    if (this.isAnnouncing) return;
    this.isAnnouncing = true;
    queueMicrotask(() => {
      this.isAnnouncing = false;
      for (const listener of this.listeners) listener(isPassing);
    });
  }

  /** @param {boolean} isLogarithmic */
  setLogarithmic(isLogarithmic) {
    this.isLogarithmic = isLogarithmic;
    this.announce();
  }

  /**
   * A frame whose end is unknown lasts until the next, or as long as the capture.
   * @param {number} index
   */
  endOf(index) {
    const { begins, times } = this.frames;
    return times[index] >= 0 ? begins[index] + times[index] : begins[index + 1] ?? this.view.last;
  }

  /**
   * The first and the last frame of which any part is in view. With none, the first is greater.
   * @returns {[number, number]}
   */
  inView() {
    const { view, frames: { begins, count } } = this;
    if (view.isWhole()) return [0, count - 1];
    const before = lastAtMost(begins, view.from);
    return [before >= 0 && this.endOf(before) > view.from ? before : before + 1,
      lastAtMost(begins, view.to - 1)];
  }

  /** @param {number} index */
  headlineOf(index) {
    const { times, flags } = this.frames;
    return this.cards.get(index)?.headline ?? (Number.isNaN(times[index])
      ? 'Its time is unknown, as the capture does not show its end.'
      : this.report.causes[flags[index] & CAUSE_BITS].text);
  }

  /**
   * The position of a frame's problem, or -1.
   * @param {number} index
   */
  problemOf(index) {
    return this.problems.findIndex(({ indices }) => indices[lastAtMost(indices, index)] === index);
  }

  /**
   * The position of the frame that has this number, or -1.
   * @param {number} number
   */
  numbered(number) {
    const index = lastAtMost(this.frames.numbers, number);
    return this.frames.numbers[index] === number ? index : -1;
  }

  /** @param {number} [index] Nothing happens unless there is such a frame. */
  select(index = -1, isPassing = false) {
    if (index < 0 || index >= this.frames.count) return;
    this.index = index;
    byId('notice').textContent = '';
    this.view.reveal(this.frames.begins[index], this.endOf(index), isPassing);
    this.announce(isPassing);
  }

  /** @param {string} typed A frame's number. The reader is told if there is no such frame. */
  selectNumber(typed) {
    const { numbers, count } = this.frames;
    const index = /\d/.test(typed) ? this.numbered(Number(typed.replaceAll(',', ''))) : -1;
    this.select(index);
    if (index >= 0) return;
    byId('notice').textContent = `There is no frame ${typed.slice(0, 40)} on this page. ` +
      `Its frames are numbered from ${numbers[0]} to ${numbers[count - 1]}.`;
  }

  /**
   * The position of the nearest slow frame or pause in that direction, or -1.
   * @param {number} direction
   */
  nextSlow(direction) {
    const { flags, count } = this.frames;
    for (let at = this.index + direction; at >= 0 && at < count; at += direction) {
      if (flags[at] & (SLOW | PAUSE)) return at;
    }
    return -1;
  }

  zoomToSelected() {
    const neighbours = 30;
    const { index, frames: { begins, count } } = this;
    this.view.show(begins[Math.max(0, index - neighbours)],
      this.endOf(Math.min(count - 1, index + neighbours)));
  }
}
