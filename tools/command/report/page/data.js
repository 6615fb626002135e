// The data that ../page.cpp writes. Times are nanoseconds from the start of the capture.

/**
 * @typedef {object} Report
 * @property {string} process
 * @property {string} capture
 * @property {string[]} caveats
 * @property {string[]} summary
 * @property {number} length
 * @property {?number} slowAbove
 * @property {?number} median
 * @property {?number} p99
 * @property {Cause[]} causes
 * @property {number} frameCount
 * @property {string} frames Packed; see `unpackFrames`.
 * @property {Track[]} clients
 * @property {Track[]} counters
 * @property {string[]} trackNotes
 * @property {Card[]} cards
 * @property {Table[]} tables
 *
 * @typedef {{key: string, text: string, slow: number, other: number}} Cause
 *
 * @typedef {object} Track
 * @property {string} name
 * @property {string} place
 * @property {string} unit
 * @property {boolean} isRate
 * @property {string} sign What goes before a value that is not exact.
 * @property {number} count
 * @property {string} points Packed; see `unpackPoints`.
 *
 * @typedef {object} Card One frame in detail. Its times count from that frame's begin.
 * @property {number} index
 * @property {string} cause
 * @property {string} subject
 * @property {string[]} reasons
 * @property {number} from
 * @property {number} to
 * @property {number} leftOut
 * @property {string[]} names
 * @property {{name: string, slices: Slice[]}[]} lanes
 *
 * @typedef {[begin: number, length: number, name: number, kind: number, edge: number]} Slice
 *
 * @typedef {object} Table A `report_table` of ../tables.hpp.
 * @property {string} title
 * @property {'section' | 'subsection' | 'remark'} role
 * @property {TableColumn[]} columns Without any, each row is one paragraph.
 * @property {Cell[][]} rows
 * @property {number} leftOut How many more rows there are.
 * @property {string[]} notes
 *
 * @typedef {{title: string, kind: 'text' | 'figure' | 'group'}} TableColumn
 * @typedef {'unknown' | 'estimate' | 'lower bound' | 'upper bound'} Quality
 * @typedef {string | [text: string, sortsBy: ?number, ...qualities: Quality[]]} Cell
 *
 * @typedef {ReturnType<typeof unpackFrames>} Frames
 * @typedef {ReturnType<typeof unpackPoints>} Points
 */

// A frame's flags. The low bits are its cause's position in `Report.causes`.
export const CAUSE_BITS = 31;
export const SLOW = 32;
const TIMED = 64;
const PLACED = 128;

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

  real() {
    for (let i = 0; i < 4; i++) this.scratch.setUint8(i, this.byte());
    return this.scratch.getFloat32(0, true);
  }
}

/**
 * Each frame is its flags, then its number and begin unless it follows the one before, then its
 * time if it has one. A time that is unknown becomes NaN.
 * @param {Report} report
 */
export function unpackFrames(report) {
  const count = report.frameCount;
  const flags = new Uint8Array(count);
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
  return { count, flags, numbers, begins, times };
}

/**
 * Each point is the gap before it, its length, and its lowest and highest value.
 * @param {Track} track
 */
export function unpackPoints({ count, points }) {
  const begins = new Float64Array(count);
  const ends = new Float64Array(count);
  const lows = new Float32Array(count);
  const highs = new Float32Array(count);
  const packed = new Unpacker(points);
  for (let i = 0, now = 0; i < count; i++) {
    begins[i] = now + packed.number();
    now = ends[i] = begins[i] + packed.number();
    lows[i] = packed.real();
    highs[i] = packed.real();
  }
  return { count, begins, ends, lows, highs };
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
