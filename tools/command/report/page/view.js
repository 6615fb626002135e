// The stretch of time that some charts show, and how the pointer and the keys move it.
import { Scale } from './scale.js';

const SHORTEST_VIEW_NS = 1000;
const SHORTEST_DRAG_PIXELS = 5;

export class View {
  /** @param {number} first @param {number} last @param {number} left The pixel of `from`. */
  constructor(first, last, left) {
    this.first = this.from = first;
    this.last = this.to = Math.max(last, first + SHORTEST_VIEW_NS);
    this.left = left;
    /** @type {?[number, number]} What a drag has covered so far. */
    this.selection = null;
    /** @type {import('./canvas.js').Surface[]} */
    this.surfaces = [];
  }

  /** @param {number} width */
  scale(width) {
    return new Scale(this.from, this.to, this.left, Math.max(width, this.left + 1));
  }

  /** @param {number} from @param {number} to */
  show(from, to) {
    const length = Math.min(Math.max(to - from, SHORTEST_VIEW_NS), this.last - this.first);
    this.from = Math.min(Math.max(from, this.first), this.last - length);
    this.to = this.from + length;
    for (const surface of this.surfaces) surface.refresh();
  }

  showAll() {
    this.show(this.first, this.last);
  }

  /** @param {number} factor Below 1 zooms in. */
  zoom(factor, around = (this.from + this.to) / 2) {
    this.show(around - (around - this.from) * factor, around + (this.to - around) * factor);
  }

  /** @param {number} ns */
  pan(ns) {
    this.show(this.from + ns, this.to + ns);
  }

  /** @param {import('./canvas.js').Surface} surface */
  drawSelection(surface) {
    if (!this.selection) return;
    const [from, to] = this.selection.map((ns) => this.scale(surface.width).pixel(ns));
    surface.box('ink', from, 0, to - from, surface.height, 0.15);
  }

  /**
   * Makes a chart follow this view, and lets the pointer and the keys on it move the view.
   * @param {import('./canvas.js').Surface} surface
   * @param {(x: number) => void} [click] Called for a press that did not become a drag.
   */
  attach(surface, click) {
    this.surfaces.push(surface);
    const { canvas } = surface.context;
    /** @param {MouseEvent} event */
    const xOf = (event) => event.clientX - canvas.getBoundingClientRect().left;
    /** @param {MouseEvent} event */
    const timeOf = (event) => this.scale(surface.width).value(xOf(event));
    /** @type {?{x: number, time: number, pans: boolean}} */
    let press = null;

    canvas.addEventListener('pointerdown', (event) => {
      if (event.button !== 0) return;
      press = { x: xOf(event), time: timeOf(event), pans: event.shiftKey };
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener('pointermove', (event) => {
      if (!press) return;
      const selects = !press.pans && Math.abs(xOf(event) - press.x) >= SHORTEST_DRAG_PIXELS;
      this.selection = selects ? [press.time, timeOf(event)] : null;
      this.pan(press.pans ? press.time - timeOf(event) : 0);
    });
    canvas.addEventListener('pointerup', (event) => {
      if (this.selection) this.show(Math.min(...this.selection), Math.max(...this.selection));
      else if (press && !press.pans) click?.(xOf(event));
    });
    canvas.addEventListener('lostpointercapture', () => {
      press = this.selection = null;
      this.pan(0);
    });
    canvas.addEventListener('dblclick', () => this.showAll());

    // A plain wheel still scrolls the page. A pinch on a touchpad comes with Ctrl.
    canvas.addEventListener('wheel', (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(Math.max(-50, Math.min(event.deltaY, 50)) / 100), timeOf(event));
    }, { passive: false });
    canvas.addEventListener('keydown', (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.handleKey(event.key)) {
        event.preventDefault();
      }
    });
  }

  /**
   * Returns whether the key is one that moves the view.
   * @param {string} key
   */
  handleKey(key) {
    const step = (this.to - this.from) / 4;
    if (key === 'ArrowLeft') this.pan(-step);
    else if (key === 'ArrowRight') this.pan(step);
    else if (key === '+' || key === '=') this.zoom(0.5);
    else if (key === '-') this.zoom(2);
    else if (key === '0') this.showAll();
    else return false;
    return true;
  }
}
