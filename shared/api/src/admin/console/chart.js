// A line chart of waits over time.

import { duration } from "./dom.js";

/** @typedef {{name: string, color: string, points: [number, number][]}} Series points are [milliseconds, seconds] */

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [1100, 210, 56, 28, 10, 24];
const STEPS = [0.1, 0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];

/** @param {string} name @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
function svg(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, String(value));
  element.append(...children);
  return element;
}

/** @param {Series[]} series @param {string} label */
export function lineChart(series, label) {
  const points = series.flatMap((one) => one.points);
  const end = Math.max(...points.map(([at]) => at));
  const start = Math.min(end - 240_000, ...points.map(([at]) => at));
  const highest = Math.max(...points.map(([, seconds]) => seconds));
  const step = STEPS.find((size) => size * 4 >= highest) ?? highest / 4;
  const x = (/** @type {number} */ at) => LEFT + ((at - start) / (end - start)) * (WIDTH - LEFT - RIGHT);
  const y = (/** @type {number} */ seconds) => HEIGHT - BOTTOM - (seconds / (step * 4)) * (HEIGHT - TOP - BOTTOM);
  const clock = (/** @type {number} */ at) =>
    new Date(at).toLocaleString([], {
      hour: "2-digit",
      minute: "2-digit",
      weekday: end - start > 86_400_000 ? "short" : undefined,
    });

  const axes = [0, 1, 2, 3, 4].flatMap((tick) => {
    const [level, at] = [y(tick * step), start + (tick * (end - start)) / 4];
    return [
      svg("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: level, y2: level }),
      svg("text", { x: LEFT - 8, y: level + 4, "text-anchor": "end" }, duration(tick * step)),
      svg("text", { x: x(at), y: HEIGHT - 4, "text-anchor": "middle" }, clock(at)),
    ];
  });
  const lines = series.flatMap(({ name, color, points }) => [
    svg("polyline", { stroke: color, points: points.map(([at, seconds]) => `${x(at)},${y(seconds)}`).join(" ") }),
    ...points.map(([at, seconds]) =>
      svg(
        "circle",
        { cx: x(at), cy: y(seconds), r: 3, fill: color },
        svg("title", {}, `${name}, ${clock(at)}: ${duration(seconds)}`),
      ),
    ),
  ]);
  return svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label }, ...axes, ...lines);
}
