// How a mouse, fingers, keys and buttons move a view.
import { make, makeButton } from './dom.js';

const SHORTEST_DRAG_PIXELS = 6;

/**
 * @typedef {import('./view.js').View} View
 * @typedef {import('./canvas.js').Surface} Surface
 */

/** @param {View} view @param {Surface} surface */
export function drawDrag(view, surface) {
  if (!view.drag) return;
  const [from, to] = view.drag.map((ns) => view.scale(surface.width).pixel(ns));
  surface.box('ink', from, 0, to - from, surface.height, 0.15);
}

/**
 * Makes a chart follow the view. A mouse drags over a stretch to zoom to it. Fingers, and a mouse
 * with Shift, keep hold of the times that they pressed, so one pans and two also zoom.
 * @param {View} view @param {Surface} surface
 * @param {(x: number, y: number) => void} [click] Called for a press that did not become a drag.
 */
export function attachGestures(view, surface, click, doubleClick = () => view.showAll()) {
  view.surfaces.push(surface);
  const { canvas } = surface.context;
  /** @param {MouseEvent} event */
  const xOf = (event) => event.clientX - canvas.getBoundingClientRect().left;
  /** @param {number} x */
  const timeAt = (x) => view.scale(surface.width).value(x);
  /** @type {Map<number, {firstX: number, x: number, time: number, holds: boolean}>} */
  const presses = new Map();
  let hasMoved = false;

  canvas.addEventListener('pointerdown', (event) => {
    if (event.button !== 0) return;
    const x = xOf(event);
    const holds = event.shiftKey || event.pointerType === 'touch';
    hasMoved = presses.size !== 0;
    presses.set(event.pointerId, { firstX: x, x, time: timeAt(x), holds });
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener('pointermove', (event) => {
    const press = presses.get(event.pointerId);
    if (!press) return;
    press.x = xOf(event);
    const isFar = Math.abs(press.x - press.firstX) >= SHORTEST_DRAG_PIXELS;
    hasMoved ||= isFar;
    if (!press.holds) {
      view.drag = isFar ? [press.time, timeAt(press.x)] : null;
      view.redraw();
    } else if (hasMoved) {
      const [one, other] = presses.values();
      const perPixel = other ? (other.time - one.time) / (other.x - one.x) : timeAt(1) - timeAt(0);
      if (!(perPixel > 0 && perPixel < Infinity)) return;
      const from = one.time - (one.x - view.left) * perPixel;
      view.show(from, from + (surface.width - view.left) * perPixel, true);
    }
  });
  canvas.addEventListener('pointerup', (event) => {
    if (view.drag) view.show(Math.min(...view.drag), Math.max(...view.drag));
    else if (presses.has(event.pointerId) && !hasMoved) click?.(event.offsetX, event.offsetY);
  });
  canvas.addEventListener('lostpointercapture', (event) => {
    presses.delete(event.pointerId);
    view.drag = null;
    view.redraw();
  });
  canvas.addEventListener('dblclick', () => doubleClick());

  // A plain wheel still scrolls the page. A pinch on a touchpad comes with Ctrl.
  canvas.addEventListener('wheel', (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    view.zoom(Math.exp(Math.max(-50, Math.min(event.deltaY, 50)) / 100), true, timeAt(xOf(event)));
  }, { passive: false });
}

/**
 * Returns whether the key is one that moves the view.
 * @param {View} view @param {KeyboardEvent} event
 */
export function moveByKey(view, { key, shiftKey, repeat }) {
  const step = (view.to - view.from) / 4;
  if (key === 'ArrowLeft' && shiftKey) view.pan(-step, repeat);
  else if (key === 'ArrowRight' && shiftKey) view.pan(step, repeat);
  else if (key === '+' || key === '=') view.zoom(0.5, repeat);
  else if (key === '-') view.zoom(2, repeat);
  else if (key === '0') view.showAll();
  else return false;
  return true;
}

/** @param {View} view */
export function makeZoomButtons(view) {
  const buttons = [makeButton(() => view.zoom(0.5), '+'), makeButton(() => view.zoom(2), '\u2212'),
    makeButton(() => view.showAll(), 'All')];
  for (const [at, title] of ['Zoom in', 'Zoom out', 'Show all'].entries()) {
    buttons[at].title = buttons[at].ariaLabel = title;
  }
  return make('span', 'group', ...buttons);
}
