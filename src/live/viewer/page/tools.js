// The line and the box that can be drawn on the phase.

import { byId, clamp, pressOne } from "./api.js";
import { plot } from "./charts.js";
import { MARK } from "./colours.js";

function interpolate(pane, [row, column]) {
  const [top, left] = [Math.floor(row), Math.floor(column)];
  const along = (i) => {
    const first = pane.valueAt([i, left]);
    return first + ((pane.valueAt([i, left + 1]) ?? first) - first) * (column - left);
  };
  return row > top ? along(top) + (along(top + 1) - along(top)) * (row - top) : along(top);
}

export class Tools {
  tool = "pan";
  ends = null; // two places in the image

  constructor(pane) {
    this.pane = pane;
    for (const button of byId("tools").children) {
      button.onclick = () => this.choose(button.dataset.tool);
    }
    pane.overlay = (context) => this.#draw(context);
    pane.grab = (place) => this.#grab(place);
  }

  choose(tool) {
    Object.assign(this, { tool, ends: null });
    pressOne(byId("tools"), byId("tools").querySelector(`[data-tool=${tool}]`));
    this.pane.canvas.style.cursor = tool === "pan" ? "" : "crosshair";
    byId("profile").hidden = tool !== "line";
    byId("fit-region").hidden = tool !== "region";
    this.update();
  }

  /** Its first row, end row, first column and end column, among `shape` scan positions. */
  region(shape) {
    const sides = [this.pane.image.rows, this.pane.image.columns];
    return [0, 1].flatMap((axis) => {
      const [low, high] = this.ends.map((end) => end[axis] * shape[axis] / sides[axis]).sort((
        a,
        b,
      ) => a - b);
      return [Math.floor(low), Math.min(Math.floor(high) + 1, shape[axis])];
    });
  }

  update() {
    byId("fit-region").disabled = !this.ends;
    if (this.tool !== "line") return this.pane.draw();
    const image = this.pane.image;
    const label = image && this.ends
      ? `${image.quantity} against distance (Å)`
      : "Drag a line across the phase.";
    plot(byId("profile"), image && this.ends ? this.#profile(image.pixel) : [], label);
    this.pane.draw();
  }

  #profile([height, width]) {
    const [[top, left], [bottom, right]] = this.ends;
    const count = Math.ceil(2 * Math.hypot(bottom - top, right - left)) + 1;
    const length = Math.hypot((bottom - top) * height, (right - left) * width);
    return Array.from({ length: count + 1 }, (_, i) => [
      length * i / count,
      interpolate(this.pane, [top + (bottom - top) * i / count, left + (right - left) * i / count]),
    ]);
  }

  #grab(start) {
    if (this.tool === "pan") return null;
    const { rows, columns } = this.pane.image;
    const inside = ([row, column]) => [clamp(row, 0, rows - 1), clamp(column, 0, columns - 1)];
    return {
      move: (place) => {
        this.ends = [inside(start), inside(place)];
        this.update();
      },
    };
  }

  #draw(context) {
    if (!this.ends) return;
    const [from, to] = this.ends.map((end) => this.pane.toCanvas(end));
    Object.assign(context, { strokeStyle: MARK, lineWidth: 2 });
    context.beginPath();
    if (this.tool === "region") {
      context.rect(...from, to[0] - from[0], to[1] - from[1]);
    } else {
      context.arc(...from, 3, 0, 2 * Math.PI);
      context.moveTo(...from);
      context.lineTo(...to);
    }
    context.stroke();
  }
}
