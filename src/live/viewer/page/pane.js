// One picture, with zoom, contrast, a scale bar and a colour bar.

import { brief, clamp, freshContext, make, roundStep } from "./api.js";
import { GREY, paintLevels, paintVectors, quantiles } from "./colours.js";

const BAR_ROOM = 76;

export class Pane {
  image = null;
  range = [0, 1];
  isRangeHeld = false;
  zoom = 1;
  centre = [0.5, 0.5]; // of the view, in shares of the image
  /** Each may be replaced. `grab` gives { move, release } to take a drag for itself. */
  overlay = () => {};
  grab = () => null;
  onPoint = () => {};
  onRange = () => {};

  /** `unit` is that of the image's `pixel`, and `autoRange` gives its black and white. */
  constructor(figure, { unit, colours = GREY, smooth = true, autoRange } = {}) {
    Object.assign(this, { figure, unit, colours, smooth });
    this.autoRange = autoRange ?? ((values) => quantiles(values, 0.001, 0.999));
    this.canvas = figure.appendChild(make("canvas"));
    this.bitmap = make("canvas");
    this.readout = make("output");
    this.enlarge = make("button", { textContent: "⤢", title: "Show large" });
    figure.querySelector("figcaption").append(this.readout, this.enlarge);
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    this.canvas.addEventListener("wheel", (event) => this.#scroll(event), { passive: false });
    this.canvas.addEventListener("pointerdown", (event) => this.#press(event));
    this.canvas.addEventListener("pointermove", (event) => this.#move(event));
    this.canvas.addEventListener("lostpointercapture", () => this.#release());
    this.canvas.addEventListener("pointerleave", () => this.onPoint(null));
    this.canvas.addEventListener("dblclick", () => this.reset());
  }

  get isLarge() {
    return this.figure.parentElement.id === "stage";
  }

  /** With `isVectors`, the values are two images, one below the other. */
  show(image) {
    this.image = image?.values.length
      ? { pixel: null, ...image, rows: image.rows / (image.isVectors ? 2 : 1) }
      : null;
    if (this.image && !this.isRangeHeld) this.range = this.usualRange();
    this.#paint();
    this.onRange();
  }

  usualRange() {
    return this.image.range ?? this.autoRange(this.image.values);
  }

  holdRange(range) {
    Object.assign(this, { range, isRangeHeld: true });
    this.#paint();
  }

  reset() {
    Object.assign(this, { zoom: 1, centre: [0.5, 0.5], isRangeHeld: false });
    if (this.image) this.range = this.usualRange();
    this.#paint();
    this.onRange();
  }

  valueAt([row, column]) {
    const [i, j] = [Math.round(row), Math.round(column)];
    const { rows, columns, values } = this.image;
    return i >= 0 && i < rows && j >= 0 && j < columns ? values[i * columns + j] : undefined;
  }

  /** From a (row, column) of the image, whose pixels' centres are whole, to (x, y) on the canvas. */
  toCanvas([row, column]) {
    const { left, top, across, down } = this.#placing();
    return [left + (column + 0.5) * across, top + (row + 0.5) * down];
  }

  #toImage(event) {
    const { left, top, across, down } = this.#placing();
    return [(event.offsetY - top) / down - 0.5, (event.offsetX - left) / across - 0.5];
  }

  #placing() {
    const { rows, columns, pixel } = this.image;
    const stretch = pixel ? pixel[0] / pixel[1] : 1;
    const width = this.canvas.clientWidth - (this.#hasColourBar() ? BAR_ROOM : 0);
    const height = this.canvas.clientHeight;
    const across = this.zoom * Math.min(width / columns, height / (rows * stretch));
    const down = across * stretch;
    return {
      width,
      height,
      across,
      down,
      left: width / 2 - this.centre[1] * columns * across,
      top: height / 2 - this.centre[0] * rows * down,
    };
  }

  #hasColourBar() {
    return this.isLarge && this.image.quantity;
  }

  #paint() {
    if (this.image) {
      const { rows, columns, values, isVectors } = this.image;
      const picture = new ImageData(columns, rows);
      const pixels = new Uint32Array(picture.data.buffer);
      if (isVectors) paintVectors(values, pixels);
      else paintLevels(values, this.range, this.colours, pixels);
      Object.assign(this.bitmap, { width: columns, height: rows }).getContext("2d").putImageData(
        picture,
        0,
        0,
      );
    }
    this.draw();
  }

  draw() {
    const [context] = freshContext(this.canvas);
    if (!this.image) return;
    const placing = this.#placing();
    const { width, height, left, top, across, down } = placing;
    const box = [left, top, this.image.columns * across, this.image.rows * down];
    context.save();
    context.beginPath();
    context.rect(0, 0, width, height);
    context.clip();
    context.fillStyle = this.colours === GREY ? "#11161d" : "#000";
    context.fillRect(...box);
    context.imageSmoothingEnabled = across < 1 || (this.smooth && across < 12);
    context.drawImage(this.bitmap, ...box);
    this.overlay(context, across);
    if (this.image.pixel && this.unit) this.#drawScaleBar(context, placing, box);
    context.restore();
    if (this.#hasColourBar()) {
      this.#drawColourBar(
        context,
        Math.min(width, left + box[2]) + 12,
        Math.max(top, 0),
        Math.min(height, top + box[3]),
      );
    }
  }

