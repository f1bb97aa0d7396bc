// The sliders for the optics. `onChange(isDragging)` is called at each move.

import { byId, make, roundStep } from "./api.js";

const RADIANS_EACH_WAY = 8; // at the aperture's edge
const FIRST_TERMS = ["C10_nm", "C12_nm", "C21_nm", "C30_nm"];

export class Sliders {
  values = {};

  constructor(onChange) {
    this.onChange = onChange;
    byId("method").onchange = () => onChange(false);
    byId("transposed").onchange = ({ target }) => {
      this.values.transposed = target.checked;
      onChange(false);
    };
  }

  /** Centres each slider on the optics that are shown. */
  build({ optics: { values, terms }, method }) {
    this.values = { ...values };
    byId("method").value = method ?? "phase";
    byId("transposed").checked = values.transposed;
    const rows = (term) => {
      const value = values[term.size];
      const reach = Math.max(
        RADIANS_EACH_WAY * term.nm_per_radian / term.order,
        Math.abs(value) / 2,
      );
      const [unit, nm] = reach >= 1e6 ? ["mm", 1e6] : reach >= 2e3 ? ["µm", 1e3] : ["nm", 1];
      const name = term.size.replace("_nm", "");
      const size = this.#row(
        term.size,
        `${name} (${unit})`,
        term.azimuth ? Math.min(value, 0) : value - reach,
        value + reach,
        nm,
      );
      const half = 180 / term.symmetry;
      if (!term.azimuth) return [size];
      const azimuth = values[term.azimuth];
      return [
        size,
        this.#row(term.azimuth, `φ${name.slice(1)} (°)`, azimuth - half, azimuth + half),
      ];
    };
    const isFirst = (term) => FIRST_TERMS.includes(term.size);
    const rotation = this.#row(
      "rotation_deg",
      "Rotation (°)",
      values.rotation_deg - 180,
      values.rotation_deg + 180,
    );
    byId("sliders").replaceChildren(...terms.filter(isFirst).flatMap(rows), rotation);
    byId("more-sliders").replaceChildren(...terms.filter((term) => !isFirst(term)).flatMap(rows));
  }

  #row(name, label, low, high, unit = 1) {
    const step = roundStep((high - low) / unit / 1000);
    const decimals = Math.max(0, -Math.floor(Math.log10(step)));
    const [min, max] = [Math.floor(low / unit / step) * step, Math.ceil(high / unit / step) * step]
      .map((end) => end.toFixed(decimals));
    const value = (this.values[name] / unit).toFixed(decimals);
    const slider = make("input", { type: "range", name, min, max, step, value, ariaLabel: label });
    const number = make("input", {
      type: "number",
      step: "any",
      value,
      ariaLabel: `${label}, typed`,
    });
    const take = (from, to, isDragging) => {
      if (!Number.isFinite(from.valueAsNumber)) return;
      to.value = to === number ? from.valueAsNumber.toFixed(decimals) : from.value;
      this.values[name] = from.valueAsNumber * unit;
      this.onChange(isDragging);
    };
    slider.oninput = () => take(slider, number, true);
    number.onchange = () => take(number, slider, false);
    return make(
      "label",
      { className: "slider" },
      make("span", { textContent: label }),
      slider,
      number,
    );
  }
}
