// Draws the report's tables. Every text and figure comes ready-made from ../page_tables.cpp.
import { byId, make, makeButton, prose } from './dom.js';
import { formatCount } from './format.js';

const FIRST_ROWS = 30;
const collator = new Intl.Collator('en', { numeric: true });

/** @typedef {import('./report.js').Cell} Cell */
/** @typedef {import('./report.js').Table} Table */

/** @param {Cell} cell */
function readCell(cell) {
  if (typeof cell === 'string') return { text: cell, number: null, qualities: [], isBlank: !cell };
  const [text, number, ...qualities] = cell;
  return { text, number, qualities, isBlank: number === null };
}

/**
 * Cells that are unknown or empty come last, whichever the direction.
 * @param {Cell} first @param {Cell} second @param {number} direction
 */
function compareCells(first, second, direction) {
  const [a, b] = [readCell(first), readCell(second)];
  if (a.isBlank || b.isBlank) return Number(a.isBlank) - Number(b.isBlank);
  if (a.number !== null && b.number !== null) return direction * (a.number - b.number);
  return direction * collator.compare(a.text, b.text);
}

/**
 * The first column and the groups hold names, in which a backtick is only a character.
 * @param {Cell} cell @param {number} at
 * @param {import('./report.js').TableColumn} [column] A paragraph has none.
 */
function makeCell(cell, at, column) {
  const { text, qualities } = readCell(cell);
  const isName = column && (at === 0 || column.kind === 'group');
  const made = make('td', column?.kind, ...isName ? [text] : prose(text));
  if (qualities.length !== 0) made.title = qualities.join(', ');
  return made;
}

/**
 * Pressing a column's heading sorts `rows` by it, and pressing it again reverses the order.
 * @param {Pick<Table, 'columns' | 'rows'>} table @param {() => void} redraw
 */
function makeHeadings({ columns, rows }, redraw) {
  /** @type {HTMLElement[]} */
  const headings = columns.map(({ title, kind }, at) => {
    const sort = () => {
      const before = headings[at].getAttribute('aria-sort');
      const descends = before ? before === 'ascending' : kind === 'figure';
      for (const heading of headings) heading.removeAttribute('aria-sort');
      headings[at].setAttribute('aria-sort', descends ? 'descending' : 'ascending');
      rows.sort((a, b) => compareCells(a[at], b[at], descends ? -1 : 1));
      redraw();
    };
    return make('th', kind, title && makeButton(sort, title));
  });
  return headings;
}

/**
 * The first rows, and a button that shows the rest.
 * @param {Pick<Table, 'columns' | 'rows'>} table
 */
export function makeGrid(table) {
  const { columns, rows } = table;
  const body = make('tbody');
  let shown = FIRST_ROWS;
  const fill = () => body.replaceChildren(...rows.slice(0, shown).map((row) =>
    make('tr', '', ...row.map((cell, at) => makeCell(cell, at, columns[at])))));
  fill();
  const head = make('thead', '', make('tr', '', ...makeHeadings(table, fill)));
  const grid = make('div', 'scrolls', make('table', '', head, body));
  if (rows.length <= shown) return [grid];
  const more = make('p', '', makeButton(() => {
    shown = rows.length;
    more.remove();
    fill();
  }, `Show all ${formatCount(rows.length)}`));
  return [grid, more];
}

/** @param {Table} table */
function makeTable(table) {
  const { title, role, rows, leftOut, notes } = table;
  const titleTag = /** @type {const} */ ({ section: 'h2', subsection: 'h3', remark: 'p' })[role];
  const rest = `... and ${formatCount(leftOut)} more; \`gputap report --all\` shows them.`;
  const remarks = leftOut === 0 ? notes : [rest, ...notes];
  return make('section', title ? role : 'untitled',
    ...title ? [make(titleTag, 'title', ...prose(title))] : [],
    ...rows.length !== 0 ? makeGrid(table) : [],
    ...remarks.map((note) => make('p', 'quiet', ...prose(note))));
}

/**
 * A section's subsections can be folded away. Only the first such section starts unfolded.
 * @param {Table[]} tables
 */
export function showTables(tables) {
  const all = byId('tables');
  /** @type {?HTMLDetailsElement} */
  let fold = null;
  for (const table of tables) {
    if (table.role !== 'subsection') {
      fold = null;
    } else if (!fold) {
      fold = make('details', '', make('summary', '', 'Details'));
      fold.open = !all.querySelector('details');
      all.append(fold);
    }
    (fold ?? all).append(makeTable(table));
  }
}
