// Frame times over the capture. A column of pixels shows its slowest frame, so no spike is hidden.
import { AXIS_HEIGHT, GUTTER, Surface } from './canvas.js';
import { CAUSE_BITS, PAUSE, SLOW } from './data.js';
import { byId } from './dom.js';
import { counted, formatTime } from './format.js';
import { attachGestures, drawDrag } from './gestures.js';
import { causeColor, drawMarker } from './markers.js';
import { Scale } from './scale.js';
import { showTips } from './tips.js';

const HEADROOM = 32;
const FLAG_HEIGHT = 15; // Of the strip at the top, which names the selected frame and the marks.
const MARKER_ROOM = 10;
const HOVER_PIXELS = 6; // How many pixels from a spike's middle the pointer may be.

/**
 * @typedef {object} Column The frames that share some pixels. Positions are -1 where there is none.
 * @property {number} left
 * @property {number} right
 * @property {number} count
 * @property {number} slowest
 * @property {number} slowestNormal The slowest of those that are not slow.
 * @property {number} shortest The shortest time, and not a position.
 */

export class FrameChart {
  /** @param {import('./explorer.js').Explorer} explorer */
  constructor(explorer) {
    this.explorer = explorer;
    this.report = explorer.report;
    this.frames = explorer.frames;
    this.view = explorer.view;
    /** @type {Column[]} */
    this.columns = [];
    const canvas = byId('frames');
    this.surface = new Surface(canvas, () => this.draw());
    explorer.listen(() => this.surface.refresh());
    attachGestures(this.view, this.surface, (x) => explorer.select(this.columnNear(x)?.slowest));
    showTips(canvas, (x, y) =>
      (y < FLAG_HEIGHT && this.describeMarks(x)) || this.describe(this.columnNear(x)));

    const toggle = /** @type {HTMLInputElement} */ (byId('logarithmic'));
    toggle.addEventListener('change', () => explorer.setLogarithmic(toggle.checked));
    explorer.listen(() => { toggle.checked = explorer.isLogarithmic; });
  }

  /** @param {Scale} across @param {number} first @param {number} last */
  columnsOf(across, first, last) {
    const { begins, times, flags } = this.frames;
    const columns = [];
    for (let next = first; next <= last;) {
      const exactly = Math.floor(across.pixel(begins[next]));
      const left = Math.max(across.start, Math.min(exactly, across.end - 1));
      const until = across.value(left + 1);
      const start = next;
      let slowest = -1, slowestNormal = -1, most = -1, mostNormal = -1;
      let shortest = Infinity, end = 0;
      do {
        const time = times[next];
        if (time > most) { most = time; slowest = next; }
        if (time > mostNormal && !(flags[next] & SLOW)) {
          mostNormal = time;
          slowestNormal = next;
        }
        if (time < shortest) shortest = time;
        if (time >= 0) end = begins[next] + time;
      } while (++next <= last && begins[next] < until);
      const right = Math.min(across.end, Math.max(left + 1, Math.floor(across.pixel(end))));
      if (slowest < 0 || end < across.low) continue;
      columns.push({ left, right, count: next - start, slowest, slowestNormal, shortest });
    }
    return columns;
  }

  draw() {
    const { surface, view, frames: { times }, explorer: { isLogarithmic } } = this;
    const across = view.scale(surface.width);
    this.columns = this.columnsOf(across, ...this.explorer.inView());
    surface.timeAxis(across);
    const taken = this.drawSelected(across);
    this.drawMarks(across, taken);
    if (this.columns.length !== 0) {
      const most = Math.max(...this.columns.map((column) => times[column.slowest]));
      const least = Math.min(...this.columns.map((column) => column.shortest));
      const up = new Scale(isLogarithmic ? Math.max(1, least / 2) : 0, most,
        surface.height - AXIS_HEIGHT, HEADROOM, isLogarithmic);
      this.drawGrid(up);
      this.drawColumns(up);
      this.drawMarkers(up);
    }
    drawDrag(view, surface);
  }

  /**
   * A band behind the selected frame, under a flag with its number. Returns the flag's pixels.
   * @param {Scale} across
   */
  drawSelected(across) {
    const { surface, explorer, explorer: { index }, frames: { begins, numbers } } = this;
    const [first, last] = explorer.inView();
    if (index < first || index > last) return [];
    const [left, right] = [begins[index], explorer.endOf(index)]
      .map((ns) => Math.max(across.start, Math.min(across.pixel(ns), across.end)));
    const middle = (left + right) / 2;
    const half = Math.max(3.5, (right - left) / 2);
    surface.box('accent', middle - half, 0, 2 * half, surface.height - AXIS_HEIGHT, 0.22);
    const text = `frame ${numbers[index]}`;
    const width = surface.context.measureText(text).width + 10;
    const x = Math.max(0, Math.min(middle - width / 2, surface.width - width));
    surface.box('accent', x, 0, width, FLAG_HEIGHT);
    surface.label(text, x + 5, FLAG_HEIGHT / 2 + 1, 'left', 'paper');
    return [x, x + width];
  }

