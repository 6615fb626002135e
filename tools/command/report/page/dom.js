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

/** @param {() => void} act @param {...(Node | string)} label */
export function makeButton(act, ...label) {
  const button = make('button', '', ...label);
  button.addEventListener('click', act);
  return button;
}

/** @param {string} id @param {() => void} act */
export function onClick(id, act) {
  byId(id).addEventListener('click', act);
}

/** @param {KeyboardEvent} event */
export function isBrowsersKey(event) {
  return event.ctrlKey || event.metaKey || event.altKey;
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
