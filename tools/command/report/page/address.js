// Keeps the frame and the zoom in the address, as in #frame=60&from=0.9&to=1.2, in seconds.

// A wheel or a held key makes one step of the browser's history, once it has rested for this long.
const REST_MS = 250;

/** @param {number} ns */
function inSeconds(ns) {
  return (ns / 1e9).toFixed(9).replace(/\.?0+$/, '');
}

/**
 * Shows what the address says, now and after Back or Forward, and keeps the address up to date.
 * @param {import('./explorer.js').Explorer} explorer What it shows now is the default.
 */
export function followAddress(explorer) {
  const { view, frames, index: opening, isLogarithmic } = explorer;
  const describe = () => {
    const parts = new URLSearchParams();
    if (explorer.index >= 0) parts.set('frame', String(frames.numbers[explorer.index]));
    if (!view.isWhole()) {
      parts.set('from', inSeconds(view.from));
      parts.set('to', inSeconds(view.to));
    }
    if (explorer.isLogarithmic !== isLogarithmic) {
      parts.set('scale', isLogarithmic ? 'linear' : 'log');
    }
    return `#${parts}`;
  };

  let saved = '';
  let timer = 0;
  const save = () => {
    if (saved === describe()) return;
    saved = describe();
    history.pushState(null, '', saved);
  };
  explorer.listen((isPassing) => {
    clearTimeout(timer);
    if (isPassing) timer = window.setTimeout(save, REST_MS);
    else save();
  });

  const load = () => {
    const parts = new URLSearchParams(location.hash.slice(1));
    const [from, to] = ['from', 'to'].map((key) => parseFloat(parts.get(key) ?? '') * 1e9);
    const [frame, scale] = [parts.get('frame'), parts.get('scale')];
    explorer.setLogarithmic(scale === null ? isLogarithmic : scale === 'log');
    explorer.select(opening);
    if (frame !== null && opening >= 0) explorer.selectNumber(frame);
    const [first, last] =
      [Number.isFinite(from) ? from : view.first, Number.isFinite(to) ? to : view.last];
    if (first < last) view.show(first, last);
    else view.showAll();
    saved = describe();
  };
  addEventListener('popstate', load);
  load();
}