  /** @param {Scale} across @param {number[]} taken The pixels that no name may cover. */
  drawMarks(across, taken) {
    const { surface } = this;
    const inView = this.report.marks.filter(([ns]) => ns >= across.low && ns <= across.high)
      .map(([ns, name]) => ({ x: Math.round(across.pixel(ns)), name })).sort((a, b) => a.x - b.x);
    for (const [at, { x, name }] of inView.entries()) {
      const isCovered = x >= taken[0] && x <= taken[1];
      const top = isCovered ? FLAG_HEIGHT : 0;
      surface.box('quiet', x, top, 1, surface.height - AXIS_HEIGHT - top, 0.5);
      const until = Math.min(inView[at + 1]?.x ?? across.end, x < taken[0] ? taken[0] : Infinity);
      if (!isCovered) surface.labelWithin(name, x + 3, FLAG_HEIGHT / 2, until - x - 6, 'quiet');
    }
  }

  /** @param {number} x */
  describeMarks(x) {
    const across = this.view.scale(this.surface.width);
    return this.report.marks.filter(([ns]) => Math.abs(across.pixel(ns) - x) <= HOVER_PIXELS)
      .slice(0, 8).map(([ns, name]) => `${name}: a mark at ${formatTime(ns, 6)}`).join('\n');
  }

  /** @param {Scale} up */
  drawGrid(up) {
    const { surface, report: { slowAbove } } = this;
    for (const tick of up.ticks(26)) {
      const y = Math.round(up.pixel(tick));
      if (y !== up.start) surface.box('rule', GUTTER, y, surface.width, 1);
      surface.label(formatTime(tick), GUTTER - 6, y, 'right');
    }
    if (slowAbove === null || slowAbove > up.high || slowAbove < up.low) return;
    const y = Math.round(up.pixel(slowAbove));
    for (let x = GUTTER; x < surface.width; x += 8) surface.box('quiet', x, y, 4, 1);
  }

  /** @param {number} index */
  causeOf(index) {
    return this.frames.flags[index] & CAUSE_BITS;
  }

  /**
   * Frames that are not slow are pale, with a darker band from a column's shortest to its longest.
   * @param {Scale} up
   */
  drawColumns(up) {
    const { surface, frames: { times } } = this;
    /** @param {Column} column */
    const widthOf = ({ left, right }) => (right - left >= 5 ? right - left - 1 : right - left);
    for (const column of this.columns) {
      if (column.slowestNormal < 0) continue;
      const fill = causeColor(this.causeOf(column.slowestNormal));
      const top = Math.min(up.pixel(times[column.slowestNormal]), up.start - 1);
      const band = Math.max(1, up.pixel(column.shortest) - top);
      surface.box(fill, column.left, top, widthOf(column), up.start - top, 0.35);
      surface.box(fill, column.left, top, widthOf(column), band, 0.5);
    }
    for (const column of this.slowColumns()) {
      const top = up.pixel(times[column.slowest]);
      const foot = column.slowestNormal < 0 ? up.start : up.pixel(times[column.slowestNormal]);
      surface.box(causeColor(this.causeOf(column.slowest)), column.left, top, widthOf(column),
        Math.max(1, foot - top));
    }
  }

  // The columns that hold a slow frame, slowest first.
  slowColumns() {
    const { flags, times } = this.frames;
    return this.columns.filter((column) => flags[column.slowest] & SLOW)
      .sort((a, b) => times[b.slowest] - times[a.slowest]);
  }

  /** @param {Scale} up */
  drawMarkers(up) {
    /** @type {{x: number, y: number}[]} */
    const drawn = [];
    for (const { left, right, slowest } of this.slowColumns()) {
      const x = (left + right) / 2;
      const y = up.pixel(this.frames.times[slowest]) - 9;
      if (drawn.some((at) => Math.abs(at.x - x) < MARKER_ROOM && y - at.y < MARKER_ROOM)) continue;
      drawn.push({ x, y });
      drawMarker(this.surface.context, this.causeOf(slowest), x, y);
    }
  }

  /**
   * The column of a slow frame near `x`, since a spike is hard to hit, or else the column at `x`.
   * @param {number} x
   */
  columnNear(x) {
    return this.slowColumns().find(({ left, right }) =>
      Math.abs(x - (left + right) / 2) <= HOVER_PIXELS) ??
      this.columns.find(({ left, right }) => x >= left && x < right);
  }

  /** @param {Column} [column] */
  describe(column) {
    if (!column) return '';
    const { numbers, begins, times, flags } = this.frames;
    const index = column.slowest;
    const remark = flags[index] & SLOW ? ', slow' : flags[index] & PAUSE ? ', a pause' : '';
    return [
      `Frame ${numbers[index]}: ${formatTime(times[index])}${remark}`,
      this.explorer.headlineOf(index),
      `at ${formatTime(begins[index], 6)}`,
      ...column.count > 1 ? [`The slowest of ${counted(column.count, 'frame')} here`] : [],
    ].join('\n');
  }
}
