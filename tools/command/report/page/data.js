// Unpacks the report's data, which ../page_packing.hpp packed. What is unknown becomes NaN.

/**
 * @typedef {import('./report.js').Report} Report
 * @typedef {ReturnType<typeof unpackFrames>} Frames
 * @typedef {ReturnType<typeof unpackPoints>} Points
 * @typedef {ReturnType<typeof unpackTimeline>['slices'][number]} Slice
 * @typedef {ReturnType<typeof unpackCard>} Details
 * @typedef {{name: string, time: number, typical: number, isBound?: boolean}} Figure
 */

// A frame's flags. The low bits are its cause's position in `Report.causes`.
export const CAUSE_BITS = 31;
export const SLOW = 32;
const TIMED = 64;
const PLACED = 128;
export const PAUSE = 256;

const GPU_SPAN = 3; // A `slice_kind` of ../page_timelines.hpp.

class Unpacker {
  /** @param {string} base64 */
  constructor(base64) {
    this.bytes = atob(base64);
    this.at = 0;
    this.scratch = new DataView(new ArrayBuffer(4));
  }

  byte() {
    return this.bytes.charCodeAt(this.at++);
  }

  // Seven bits to a byte, lowest first.
  number() {
    for (let value = 0, weight = 1; ; weight *= 128) {
      const next = this.byte();
      value += (next & 127) * weight;
      if (!(next & 128)) return value;
    }
  }

  difference() {
    const value = this.number();
    return value % 2 ? -(value + 1) / 2 : value / 2;
  }

  // In hundredths of a millisecond. What is nearly 0 becomes 1 ns, to keep it apart from 0.
  time() {
    const value = this.number();
    return [NaN, 0, 1][value] ?? (value - 2) * 1e4;
  }

  /** @template Item @param {() => Item} unpackOne */
  list(unpackOne) {
    return Array.from({ length: this.number() }, unpackOne);
  }

  real() {
    for (let i = 0; i < 4; i++) this.scratch.setUint8(i, this.byte());
    return this.scratch.getFloat32(0, true);
  }
}

/**
 * Each frame is its flags, then its number and begin unless it follows the one before, then its
 * time if it has one.
 * @param {Report} report
 */
export function unpackFrames(report) {
  const count = report.frameCount;
  const flags = new Uint16Array(count);
  const numbers = new Float64Array(count);
  const begins = new Float64Array(count);
  const times = new Float64Array(count);
  const packed = new Unpacker(report.frames);
  for (let i = 0, number = 0, now = 0; i < count; i++) {
    flags[i] = packed.byte();
    number = numbers[i] = flags[i] & PLACED ? packed.number() : number + 1;
    now = begins[i] = flags[i] & PLACED ? packed.number() : now;
    times[i] = flags[i] & TIMED ? packed.number() : NaN;
    if (flags[i] & TIMED) now += times[i];
  }
  for (const index of report.pauses) flags[index] |= PAUSE;
  return { count, flags, numbers, begins, times };
}

/**
 * Where a frame's time went. An account is a 0 and a time for each row, if all else is as in the
 * one before. Otherwise it is its form's position plus 1, the time of the frames nearby, and each
 * row's time and typical time.
 * @param {Report} report @param {number} index
 */
export function unpackAccount({ accounts, accountsPerBlock, forms }, index) {
  const packed = new Unpacker(accounts[Math.floor(index / accountsPerBlock)]);
  let [form, usual] = [forms[0], 0];
  /** @type {Figure[]} */
  let rows = [];
  for (let left = index % accountsPerBlock; left >= 0; left--) {
    const position = packed.number() - 1;
    if (position < 0) {
      for (const row of rows) row.time = packed.time();
      continue;
    }
    [form, usual] = [forms[position], packed.time()];
    rows = [...form.thread, ...form.gpu]
      .map((name) => ({ name, time: packed.time(), typical: packed.time() }));
  }
  const gpu = rows.splice(form.thread.length);
  return { ...form, usual, thread: rows, gpu };
}

/**
 * `blamed` holds positions among the slices of that frame's timeline. The flame graph has each box
 * before those that it holds.
 * @param {Report} report @param {import('./report.js').Card} card
 */
export function unpackCard({ names }, card) {
  const packed = new Unpacker(card.packed);
  const name = () => names[packed.number()];
  const figure = () => ({ name: name(), time: packed.time(), typical: packed.time() });
  const row = () => ({ isBound: packed.number() === 1, ...figure() });
  return {
    ...card,
    scopes: packed.list(row),
    calls: packed.list(row),
    passes: packed.list(row),
    stacks: packed.list(() => ({ heading: name(), lines: packed.list(name) })),
    blamed: packed.list(() => packed.number()),
    flames: packed.list(() => {
      const bits = packed.number();
      return { depth: bits >> 2, knownBy: bits & 3, ...figure() };
    }),
  };
}

/**
 * A slice's `frame` is the number of the one that issued it, or 0.
 * @param {Report} report @param {string} base64
 */
export function unpackTimeline({ names }, base64) {
  const packed = new Unpacker(base64);
  const leftOut = packed.number();
  let begin = 0;
  const slices = packed.list(() => {
    begin += packed.difference();
    const [length, lane, name] = [packed.number(), packed.number(), names[packed.number()]];
    const [bits, depth] = [packed.byte(), packed.number()];
    const [kind, edge] = [bits & 15, bits >> 4];
    const frame = kind === GPU_SPAN ? packed.number() : 0;
    return { begin, length, lane, name, kind, edge, depth, frame };
  });
  return { leftOut, slices };
}

/**
 * The positions of its frames, in order. Each is packed as its distance from the one before.
 * @param {import('./report.js').Problem} problem
 */
export function unpackProblem({ count, frames }) {
  const packed = new Unpacker(frames);
  let index = 0;
  return Float64Array.from({ length: count }, () => (index += packed.number()));
}

/**
 * Each point is the gap before it, its length, its lowest and highest value, and perhaps its mean.
 * @param {import('./report.js').Track} track
 */
export function unpackPoints({ count, points, hasMean }) {
  const [begins, ends, lows, highs, means] =
    Array.from({ length: 5 }, () => new Float64Array(count));
  const packed = new Unpacker(points);
  for (let i = 0, now = 0; i < count; i++) {
    begins[i] = now + packed.number();
    now = ends[i] = begins[i] + packed.number();
    lows[i] = packed.real();
    highs[i] = packed.real();
    means[i] = hasMean ? packed.real() : NaN;
  }
  return { count, begins, ends, lows, highs, means };
}

/**
 * The last position whose value is at most `value`, or -1.
 * @param {Float64Array} sorted
 * @param {number} value
 */
export function lastAtMost(sorted, value) {
  let low = 0;
  for (let high = sorted.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}
