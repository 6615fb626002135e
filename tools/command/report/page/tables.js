// A table that sorts by the column whose heading is pressed.
import { make, makeButton } from './dom.js';
import { counted, formatCount } from './format.js';

const FIRST_ROWS = 30;
const collator = new Intl.Collator('en', { numeric: true });

/**
 * What is unknown comes last, whichever the direction.
 * @param {import('./data.js').Cell} a
 * @param {import('./data.js').Cell} b
 * @param {number} direction
 */
function compareCells(a, b, direction) {
  if (typeof a === 'string' || typeof b === 'string') {
    return direction * collator.compare(String(a), String(b));
  }
  if (a[1] === null || b[1] === null) return Number(a[1] === null) - Number(b[1] === null);
  return direction * (a[1] - b[1]);
}

/** @param {import('./data.js').Cell} cell */
function makeCell(cell) {
  return typeof cell === 'string' ? make('td', '', cell) : make('td', 'figure', cell[0]);
}

/** @param {import('./data.js').Table} table */
export function makeTable({ title, columns, rows, leftOut }) {
  const body = make('tbody');
  let shown = FIRST_ROWS;
  const fill = () => body.replaceChildren(
    ...rows.slice(0, shown).map((row) => make('tr', '', ...row.map(makeCell))));

  /** @type {HTMLElement[]} */
  const headings = columns.map((name, column) => {
    const isFigure = typeof rows[0][column] !== 'string';
    return make('th', isFigure ? 'figure' : '', makeButton(name, () => {
      const before = headings[column].getAttribute('aria-sort');
      const falls = before ? before === 'ascending' : isFigure;
      for (const heading of headings) heading.removeAttribute('aria-sort');
      headings[column].setAttribute('aria-sort', falls ? 'descending' : 'ascending');
      rows.sort((a, b) => compareCells(a[column], b[column], falls ? -1 : 1));
      fill();
    }));
  });
  fill();

  const head = make('thead', '', make('tr', '', ...headings));
  const section = make('section', '', make('h2', '', title),
    make('div', 'scrolls', make('table', '', head, body)));
  if (rows.length > shown) {
    const more = make('p', '', makeButton(`Show all ${formatCount(rows.length)}`, () => {
      shown = rows.length;
      more.remove();
      fill();
    }));
    section.append(more);
  }
  if (leftOut !== 0) {
    section.append(make('p', 'quiet', `gputap report --all has ${counted(leftOut, 'more row')}.`));
  }
  return section;
}
