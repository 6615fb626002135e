// Each cause has a shape as well as a colour, so that nothing rests on colour alone.
import { Surface, color } from './canvas.js';
import { make } from './dom.js';

/** @param {number} corners @param {number} turn @param {number[]} radii Taken in turn. */
function polygon(corners, turn, radii) {
  const path = new Path2D();
  for (let i = 0; i < corners; i++) {
    const angle = 2 * Math.PI * (i / corners + turn);
    const radius = radii[i % radii.length];
    path.lineTo(radius * Math.sin(angle), -radius * Math.cos(angle));
  }
  path.closePath();
  return path;
}

/** @type {Record<string, Path2D>} */
const SHAPES = {
  cpu_bound: polygon(24, 0, [4.7]),
  cpu_starved: polygon(3, 0, [6]),
  blocked: polygon(4, 1 / 8, [6]),
  gpu_bound: polygon(4, 0, [6]),
  other_client: polygon(10, 0, [6.2, 2.8]),
  clocked_down: polygon(3, 1 / 2, [6]),
  paced: new Path2D('M-5.5 -2h11v4h-11z'),
  inconclusive: polygon(8, 1 / 8, [7, 2]),
};

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} cause @param {number} x @param {number} y
 */
export function drawMarker(pen, cause, x, y) {
  pen.save();
  pen.translate(x, y);
  pen.fillStyle = color(cause);
  pen.fill(SHAPES[cause]);
  pen.restore();
}

/** @param {string} cause */
export function makeMarker(cause) {
  const canvas = make('canvas', 'marker');
  new Surface(canvas, ({ pen }) => drawMarker(pen, cause, 6, 6));
  return canvas;
}
