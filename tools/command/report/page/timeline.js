// What ran in and around one frame: scopes, driver calls and stack samples by thread, GPU spans by
// queue, and jobs by engine.
import { BoxChart, ROW_HEIGHT } from './boxes.js';
import { unpackTimeline } from './data.js';
import { byId } from './dom.js';
import { counted, formatMilliseconds, formatTime } from './format.js';

const MOST_ROWS = 12;
const MOST_LANES = 24;
const FRAMES_AROUND = 3; // The GPU may be this far behind.

// A slice's colour and description, and what is known of its ends. Both lists are in the order of
// their enums in ../page_timelines.hpp.
const KINDS = [
  ['slice-scope', 'scope'],
  ['slice-frame', 'frame'],
  ['slice-wait', 'scope that waits for the GPU or the display'],
  ['slice-gpu', 'GPU span'],
  ['slice-gpu', 'job of this process'],
  ['slice-other', 'job of another process'],
  ['warning', 'the ring was full'],
  ['slice-call', 'driver call'],
  ['quiet', 'mark'],
  ['slice-sample', 'stack samples'],
  ['slice-frame', 'stack samples'],
];
const [MARK, RUNNING] = [8, 9];
const EDGES = [
  '', 'placed only roughly', 'never ended', 'its end was lost', 'began earlier',
  'may hold idle time',
];
const UPPER_BOUND = 5;
const FIRST_GPU_LANE = 3; // A `lane_kind`.

/**
 * @typedef {import('./data.js').Slice} Slice
 * @typedef {import('./boxes.js').Box} Box
 */

/** @param {Slice} slice */
function lengthInWords({ length, kind, edge }) {
  if (edge === UPPER_BOUND) return `at most ${formatTime(length)}`;
  if (edge > 1) return EDGES[edge];
  if (kind < RUNNING) return formatTime(length);
  return `~${formatTime(length, 3)} ${kind === RUNNING ? 'running' : 'asleep'}`;
}

/**
 * @param {Slice} slice @param {number} y @param {boolean} isBlamed
 * @param {number} origin The begin of the selected frame.
 * @returns {Box}
 */
function boxOfSlice(slice, y, isBlamed, origin) {
  const { begin, length, name, kind, edge, frame } = slice;
  const [fill, what] = KINDS[kind];
  const label = kind === MARK ? name : `${name}: ${lengthInWords(slice)}`;
  const describe = () => [
    label,
    `${what}${frame ? ` of frame ${frame}` : ''}, at ${formatTime(begin - origin)}`,
    label.endsWith(EDGES[edge]) ? '' : EDGES[edge],
    isBlamed ? 'The verdict blames it.' : '',
  ].filter(Boolean).join('\n');
  return { begin, length, y, fill, name, label, describe, isBlamed, isUnsure: edge !== 0 };
}

export class Timeline {
  /** @param {import('./explorer.js').Explorer} explorer */
  constructor(explorer) {
    this.explorer = explorer;
    this.packed = new Map(explorer.report.timelines);
    this.chart = new BoxChart('timeline');
  }

  /**
   * The slices of a frame, and then those of the frames around it that have a timeline.
   * @param {number} index
   */
  slicesAround(index) {
    let [first, last] = [index, index];
    while (index - first < FRAMES_AROUND && this.packed.has(first - 1)) first--;
    while (last - index < FRAMES_AROUND && this.packed.has(last + 1)) last++;
    /** @param {number} at */
    const unpack = (at) => unpackTimeline(this.explorer.report, this.packed.get(at) ?? '');
    const { slices, leftOut } = unpack(index);
    // A slice is in the timeline of every frame that it overlaps.
    const seen = new Set(slices.map((slice) => JSON.stringify(slice)));
    let leftOutAround = 0;
    for (let at = first; at <= last; at++) {
      if (at === index) continue;
      const around = unpack(at);
      leftOutAround += around.leftOut;
      for (const slice of around.slices) {
        if (seen.size < seen.add(JSON.stringify(slice)).size) slices.push(slice);
      }
    }
    return { slices, leftOut, leftOutAround, first, last };
  }

