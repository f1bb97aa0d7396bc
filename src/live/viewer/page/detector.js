// The pattern under the pointer, and the virtual image from a ring that is dragged over it.

import { brief, byId, clamp, latestOnly } from "./api.js";
import { MARK, quantiles } from "./colours.js";
import { Pane } from "./pane.js";

const GRIP = 6; // screen pixels

/** The centre and the radius of what is bright, for a scan that has no calibration yet. */
function guessDisk({ values, columns }) {
  const [bright] = quantiles(values, 0.98);
  const inside = [...values.keys()].filter((i) => values[i] > bright / 2);
  const mean = (part) => inside.reduce((sum, i) => sum + part(i), 0) / Math.max(inside.length, 1);
  return [
    mean((i) => Math.floor(i / columns)),
    mean((i) => i % columns),
    Math.max(Math.sqrt(inside.length / Math.PI), 2),
  ];
}

export class Detector {
  subject = null;
  ring = null;
  mean = null;

  constructor() {
    this.pattern = new Pane(byId("pattern"), {
      smooth: false,
      autoRange: (values) => [0, quantiles(values, 0.998)[0]],
    });
    this.virtual = new Pane(byId("virtual"), { unit: { name: "nm", perGiven: 0.1 } });
    this.pattern.overlay = (context, across) => this.#draw(context, across);
    this.pattern.grab = (place, across) => this.#grab(place, GRIP / across);
    this.virtual.onPoint = (place) => this.pointAt(place);
    byId("detector").onchange = () => {
      this.#placeRing();
      this.virtual.reset();
      this.refresh();
    };
  }

  /** `subject` has `ask`, and its `scan` and `geometry` if it has them. The ring stays if it can. */
  async open(subject) {
    const before = this.mean;
    this.subject = subject;
    if (!subject.scan && !subject.geometry) return this.clear();
    const mean =
      await (subject.scan
        ? subject.ask("pattern")
        : subject.ask("picture", { kind: "mean_pattern" }));
    if (!mean) return;
    this.mean = mean;
    if (!this.isMoved || before?.rows !== mean.rows || before?.columns !== mean.columns) {
      this.#placeRing();
    }
    this.#showPattern(mean, this.#reach());
    await this.refresh();
  }

  clear() {
    this.mean = null;
    for (const pane of [this.pattern, this.virtual]) pane.show(null);
  }

  #placeRing() {
    if (!this.mean) return;
    const { geometry, scan } = this.subject;
    const [row, column, radius] = geometry && (scan || geometry.bin === 1)
      ? geometry.disk
      : guessDisk(this.mean);
    const edge = Math.min(this.mean.rows, this.mean.columns) / 2;
    const [inner, outer] = {
      bright: [0, radius],
      annular: [1.1 * radius, Math.max(edge - 1, 1.4 * radius)],
      moments: [0, 1.2 * radius],
    }[byId("detector").value];
    this.ring = { row, column, inner, outer };
    this.isMoved = false;
    this.pattern.readout.textContent = this.#reach();
    this.pattern.draw();
  }

  #reach() {
    const { geometry, scan } = this.subject;
    const [size, unit] = geometry ? [geometry.mrad, "mrad"] : [1, "px"];
    return scan
      ? `${brief(this.ring.inner * size, 2)}–${brief(this.ring.outer * size, 2)} ${unit}`
      : "mean";
  }

  // The square root lets the dark field show beside the disk.
  #showPattern(pattern, words) {
    this.pattern.show({
      ...pattern,
      values: pattern.values.map((count) => Math.sqrt(Math.max(count, 0))),
    });
    this.pattern.readout.textContent = words;
  }

  /** `place` is in scan positions, or null. */
  pointAt = latestOnly(async (place) => {
    const { subject, mean } = this;
    if (!subject?.scan || !mean) return;
    const [row, column] = (place ?? [-1, -1]).map(Math.round);
    const [rows, columns] = subject.scan.shape;
    if (!(row >= 0 && row < rows && column >= 0 && column < columns)) {
      return this.#showPattern(mean, this.#reach());
    }
    const pattern = await subject.ask("pattern", { row, column });
    if (pattern) this.#showPattern(pattern, `at ${row}, ${column}`);
  });

  #turn = 0;
  #refreshRoughly = latestOnly((turn) => this.#fetchVirtual(true, turn));
  refresh = latestOnly(() => this.#fetchVirtual(false, ++this.#turn));

  async #fetchVirtual(rough, turn) {
    const { subject, ring } = this;
    const kind = byId("detector").value;
    if (!this.mean || turn !== this.#turn) return;
    const moments = kind === "moments";
    if (moments && !subject.scan) return this.#showVirtual(null, "no scan");
    const image =
      await (subject.scan
        ? subject.ask("virtual", { ring, moments, rough })
        : subject.ask("picture", { kind: kind === "bright" ? "bright_field" : "dark_field" }));
    if (!image || turn !== this.#turn) return;

    this.#showVirtual(
      {
        ...image,
        isVectors: moments,
        pixel: subject.geometry?.step_A,
        quantity: moments ? null : "Counts",
      },
      image.rows ? "" : "no scan",
    );
  }

  #showVirtual(image, words) {
    this.virtual.show(image);
    this.virtual.readout.textContent = words;
  }

  #grab(start, grip) {
    if (!this.subject?.scan) return null;
    const before = { ...this.ring };
    const distance = ([row, column]) => Math.hypot(row - before.row, column - before.column);
    const edge = ["outer", "inner"].find((name) =>
      before[name] > 0 && Math.abs(distance(start) - before[name]) < grip
    );
    if (!edge && distance(start) > before.outer) return null;
    const turn = ++this.#turn;
    return {
      move: (place) => {
        if (edge === "outer") this.ring.outer = Math.max(distance(place), before.inner + 1);
        else if (edge === "inner") this.ring.inner = clamp(distance(place), 0.5, before.outer - 1);
        else {
          this.ring.row = clamp(before.row + place[0] - start[0], 0, this.mean.rows - 1);
          this.ring.column = clamp(before.column + place[1] - start[1], 0, this.mean.columns - 1);
        }
        this.isMoved = true;
        this.pattern.readout.textContent = this.#reach();
        this.pattern.draw();
        this.#refreshRoughly(turn);
      },
      release: () => this.refresh(),
    };
  }

  #draw(context, across) {
    if (!this.subject?.scan || !this.ring) return;
    const [x, y] = this.pattern.toCanvas([this.ring.row, this.ring.column]);
    const shape = new Path2D();
    for (const radius of [this.ring.inner, this.ring.outer]) {
      shape.moveTo(x + radius * across, y);
      shape.arc(x, y, radius * across, 0, 2 * Math.PI);
    }
    Object.assign(context, { strokeStyle: MARK, fillStyle: `${MARK}22`, lineWidth: 1.5 });
    context.fill(shape, "evenodd");
    context.stroke(shape);
  }
}
