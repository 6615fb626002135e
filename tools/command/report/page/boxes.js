// Rows of labelled boxes on a time axis, which is what a timeline and a flame graph both are.
import { AXIS_HEIGHT, Surface, color } from './canvas.js';
import { byId, isBrowsersKey } from './dom.js';
import { attachGestures, drawDrag, makeZoomButtons, moveByKey } from './gestures.js';
import { Scale } from './scale.js';
import { showTipAt, showTips } from './tips.js';
import { View } from './view.js';

export const ROW_HEIGHT = matchMedia('(pointer: coarse)').matches ? 24 : 18;

/**
 * @typedef {object} Box
 * @property {number} begin
 * @property {number} length
 * @property {number} y
 * @property {string} fill
 * @property {string} name
 * @property {string} label The name and the time.
 * @property {() => string} describe
 * @property {number} [grown] The share of it, at its end, that is drawn as growth.
 * @property {boolean} [isBlamed]
 * @property {boolean} [isUnsure]
 *
 * @typedef {object} Layout
 * @property {Box[]} boxes
 * @property {{text: string, y: number}[]} headings
 * @property {number} height
 * @property {[number, number]} extent
 * @property {[number, number]} lit The stretch that stands out from its surroundings.
 */

export class BoxChart {
  /** @param {string} id Of a section with a canvas, and a place for buttons. */
  constructor(id) {
    this.section = byId(id);
    this.canvas = /** @type {HTMLCanvasElement} */ (this.section.querySelector('canvas'));
    this.view = new View(0, 0, 0);
    /** @type {Layout} */
    this.layout = { boxes: [], headings: [], height: 0, extent: [0, 0], lit: [0, 0] };
    /** @type {Box | undefined} The one that was last clicked, or reached by keys. */
    this.cursor = undefined;
    this.view.anchor = () => (this.cursor ? this.cursor.begin + this.cursor.length / 2 : NaN);
    this.surface = new Surface(this.canvas, () => this.draw());
    this.section.querySelector('.controls')?.append(makeZoomButtons(this.view));
    attachGestures(this.view, this.surface, (x, y) => { this.cursor = this.boxAt(x, y); },
      () => this.zoomToCursor());
    showTips(this.canvas, (x, y) => this.boxAt(x, y)?.describe() ?? '');
    this.canvas.addEventListener('keydown', (event) => {
      if (!isBrowsersKey(event) && this.handleKey(event)) event.preventDefault();
    });
  }

  /** @param {Layout} layout @param {[number, number]} opening What is in view at first. */
  show(layout, opening = layout.extent) {
    this.layout = layout;
    this.cursor = undefined;
    this.section.hidden = layout.boxes.length === 0;
    this.canvas.style.height = `${layout.height + AXIS_HEIGHT}px`;
    this.view.first = layout.extent[0];
    this.view.last = Math.max(layout.extent[1], layout.extent[0] + 1);
    this.view.show(...opening);
  }

  /**
   * A box's left and right pixel. Far outside the canvas, drawing would lose precision.
   * @param {{begin: number, length: number}} box
   */
  edgesOf({ begin, length }) {
    const { view: { from, to }, surface: { width } } = this;
    return [begin, begin + length].map((ns) =>
      Math.max(-3, Math.min((ns - from) / (to - from) * width, width + 3)));
  }

  draw() {
    const { surface, view, layout: { boxes, headings, height, lit } } = this;
    const [litLeft, litRight] = this.edgesOf({ begin: lit[0], length: lit[1] - lit[0] });
    surface.box('paper', litLeft, 0, litRight - litLeft, height);
    for (const { text, y } of headings) surface.label(text, 2, y + ROW_HEIGHT / 2 + 1);
    for (const box of boxes) {
      if (box.begin > view.to || box.begin + box.length < view.from) continue;
      const [left, right] = this.edgesOf(box);
      const width = Math.max(1, right - left - 1);
      surface.box(box.fill, left, box.y, width, ROW_HEIGHT - 1);
      if (width < 3) surface.box('ink', left, box.y, width, ROW_HEIGHT - 1, 0.25);
      if (box.grown) {
        const [from] = this.edgesOf({ begin: box.begin + box.length * (1 - box.grown), length: 0 });
        surface.box('slice-grown', from, box.y, Math.max(0, left + width - from), ROW_HEIGHT - 1);
      }
      if (box.isBlamed) this.outline(box, 'blame', 2);
      else if (box.isUnsure && width >= 4) this.outline(box, 'quiet', 1);
      const x = Math.max(left, 0) + 4;
      const room = left + width - x - 2;
      // A time that is cut short would read as another time.
      const fits = room > 24 && surface.context.measureText(box.label).width <= room;
      surface.labelWithin(fits ? box.label : box.name, x, box.y + ROW_HEIGHT / 2, room);
    }
    if (this.cursor) this.outline(this.cursor, 'accent', 2);
    surface.timeAxis(new Scale(view.from - lit[0], view.to - lit[0], 0, surface.width));
    drawDrag(view, surface);
  }

