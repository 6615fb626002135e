// A canvas that is sharp at any pixel ratio, and is drawn again when its size or the theme changes.
import { formatTime } from './format.js';
import { refreshTip } from './tips.js';

export const GUTTER = 72; // On the left, for labels. Charts that share an axis line up by it.
export const AXIS_HEIGHT = 20;

const darkTheme = matchMedia('(prefers-color-scheme: dark)');

/** @type {Map<string, string>} */
const themeColors = new Map();
darkTheme.addEventListener('change', () => themeColors.clear());

/** @param {string} name A custom property of page.css. */
export function color(name) {
  const value = themeColors.get(name) ??
    getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  themeColors.set(name, value);
  return value;
}

export class Surface {
  /**
   * @param {HTMLElement} canvas
   * @param {(surface: Surface) => void} draw
   */
  constructor(canvas, draw) {
    const context = canvas instanceof HTMLCanvasElement && canvas.getContext('2d');
    if (!context) throw new Error('the browser gives no canvas');
    this.context = context;
    this.draw = draw;
    this.width = 0;
    this.height = 0;
    this.isStale = false;
    new ResizeObserver(() => this.paint()).observe(canvas);
    darkTheme.addEventListener('change', () => this.refresh());
  }

  refresh() {
    if (this.isStale) return;
    this.isStale = true;
    requestAnimationFrame(() => this.paint());
  }

  paint() {
    const { canvas } = this.context;
    this.isStale = false;
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    if (this.width === 0) return;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.font = '12px system-ui, sans-serif';
    this.context.textBaseline = 'middle';
    this.draw(this);
    refreshTip(canvas);
  }

  /**
   * @param {string} fill
   * @param {number} x @param {number} y @param {number} width @param {number} height
   */
  box(fill, x, y, width, height, opacity = 1) {
    this.context.globalAlpha = opacity;
    this.context.fillStyle = color(fill);
    this.context.fillRect(x, y, width, height);
    this.context.globalAlpha = 1;
  }

  /** @param {string} text @param {number} x @param {number} y @param {CanvasTextAlign} align */
  label(text, x, y, align = 'left', fill = 'quiet') {
    this.context.textAlign = align;
    this.context.fillStyle = color(fill);
    this.context.fillText(text, x, y);
  }

  /**
   * Cuts the text to fit in `room` pixels.
   * @param {string} text @param {number} x @param {number} y @param {number} room
   */
  labelWithin(text, x, y, room, fill = 'ink') {
    if (room < 24) return;
    const letters = [...text];
    let shown = text;
    for (let width; (width = this.context.measureText(shown).width) > room && letters.length > 1;) {
      letters.length = Math.max(1, Math.floor(letters.length * room / width) - 1);
      shown = `${letters.join('')}\u2026`;
    }
    this.label(shown, x, y, 'left', fill);
  }

  /**
   * Draws a time axis along the bottom.
   * @param {import('./scale.js').Scale} scale
   */
  timeAxis(scale) {
    const top = this.height - AXIS_HEIGHT;
    const farthest = Math.max(Math.abs(scale.low), Math.abs(scale.high));
    const digits = 3 + Math.max(0, Math.ceil(Math.log10(farthest / (scale.high - scale.low))));
    this.box('quiet', scale.start, top, scale.end - scale.start, 1);
    for (const tick of scale.ticks(40 + 8 * digits)) {
      const x = Math.min(Math.round(scale.pixel(tick)), scale.end - 1);
      const text = formatTime(tick, digits);
      const half = this.context.measureText(text).width / 2;
      this.box('quiet', x, top, 1, 4);
      this.label(text, Math.max(half, Math.min(x, this.width - half)), top + 13, 'center');
    }
  }
}