  /**
   * The frame's own thread comes first, and the GPU's lanes last. Of too many lanes, those in the
   * middle are dropped, unless they hold what is blamed.
   * @param {Slice[]} slices @param {number} tid @param {Set<Slice>} blamed
   */
  lanesOf(slices, tid, blamed) {
    const lanes = this.explorer.report.lanes.map((lane) =>
      ({ ...lane, slices: /** @type {Slice[]} */ ([]) }));
    for (const slice of slices) lanes[slice.lane].slices.push(slice);
    /** @param {typeof lanes[number]} lane */
    const rank = (lane) => (lane.kind >= FIRST_GPU_LANE ? lane.kind : lane.tid === tid ? 0 : 1);
    return lanes.filter((lane) => lane.slices.length !== 0)
      .sort((a, b) => rank(a) - rank(b) || a.tid - b.tid || a.kind - b.kind)
      .filter((lane, at, all) => at < MOST_LANES / 2 || at >= all.length - MOST_LANES / 2 ||
        lane.slices.some((slice) => blamed.has(slice)));
  }

  /** @param {number} index @returns {Box} */
  boxOfFrame(index) {
    const { explorer, explorer: { frames: { begins, times, numbers } } } = this;
    const isUnsure = Number.isNaN(times[index]);
    const name = `frame ${numbers[index]}`;
    const label = `${name}: ${isUnsure ? 'end unknown' : formatMilliseconds(times[index])}`;
    return { begin: begins[index], length: explorer.endOf(index) - begins[index], y: 0,
      fill: 'slice-frame', name, label, isUnsure,
      describe: () => `${label}\n${explorer.headlineOf(index)}` };
  }

  /**
   * Puts each slice in the first row that has room, which nests scopes as they were.
   * @param {ReturnType<Timeline['lanesOf']>} lanes @param {Set<Slice>} blamed
   * @param {number} origin @param {number} top
   */
  static layOut(lanes, blamed, origin, top) {
    const headings = [];
    const boxes = [];
    for (const { name, slices } of lanes) {
      headings.push({ text: name, y: top });
      /** @type {number[]} */
      const ends = [];
      slices.sort((a, b) => a.begin - b.begin || b.length - a.length || a.depth - b.depth);
      for (const slice of slices) {
        const free = ends.findIndex((end) => end <= slice.begin);
        const row = free < 0 ? ends.length : free;
        if (row >= MOST_ROWS && !blamed.has(slice)) continue;
        ends[row] = slice.begin + slice.length;
        boxes.push(boxOfSlice(slice, top + (row + 1) * ROW_HEIGHT, blamed.has(slice), origin));
      }
      top += (ends.length + 1) * ROW_HEIGHT + 2;
    }
    return { headings, boxes, height: top };
  }

  /**
   * Returns whether there is a timeline. A capture without frames has one for all of its time.
   * @param {number} index @param {number} tid
   * @param {number[]} positions Of the slices that are blamed.
   */
  show(index, tid = 0, positions = []) {
    const { explorer, explorer: { view, frames: { begins, numbers, count } } } = this;
    this.chart.section.hidden = !this.packed.has(index);
    if (this.chart.section.hidden) return false;
    const { slices, leftOut, leftOutAround, first, last } = this.slicesAround(index);
    const blamed = new Set(positions.map((at) => slices[at]));
    const [begin, end] = count ? [begins[index], explorer.endOf(index)] : [view.first, view.last];
    const lanes = this.lanesOf(slices, tid, blamed);
    const layout = Timeline.layOut(lanes, blamed, begin, count ? ROW_HEIGHT + 2 : 0);
    const roomless = slices.length - layout.boxes.length;
    for (let at = last; count && at >= first; at--) layout.boxes.unshift(this.boxOfFrame(at));

    // At first the view holds the frame, its GPU work, and whatever its verdict blames.
    const own = slices.filter((slice) => blamed.has(slice) && slice.frame !== 0 ||
      slice.frame === numbers[index]);
    const from = Math.min(begin, ...own.map((slice) => slice.begin));
    const to = Math.max(end, ...own.map((slice) => slice.begin + slice.length));
    const margin = (to - from) / 12;
    this.chart.show({
      ...layout,
      extent: count ? [Math.min(begins[first], from), Math.max(explorer.endOf(last), to)]
        : [begin, end],
      lit: [begin, end],
    }, [from - margin, to + margin]);
    this.chart.canvas.ariaLabel = `Timeline of ${lanes.map(({ name }) => name).join('; ')}`;
    byId('timeline-notes').textContent = [
      blamed.size && 'A red outline marks what the verdict blames.',
      leftOut && `It lacks its ${counted(leftOut, 'shortest slice')}.`,
      leftOutAround && 'The frames around it lack their shortest slices.',
      roomless && `There is no room for ${counted(roomless, 'slice')}.`,
    ].filter(Boolean).join(' ');
    return true;
  }
}
