// A small plot of points with error bars, or of a line.

import { brief, freshContext, roundStep } from "./api.js";
import { ACCENT, FAINT, MARK } from "./colours.js";

function extent(values) {
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  return high > low ? [low, high] : [low - 0.5, low + 0.5];
}

function* ticks([low, high], count, least = 0) {
  const step = Math.max(roundStep((high - low) / count), least);
  for (let i = Math.ceil(low / step); i * step <= high; i++) yield i * step;
}

/** Each point is [x, y, error]. With `marked`, they are scans, and the one at that x stands out. */
export function plot(canvas, all, label, marked) {
  const [context, width, height] = freshContext(canvas);
  const points = all.filter(([, y]) => Number.isFinite(y));
  context.fillStyle = FAINT;
  context.fillText(label, 10, 16);
  if (!points.length) return;
  const isSeries = marked !== undefined;
  const across = extent(points.map(([x]) => x));
  const down = extent(points.flatMap(([, y, error = 0]) => [y - error, y + error]));
  const toX = (x) => 62 + (width - 80) * (x - across[0]) / (across[1] - across[0]);
  const toY = (y) => height - 24 - (height - 52) * (y - down[0]) / (down[1] - down[0]);
  context.font = "11px system-ui, sans-serif";
  context.textAlign = "right";
  for (const y of ticks(down, 2)) {
    context.fillStyle = "#2a313c";
    context.fillRect(54, toY(y), width - 64, 1);
    context.fillStyle = FAINT;
    context.fillText(brief(y, 6), 48, toY(y) + 4);
  }
  context.textAlign = "center";
  for (const x of ticks(across, 4, isSeries ? 1 : 0)) {
    context.fillText(brief(x, 6), toX(x), height - 6);
  }
  Object.assign(context, { strokeStyle: ACCENT, lineWidth: 1.5 });
  context.beginPath();
  for (const [x, y] of points) context.lineTo(toX(x), toY(y));
  context.stroke();
  for (const [x, y, error] of isSeries ? points : []) {
    context.fillStyle = x === marked ? MARK : ACCENT;
    context.fillRect(toX(x) - 0.5, toY(y + error), 1, toY(y - error) - toY(y + error));
    context.beginPath();
    context.arc(toX(x), toY(y), x === marked ? 4 : 2.5, 0, 2 * Math.PI);
    context.fill();
  }
}
