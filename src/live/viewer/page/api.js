// Requests to the server, and the few things that every part of the page needs.

export const byId = (id) => document.getElementById(id);

/** Text only ever reaches the page through this, or through `textContent`. */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** An answer is JSON with an image's `values`. It is null if a newer request took its place. */
export async function ask(name, given) {
  const response = await fetch(name, { method: "POST", body: JSON.stringify(given) });
  if (response.status === 204) return null;
  if (!response.ok) throw new Error(await response.text());
  const bytes = await response.arrayBuffer();
  const length = new DataView(bytes).getUint32(0, true);
  const notes = JSON.parse(new TextDecoder().decode(new Uint8Array(bytes, 4, length)));
  return { ...notes, values: new Float32Array(bytes, 4 + length) };
}

let hiding;
export function tell(sentence) {
  Object.assign(byId("message"), { textContent: sentence, hidden: false });
  clearTimeout(hiding);
  hiding = setTimeout(() => (byId("message").hidden = true), 8000);
}

/** Runs `work` one call at a time. Of the calls that came meanwhile, only the last is run. */
export function latestOnly(work) {
  let running = false;
  let next = null;
  return async (...given) => {
    next = given;
    if (running) return;
    running = true;
    while (next) {
      const now = next;
      next = null;
      await work(...now).catch((error) => tell(error.message));
    }
    running = false;
  };
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const brief = (value, digits = 3) =>
  String(Number(value.toPrecision(digits))).replace("-", "−");

/** The largest of 1, 2 or 5 times a power of ten that is at most `limit`. */
export function roundStep(limit) {
  const unit = 10 ** Math.floor(Math.log10(limit));
  return unit * (limit >= 5 * unit ? 5 : limit >= 2 * unit ? 2 : 1);
}

/** Clears a canvas, and gives its context in CSS pixels at the screen's own resolution. */
export function freshContext(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const [across, down] = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
  }
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = "12px system-ui, sans-serif";
  return [context, width, height];
}

export function pressOne(group, chosen) {
  for (const button of group.children) button.setAttribute("aria-pressed", button === chosen);
}
