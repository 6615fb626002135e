// Frame times over the capture. A column of pixels shows its slowest frame, so no spike is hidden.
import { AXIS_HEIGHT, GUTTER, Surface } from './canvas.js';
import { CAUSE_BITS, SLOW, lastAtMost } from './data.js';
import { byId, showTips } from './dom.js';
import { counted, formatTime } from './format.js';
import { causeColor, drawMarker } from './markers.js';
import { Scale } from './scale.js';

const HEADROOM = 20;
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
  /**
   * @param {import('./data.js').Report} report
   * @param {import('./data.js').Frames} frames
   * @param {import('./view.js').View} view
   * @param {(index: number) => void} choose
   */
  constructor(report, frames, view, choose) {
    this.report = report;
    this.frames = frames;
    this.view = view;
    this.isLogarithmic = false;
    /** @type {Column[]} */
    this.columns = [];
    this.surface = new Surface(byId('frames'), () => this.draw());
    view.attach(this.surface, (x) => choose(this.columnNear(x)?.slowest ?? -1));
    showTips(byId('frames'), (x) => this.describe(this.columnNear(x)));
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
    const { surface, view, frames: { begins, times, numbers } } = this;
    const across = view.scale(surface.width);
    const first = Math.max(0, lastAtMost(begins, view.from));
    const last = lastAtMost(begins, view.to);
    this.columns = this.columnsOf(across, first, last);
    byId('in-view').textContent = last < first ? 'no frames'
      : `${counted(last - first + 1, 'frame')}, ${numbers[first]} to ${numbers[last]}`;
    surface.timeAxis(across);
    if (this.columns.length !== 0) {
      const most = Math.max(...this.columns.map((column) => times[column.slowest]));
      const least = Math.min(...this.columns.map((column) => column.shortest));
      const up = new Scale(this.isLogarithmic ? Math.max(1, least / 2) : 0, most,
        surface.height - AXIS_HEIGHT, HEADROOM, this.isLogarithmic);
      this.drawGrid(up);
      this.drawColumns(up);
      this.drawMarkers(up);
    }
    view.drawSelection(surface);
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
    const cause = this.report.cards.find((card) => card.index === index)?.cause;
    return [
      `Frame ${numbers[index]}: ${formatTime(times[index])}${flags[index] & SLOW ? ', slow' : ''}`,
      cause ?? this.report.causes[this.causeOf(index)].text,
      `at ${formatTime(begins[index], 6)}`,
      ...column.count > 1 ? [`The slowest of ${counted(column.count, 'frame')} here`] : [],
    ].join('\n');
  }
}
