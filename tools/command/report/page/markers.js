// Each cause has a shape as well as a colour, so that nothing rests on colour alone. Both follow
// from the cause's position in `Report.causes`, so the page names no cause.
import { color } from './canvas.js';

/** @param {number} corners @param {number} turn @param {number[]} radii Taken in turn. */
function polygon(corners, turn, radii) {
  const points = Array.from({ length: corners }, (_, i) => {
    const angle = 2 * Math.PI * (i / corners + turn);
    const radius = radii[i % radii.length];
    return [radius * Math.sin(angle), -radius * Math.cos(angle)];
  });
  return `M${points.join('L')}z`;
}

const SHAPES = [
  polygon(24, 0, [4.7]),
  polygon(3, 0, [6]),
  polygon(4, 1 / 8, [6]),
  polygon(4, 0, [6]),
  polygon(10, 0, [6.2, 2.8]),
  polygon(3, 1 / 2, [6]),
  'M-5.5 -2h11v4h-11z',
  polygon(8, 1 / 8, [7, 2]),
  polygon(3, 1 / 4, [6]),
  polygon(8, 0, [6, 2]),
  polygon(3, 3 / 4, [6]),
  'M-2 -5.5h4v11h-4z',
];

/**
 * The name of a cause's colour, as `color` takes it.
 * @param {number} cause
 */
export function causeColor(cause) {
  return `cause-${cause}`;
}

/**
 * Gives a colour to each cause that page.css has none for. Steps of the golden angle keep the hues
 * apart, however many there are.
 * @param {number} count
 */
export function defineCauseColors(count) {
  const root = document.documentElement;
  for (let cause = 0; cause < count; cause++) {
    const property = `--${causeColor(cause)}`;
    if (getComputedStyle(root).getPropertyValue(property)) continue;
    root.style.setProperty(property, `hsl(${cause * 137.5 + 250} 60% 50%)`);
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number} cause @param {number} x @param {number} y
 */
export function drawMarker(context, cause, x, y) {
  context.save();
  context.translate(x, y);
  context.fillStyle = color(causeColor(cause));
  context.fill(new Path2D(SHAPES[cause % SHAPES.length]));
  context.restore();
}

/** @param {number} cause */
export function makeMarker(cause) {
  const [marker, shape] =
    ['svg', 'path'].map((tag) => document.createElementNS('http://www.w3.org/2000/svg', tag));
  shape.setAttribute('d', SHAPES[cause % SHAPES.length]);
  shape.style.fill = `var(--${causeColor(cause)})`;
  marker.setAttribute('viewBox', '-6 -6 12 12');
  marker.setAttribute('aria-hidden', 'true');
  marker.append(shape);
  return marker;
}
