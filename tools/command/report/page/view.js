// The stretch of time that some charts show.
import { Scale } from './scale.js';

const SHORTEST_VIEW_NS = 1000;

export class View {
  /** @param {number} first @param {number} last @param {number} left The pixel of `from`. */
  constructor(first, last, left) {
    this.first = this.from = first;
    this.last = this.to = Math.max(last, first + SHORTEST_VIEW_NS);
    this.left = left;
    /** @type {?[number, number]} What a drag has covered so far. */
    this.drag = null;
    /** @type {import('./canvas.js').Surface[]} */
    this.surfaces = [];
    /** @type {(isPassing: boolean) => void} */
    this.onChange = () => {};
    /** @type {() => number} What stays in place in a zoom by key or button, if it is in view. */
    this.anchor = () => NaN;
  }

  /** @param {number} width */
  scale(width) {
    return new Scale(this.from, this.to, this.left, Math.max(width, this.left + 1));
  }

  isWhole() {
    return this.from <= this.first && this.to >= this.last;
  }

  redraw() {
    for (const surface of this.surfaces) surface.refresh();
  }

  /**
   * @param {number} from @param {number} to
   * @param {boolean} isPassing Whether it is one of many steps, such as those of a wheel.
   */
  show(from, to, isPassing = false) {
    const length = Math.min(Math.max(to - from, SHORTEST_VIEW_NS), this.last - this.first);
    this.from = Math.round(Math.min(Math.max(from, this.first), this.last - length));
    this.to = this.from + Math.round(length);
    this.redraw();
    this.onChange(isPassing);
  }

  showAll() {
    this.show(this.first, this.last);
  }

  /** @param {number} factor Below 1 zooms in. */
  zoom(factor, isPassing = false, around = this.anchor()) {
    const at = around >= this.from && around <= this.to ? around : (this.from + this.to) / 2;
    this.show(at - (at - this.from) * factor, at + (this.to - at) * factor, isPassing);
  }

  /** @param {number} ns */
  pan(ns, isPassing = false) {
    this.show(this.from + ns, this.to + ns, isPassing);
  }

  /**
   * Pans, if that is needed to bring any of that stretch into view.
   * @param {number} from @param {number} to
   */
  reveal(from, to, isPassing = false) {
    if (to <= this.from || from >= this.to) {
      this.pan((from + to - this.from - this.to) / 2, isPassing);
    }
  }
}
