// The one tooltip. It is asked for again whenever its chart is drawn, so it follows a zoom.
import { byId, prose } from './dom.js';

/**
 * @typedef {(x: number, y: number) => string} Describe Returns the tooltip, or '' for none.
 * @type {?{target: HTMLElement, describe: Describe, x: number, y: number, byPointer: boolean}}
 */
let tipSource = null;

export function hideTip() {
  tipSource = null;
  byId('tip').hidden = true;
}

/** @param {HTMLElement} target */
export function refreshTip(target) {
  if (tipSource?.target !== target) return;
  const tip = byId('tip');
  const text = tipSource.describe(tipSource.x, tipSource.y);
  tip.replaceChildren(...text.split('\n').flatMap((line, at) => [at ? '\n' : '', ...prose(line)]));
  tip.hidden = !text;
  const box = target.getBoundingClientRect();
  const [x, y] = [box.left + tipSource.x, box.top + tipSource.y];
  tip.style.left = '0';
  const room = document.documentElement.clientWidth - tip.offsetWidth - 4;
  const fitsBelow = y + 16 + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(0, Math.min(x + 12, room))}px`;
  tip.style.top = `${fitsBelow ? y + 16 : y - 12 - tip.offsetHeight}px`;
}

/**
 * For a place that the keys have chosen. The tooltip moves with it when the page scrolls.
 * @param {HTMLElement} target @param {Describe} describe @param {number} x @param {number} y
 */
export function showTipAt(target, describe, x, y) {
  tipSource = { target, describe, x, y, byPointer: false };
  refreshTip(target);
}

/** @param {HTMLElement} target @param {Describe} describe */
export function showTips(target, describe) {
  /** @param {PointerEvent} event */
  const show = ({ clientX, clientY }) => {
    const { left, top } = target.getBoundingClientRect();
    tipSource = { target, describe, x: clientX - left, y: clientY - top, byPointer: true };
    refreshTip(target);
  };
  target.addEventListener('pointermove', show);
  target.addEventListener('pointerdown', show);
  target.addEventListener('pointercancel', hideTip);
  // A finger leaves as soon as it is lifted, and until then it hides the tooltip.
  target.addEventListener('pointerleave', ({ pointerType }) => {
    if (pointerType !== 'touch' && tipSource?.byPointer) hideTip();
  });
  target.addEventListener('blur', () => { if (!tipSource?.byPointer) hideTip(); });
}

addEventListener('pointerdown', hideTip, { capture: true });
addEventListener('keydown', hideTip, { capture: true });
addEventListener('popstate', hideTip);
addEventListener('scroll', () => {
  if (tipSource && !tipSource.byPointer) refreshTip(tipSource.target);
  else hideTip();
});
