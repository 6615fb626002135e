// Maps values to pixels, and chooses round ones to label.

export class Scale {
  /**
   * @param {number} low Above 0, if it is logarithmic.
   * @param {number} high
   * @param {number} start The pixel of `low`.
   * @param {number} end
   */
  constructor(low, high, start, end, isLogarithmic = false) {
    this.low = low;
    this.high = high > low ? high : low + 1;
    this.start = start;
    this.end = end;
    this.isLogarithmic = isLogarithmic;
  }

  /** @param {number} value */
  pixel(value) {
    const share = this.isLogarithmic
      ? Math.log(Math.max(value, this.low) / this.low) / Math.log(this.high / this.low)
      : (value - this.low) / (this.high - this.low);
    return this.start + share * (this.end - this.start);
  }

  /** @param {number} pixel */
  value(pixel) {
    const share = (pixel - this.start) / (this.end - this.start);
    return this.isLogarithmic
      ? this.low * (this.high / this.low) ** share
      : this.low + share * (this.high - this.low);
  }

  /** @param {number} spacing The fewest pixels from one to the next. */
  ticks(spacing) {
    const most = Math.max(1, Math.abs(this.end - this.start) / spacing);
    const ticks = [];
    if (this.isLogarithmic && this.high > 4 * this.low) {
      const decades = Math.log10(this.high / this.low);
      const multiples = 3 * decades <= most ? [1, 2, 5] : [1];
      const stride = Math.ceil(decades / most);
      const lowest = Math.floor(Math.log10(this.low));
      for (let power = lowest; 10 ** power <= this.high; power += stride) {
        ticks.push(...multiples.map((multiple) => multiple * 10 ** power));
      }
      return ticks.filter((tick) => tick >= this.low && tick <= this.high);
    }
    const least = (this.high - this.low) / most;
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = decade * ([1, 2, 5].find((multiple) => multiple * decade >= least) ?? 10);
    const first = Math.ceil(this.low / step);
    for (let i = 0; i <= most && (first + i) * step <= this.high; i++) {
      ticks.push((first + i) * step);
    }
    return ticks;
  }
}
