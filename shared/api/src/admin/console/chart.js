// A line chart of waits over time, drawn at the size at which it is shown so that its labels stay legible.

import { duration } from "./parts.js";
import { html, svg } from "./vendor/lit-html.js";

/** @typedef {{name: string, color: string, points: [number, number][]}} Series Points are milliseconds and seconds. */

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [210, 56, 40, 10, 24];
const STEPS = [0.1, 0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];

/** @param {Series[]} series @param {number} windowMs @param {string} label */
export function lineChart(series, windowMs, label) {
  const width = Math.min(innerWidth - 60, 1110);
  const start = Date.now() - windowMs;
  const highest = Math.max(0, ...series.flatMap((one) => one.points.map(([, seconds]) => seconds)));
  const step = STEPS.find((size) => size * 4 >= highest) ?? highest / 4;
  const x = (/** @type {number} */ at) => LEFT + Math.max(0, (at - start) / windowMs) * (width - LEFT - RIGHT);
  const y = (/** @type {number} */ seconds) => HEIGHT - BOTTOM - (seconds / (step * 4)) * (HEIGHT - TOP - BOTTOM);
  const weekday = windowMs >= 86_400_000 ? "short" : undefined;
  const clock = (/** @type {number} */ at) =>
    new Date(at).toLocaleString([], { hour: "2-digit", minute: "2-digit", hourCycle: "h23", weekday });

  const levels = [0, 1, 2, 3, 4].map((tick) => {
    const level = y(tick * step);
    return svg`<line x1=${LEFT} x2=${width - RIGHT} y1=${level} y2=${level} />
      <text x=${LEFT - 8} y=${level + 4} text-anchor="end">${duration(tick * step)}</text>`;
  });
  const times = (width < 600 ? [0, 0.5, 1] : [0, 0.25, 0.5, 0.75, 1]).map((share) => {
    const at = start + share * windowMs;
    return svg`<text x=${x(at)} y=${HEIGHT - 4} text-anchor="middle">${clock(at)}</text>`;
  });
  const lines = series.map(({ name, color, points }) => {
    const marks = points.map(
      ([at, seconds]) => svg`<circle cx=${x(at)} cy=${y(seconds)} r="3" fill=${color}>
        <title>${name}, ${clock(at)}: ${duration(seconds)}</title></circle>`,
    );
    return svg`<polyline stroke=${color} points=${points.map(([at, seconds]) => `${x(at)},${y(seconds)}`).join(" ")} />${marks}`;
  });
  return html`<svg viewBox="0 0 ${width} ${HEIGHT}" role="img" aria-label=${label}>${levels}${times}${lines}</svg>`;
}