  #drawScaleBar(context, { width, height, across }, [left, top, boxWidth, boxHeight]) {
    const perPixel = this.image.pixel[1] / across * this.unit.perGiven;
    const size = roundStep(perPixel * Math.min(width, boxWidth) / 3.5);
    const [x, y] = [Math.max(left, 0) + 12, Math.min(height, top + boxHeight) - 14];
    const label = `${brief(size)} ${this.unit.name}`;
    const span = Math.max(size / perPixel, context.measureText(label).width);
    context.fillStyle = "#000a";
    context.fillRect(x - 6, y - 19, span + 12, 28);
    context.fillStyle = "#fff";
    context.fillRect(x + (span - size / perPixel) / 2, y, size / perPixel, 3);
    context.textAlign = "center";
    context.fillText(label, x + span / 2, y - 5);
  }

  #drawColourBar(context, left, from, to) {
    const length = Math.max(to - from - 24, 120);
    const top = (from + to - length) / 2;
    const ramp = context.createLinearGradient(0, top + length, 0, top);
    for (const level of [0, 128, 255]) {
      const colour = this.colours[level];
      ramp.addColorStop(
        level / 255,
        `rgb(${colour & 255} ${colour >> 8 & 255} ${colour >> 16 & 255})`,
      );
    }
    context.fillStyle = ramp;
    context.fillRect(left, top, 10, length);
    const [black, white] = this.range;
    const step = roundStep((white - black) / 3);
    context.fillStyle = "#c6ced9";
    context.textAlign = "left";
    for (let i = Math.ceil(black / step); step > 0 && i * step <= white; i++) {
      context.fillText(
        brief(i * step, 6),
        left + 15,
        top + 4 + length * (white - i * step) / (white - black),
      );
    }
  }

  #scroll(event) {
    if (!this.image) return;
    event.preventDefault();
    const before = this.#toImage(event);
    this.zoom = clamp(this.zoom * (event.deltaY < 0 ? 1.25 : 0.8), 1, 64);
    this.#keepUnder(event, before);
  }

  #keepUnder(event, place) {
    const now = this.#toImage(event);
    const sides = [this.image.rows, this.image.columns];
    const margin = 0.5 / this.zoom;
    this.centre = this.centre.map((share, i) =>
      clamp(share + (place[i] - now[i]) / sides[i], margin, 1 - margin)
    );
    this.draw();
  }

  #drag = null;

  #press(event) {
    if (!this.image || event.button !== 0) return;
    const place = this.#toImage(event);
    this.#drag = this.grab(place, this.#placing().across) ??
      { move: (_, moved) => this.#keepUnder(moved, place) };
    this.canvas.setPointerCapture(event.pointerId);
  }

  #move(event) {
    if (!this.image) return;
    if (this.#drag) this.#drag.move(this.#toImage(event), event);
    else this.onPoint(this.#toImage(event));
  }

  #release() {
    this.#drag?.release?.();
    this.#drag = null;
  }
}
