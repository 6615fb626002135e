// Makes elements. Text only ever becomes a text node, so no name is read as markup.

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function make(tag, className = '', ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} label @param {() => void} act */
export function makeButton(label, act) {
  const button = make('button', '', label);
  button.addEventListener('click', act);
  return button;
}

/**
 * Turns what stands between backticks into code elements. Text with an odd number of backticks,
 * which only a name can cause, is left as it is.
 * @param {string} text
 */
export function prose(text) {
  const parts = text.split('`');
  if (parts.length % 2 === 0) return [text];
  return parts.map((part, i) => (i % 2 ? make('code', '', part) : part));
}

/**
 * @param {HTMLElement} target
 * @param {(x: number, y: number) => string} describe Returns the tooltip, or '' for none.
 */
export function showTips(target, describe) {
  const tip = byId('tip');
  /** @param {PointerEvent} event */
  const show = ({ clientX, clientY }) => {
    const box = target.getBoundingClientRect();
    tip.textContent = describe(clientX - box.left, clientY - box.top);
    tip.hidden = !tip.textContent;
    tip.style.left = '0';
    const room = document.documentElement.clientWidth - tip.offsetWidth - 4;
    const fitsBelow = clientY + 16 + tip.offsetHeight < innerHeight;
    tip.style.left = `${Math.max(0, Math.min(clientX + 12, room))}px`;
    tip.style.top = `${fitsBelow ? clientY + 16 : clientY - 8 - tip.offsetHeight}px`;
  };
  target.addEventListener('pointermove', show);
  target.addEventListener('pointerdown', show);
  target.addEventListener('pointerleave', () => { tip.hidden = true; });
}