  /** @param {Box} box @param {string} stroke @param {number} thickness */
  outline(box, stroke, thickness) {
    const { context } = this.surface;
    const [left, right] = this.edgesOf(box);
    context.setLineDash(box.isUnsure ? [4, 3] : []);
    context.strokeStyle = color(stroke);
    context.lineWidth = thickness;
    context.strokeRect(left + thickness / 2, box.y + thickness / 2,
      Math.max(1, right - left - 1 - thickness), ROW_HEIGHT - 1 - thickness);
  }

  /**
   * Of the boxes in the row at `y`, the nearest to a time.
   * @param {number} ns @param {number} y
   */
  nearest(ns, y) {
    /** @param {Box} box */
    const distance = (box) => Math.max(box.begin - ns, ns - box.begin - box.length);
    return this.layout.boxes.filter((box) => y >= box.y && y < box.y + ROW_HEIGHT)
      .sort((a, b) => distance(a) - distance(b)).at(0);
  }

  /** @param {number} x @param {number} y */
  boxAt(x, y) {
    const box = this.nearest(this.view.scale(this.surface.width).value(x), y);
    const [left, right] = box ? this.edgesOf(box) : [];
    return x >= left - 3 && x <= right + 3 ? box : undefined;
  }

  // Without a cursor, or if its box fills the view already, it shows all.
  zoomToCursor() {
    const { cursor, view } = this;
    if (!cursor || Math.abs((view.to - view.from) / cursor.length - 1) < 0.01) view.showAll();
    else view.show(cursor.begin, cursor.begin + cursor.length);
  }

  /**
   * The box that an arrow key leads to. The first press leads to a blamed box, or else to the top.
   * @param {string} key
   */
  boxAfter(key) {
    const { cursor, view, layout: { boxes } } = this;
    if (!cursor) {
      return boxes.find((box) => box.isBlamed) ??
        boxes.find((box) => box.begin + box.length > this.layout.lit[0]);
    }
    if (key === 'ArrowLeft' || key === 'ArrowRight') {
      const row = boxes.filter((box) => box.y === cursor.y).sort((a, b) => a.begin - b.begin);
      return row[row.indexOf(cursor) + (key === 'ArrowLeft' ? -1 : 1)] ?? cursor;
    }
    const rows = [...new Set(boxes.map((box) => box.y))].sort((a, b) => a - b);
    const y = rows[rows.indexOf(cursor.y) + (key === 'ArrowUp' ? -1 : 1)];
    const middle = Math.max(cursor.begin, view.from) / 2 +
      Math.min(cursor.begin + cursor.length, view.to) / 2;
    return this.nearest(middle, y) ?? cursor;
  }

  /**
   * Returns whether the key is one of the chart's.
   * @param {KeyboardEvent} event
   */
  handleKey(event) {
    if (event.key === 'Enter') this.zoomToCursor();
    else if (moveByKey(this.view, event)) return true;
    else if (event.key.startsWith('Arrow')) this.cursor = this.boxAfter(event.key);
    else return false;
    const { cursor } = this;
    if (!cursor) return true;
    this.view.reveal(cursor.begin, cursor.begin + cursor.length);
    this.surface.refresh();
    const [left, right] = this.edgesOf(cursor);
    const y = cursor.y + ROW_HEIGHT / 2;
    const below = this.canvas.getBoundingClientRect().top + y + 5 * ROW_HEIGHT - innerHeight;
    if (below > 0) scrollBy(0, below);
    showTipAt(this.canvas, cursor.describe, (left + right) / 2, y);
    return true;
  }
}
