// From values to pixels.

export const ACCENT = "#58b7f5";
export const MARK = "#f0b552";
export const FAINT = "#93a0b1";

const pack = (red, green, blue) => (255 << 24 | blue << 16 | green << 8 | red) >>> 0;

function table(...stops) {
  return Uint32Array.from({ length: 256 }, (_, level) => {
    const place = level / 255.01 * (stops.length - 1);
    const [from, to] = stops.slice(Math.floor(place));
    return pack(...from.map((part, i) => Math.round(part + (to[i] - part) * (place % 1))));
  });
}

export const GREY = table([0, 0, 0], [255, 255, 255]);
export const SIGNED = table([30, 90, 200], [244, 244, 244], [200, 50, 40]);

/** The values below which these shares of a sample lie. */
export function quantiles(values, ...shares) {
  const stride = values.length > 8192 ? Math.floor(values.length / 4096) | 1 : 1;
  const sample = new Float32Array(Math.ceil(values.length / stride));
  let count = 0;
  for (let i = 0; i < values.length; i += stride) {
    if (Number.isFinite(values[i])) sample[count++] = values[i];
  }
  const sorted = sample.subarray(0, count).sort();
  return shares.map((share) => sorted[Math.round(share * (count - 1))] ?? 0);
}

/** What is not a number stays clear. */
export function paintLevels(values, [black, white], colours, pixels) {
  const gain = 255 / (white - black || 1);
  for (let i = 0; i < pixels.length; i++) {
    const level = (values[i] - black) * gain;
    pixels[i] = level >= 255
      ? colours[255]
      : level >= 0
      ? colours[level | 0]
      : level < 0
      ? colours[0]
      : 0;
  }
}

/** Hue is the direction and brightness the length, from the median vector. Red points down. */
export function paintVectors(values, pixels) {
  const parts = [values.subarray(0, pixels.length), values.subarray(pixels.length)];
  const [down, across] = parts.map((part) => quantiles(part, 0.5, 0.01, 0.99));
  const longest = Math.max(down[2] - down[1], across[2] - across[1]) / 2 || 1;
  for (let i = 0; i < pixels.length; i++) {
    const [y, x] = [(parts[0][i] - down[0]) / longest, (parts[1][i] - across[0]) / longest];
    const length = Math.sqrt(x * x + y * y);
    const gain = 127 / Math.max(length, 1);
    pixels[i] = Number.isNaN(length) ? 0 : pack(
      gain * (length + y),
      gain * (length - y / 2 + 0.866 * x),
      gain * (length - y / 2 - 0.866 * x),
    );
  }
}
