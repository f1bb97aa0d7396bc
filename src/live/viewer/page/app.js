// Which scan is shown, and how the parts of the page follow it.

import { ask, brief, byId, latestOnly, make, pressOne, tell } from "./api.js";
import { plot } from "./charts.js";
import { quantiles, SIGNED } from "./colours.js";
import { Detector } from "./detector.js";
import { Pane } from "./pane.js";
import { Sliders } from "./sliders.js";
import { Tools } from "./tools.js";

const HEADLINES = { "Defocus (-C10)": "Defocus", C12: "Astigmatism" };
const POLL_MS = 100;
const REST_MS = 150; // of a slider, before the exact image is made
const DETECTOR_MS = 1500; // between the virtual images of a scan that is running

const phase = new Pane(byId("phase"), { unit: { name: "nm", perGiven: 0.1 } });
const transform = new Pane(byId("transform"), {
  unit: { name: "Å⁻¹", perGiven: 1 },
  autoRange: (
    values,
  ) => [quantiles(values, 0.05)[0], 0.85 * values.reduce((a, b) => Math.max(a, b))],
});
const wavefront = new Pane(byId("wavefront"), {
  colours: SIGNED,
  autoRange(values) {
    const largest = values.reduce((most, value) => Math.max(most, Math.abs(value) || 0), 0);
    wavefront.readout.textContent = `±${brief(largest, 2)} rad`;
    return [-largest || -1, largest || 1];
  },
});
const detector = new Detector();
const tools = new Tools(phase);
const sliders = new Sliders(adjust);
const panes = [phase, transform, wavefront, detector.pattern, detector.virtual];

const entries = [];
let live = null;
let followsLive = false;
let subject = null;

/** What is open: an entry by its place, or "live". Its answers are dropped once another is. */
class Subject {
  scan = null;
  shown = null;
  fitted = null; // what Undo goes back to

  constructor(entry, name) {
    Object.assign(this, { entry, name });
  }

  get geometry() {
    return this.shown?.geometry;
  }

  get canAdjust() {
    return Boolean(this.entry !== "live" && this.scan && this.shown && !this.shown.slices);
  }

  async ask(name, given = {}) {
    if (subject !== this) return null;
    const answer = await ask(name, { entry: this.entry, ...given }).catch((error) => {
      if (subject === this) throw error;
    });
    return subject === this ? answer : null;
  }
}

// The pictures

const largePane = () => panes.find((pane) => pane.isLarge);

function showContrast() {
  const { image, range } = largePane();
  const [low, high] = image ? largePane().usualRange() : [0, 1];
  [byId("black"), byId("white")].forEach((slider, i) =>
    Object.assign(slider, {
      min: low - (high - low) / 2,
      max: high + (high - low) / 2,
      value: range[i],
      disabled: !image || image.isVectors,
    })
  );
}

function enlarge(pane) {
  const large = largePane().figure;
  const place = pane.figure.insertAdjacentElement("afterend", make("i"));
  large.replaceWith(pane.figure);
  place.replaceWith(large);
  showContrast();
}

const showCompanions = latestOnly(async (of) => {
  const slice = byId("depth").valueAsNumber;
  const [spectrum, chi] = await Promise.all(
    ["transform", "wavefront"].map((kind) => of.ask("picture", { kind, slice })),
  );
  if (spectrum) transform.show(spectrum);
  if (chi) wavefront.show({ ...chi, quantity: "rad" });
});

function showPhase(image) {
  const shown = subject.shown = image.shown;
  phase.show({ ...image, quantity: shown.quantity });
  phase.figure.firstElementChild.firstChild.textContent = shown.quantity;
  byId("placeholder").textContent = "";
  byId("calibration").hidden = true;
  showAgreement(shown);
  byId("save").disabled = !subject.canAdjust || shown.is_saved || shown.is_rough;
  if (tools.ends) tools.update();
  if (!shown.is_rough) showFacts();
  showCompanions(subject);
  phase.figure.dispatchEvent(new CustomEvent("shown", { detail: shown }));
}

function showAgreement({ agreement }) {
  byId("agreement").value = agreement ?? 0;
  byId("agreement-value").textContent = agreement === undefined
    ? ""
    : `${(100 * agreement).toFixed(1)}%`;
}

function showFacts() {
  const { shown, fault } = subject;
  const warnings = [
    ...(followsLive ? live.notes : []),
    ...(fault ? [fault] : []),
    ...(shown?.warnings ?? []),
  ];
  byId("warnings").replaceChildren(...warnings.map((textContent) => make("li", { textContent })));
  const facts = shown?.facts ?? [];
  const isHeadline = ([label]) => Object.hasOwn(HEADLINES, label);
  byId("headline").replaceChildren(
    ...facts.filter(isHeadline).map(([label, value]) =>
      make("div", {}, HEADLINES[label], make("b", {}, value.split(" at ")[0]))
    ),
  );
  const first = facts.findIndex(([label]) => label === "Rotation");
  byId("facts").replaceChildren(
    ...[...facts.slice(first), ...facts.slice(0, first)].flatMap((
      [label, value],
    ) => [make("dt", {}, label), make("dd", {}, value)]),
  );
}

function showControls() {
  const { shown, canAdjust, entry } = subject;
  subject.fitted = shown;
  if (shown) sliders.build(shown);
  byId("adjust-fields").disabled = !canAdjust;
  byId("tools").querySelector("[data-tool=region]").disabled = !canAdjust;
  if (tools.tool === "region") tools.choose(canAdjust ? "region" : "pan");
  byId("adjust-note").textContent = canAdjust || !shown
    ? ""
    : entry === "live"
    ? "The optics can be adjusted once the scan is finished."
    : shown.slices
    ? "The optics of a multislice reconstruction cannot be adjusted here."
    : "To adjust the optics, give assay view the scan together with its result.";
  const slices = shown?.slices?.count ?? 0;
  byId("depth-row").hidden = slices < 2;
  byId("depth").max = slices - 1;
  showDepth();
  if (!byId("adjust").hidden && !followsLive) prepare();
}

function showDepth() {
  const [slices, slice] = [subject.shown?.slices, byId("depth").valueAsNumber];
  byId("depth-value").textContent = !slices || slice < 0
    ? "all slices"
    : `${brief(slices.first_nm + slice * slices.thickness_nm, 3)} nm from the middle`;
}

const showSlice = latestOnly(async (of) => {
  const image = await of.ask("picture", { kind: "phase", slice: byId("depth").valueAsNumber });
  if (image) showPhase(image);
});

function showSeries() {
  for (const canvas of byId("series").children) {
    const { name, label } = canvas.dataset;
    const points = entries.flatMap(({ course }, i) => course ? [[i + 1, ...course[name]]] : []);
    plot(canvas, points, `${label} by scan`, subject?.entry + 1);
  }
}

phase.onPoint = (place) => {
  const value = place && phase.valueAt(place);
  if (!Number.isFinite(value)) {
    phase.readout.textContent = "";
    return detector.pointAt(null);
  }
  const lengths = place.map((pixels, i) => pixels * phase.image.pixel[i]);
  phase.readout.textContent = `${brief(value)} at ${
    lengths.map((length) => length.toFixed(1)).join(", ")
  } Å`;
  const { origin, step_A } = subject.geometry;
  detector.pointAt(lengths.map((length, i) => origin[i] + length / step_A[i]));
};

transform.onPoint = (place) => {
  const { rows, columns, pixel } = transform.image ?? {};
  const frequency = place &&
    Math.hypot((place[0] - (rows >> 1)) * pixel[0], (place[1] - (columns >> 1)) * pixel[1]);
  transform.readout.textContent = frequency ? `${brief(1 / frequency)} Å` : "";
};

// Changing the optics

async function render(of, rough) {
  const image = await of.ask("render", {
    optics: sliders.values,
    method: byId("method").value,
    rough,
  });
  if (image && image.shown.version > of.shown.version) showPhase(image);
}
const renderRoughly = latestOnly(async (of) => {
  clearTimeout(resting);
  await render(of, true);
  if (of.shown.is_rough) resting = setTimeout(renderExactly, REST_MS, of);
});
const renderExactly = (of) => render(of, false).catch((error) => tell(error.message));
let resting;

function adjust(isDragging) {
  stopFollowing();
  byId("save").disabled = true;
  (isDragging ? renderRoughly : renderExactly)(subject);
}

async function prepare() {
  const answer = subject.canAdjust &&
    await subject.ask("prepare").catch((error) => tell(error.message));
  if (answer && answer.shown.version === subject.shown.version) showAgreement(answer.shown);
}

async function fit(given) {
  const of = subject;
  stopFollowing();
  if (!of.shown) byId("placeholder").textContent = "Finding the aberrations…";
  byId("calibration").hidden = true;
  try {
    const image = await of.ask("fit", given);
    if (!image) return;
    showPhase(image);
    showControls();
    await detector.open(of);
  } catch (error) {
    if (of.shown) return tell(error.message);
    byId("placeholder").textContent = "";
    askForCalibration(error.message);
  }
}

function askForCalibration(cause) {
  const form = Object.assign(byId("calibration"), { hidden: false });
  const inputs = [...form.querySelectorAll("input")];
  for (const input of inputs) input.value ||= subject.scan[input.name] ?? "";
  const isMissing = cause.startsWith("The data do not record");
  byId("calibration-note").textContent = isMissing
    ? "The scan does not record all of these."
    : cause;
}

// Choosing what is shown

async function open(entry, name) {
  const of = subject = new Subject(entry, name);
  document.title = `${name} – assay`;
  byId("name").textContent = name;
  byId("depth").value = -1;
  byId("calibration").hidden = byId("save").disabled = true;
  showList();
  const about = await of.ask("open");
  if (!about) return;
  Object.assign(of, { scan: about.scan, fault: about.scan_fault });
  const hasImage = entry === "live" ? live.preview.number > 0 : about.has_image;
  const image = hasImage && await of.ask("picture", { kind: "phase" });
  if (subject !== of) return;
  if (image) showPhase(image);
  else {
    for (const pane of panes) pane.show(null);
    byId("placeholder").textContent = entry === "live"
      ? "The image will appear after the first rows of a scan."
      : of.fault;
    showFacts();
  }
  showControls();
  const looking = detector.open(of);
  if (!hasImage && of.scan && entry !== "live") await fit({});
  await looking;
}

const openSafely = (...given) => open(...given).catch((error) => tell(error.message));

function stopFollowing() {
  followsLive = false;
  showList();
}

function showList() {
  const list = byId("entries");
  list.hidden = !live && entries.length < 2;
  const liveButton = live ? list.firstElementChild : null;
  pressOne(
    list,
    followsLive ? liveButton : [...list.children].find((button) => button.entry === subject?.entry),
  );
  if (!byId("series").hidden) showSeries();
}

function addEntry(entry) {
  const place = entries.push(entry) - 1;
  const detail = entry.course
    ? `C10 ${brief(entry.course.C10_nm[0])} nm`
    : entry.has_result
    ? "no signal"
    : "scan";
  const button = make(
    "button",
    { entry: place, title: entry.name },
    entry.name,
    make("small", {}, detail),
  );
  button.onclick = () => {
    followsLive = false;
    for (const pane of panes) pane.reset();
    openSafely(place, entry.name);
  };
  if (live) byId("entries").firstElementChild.after(button);
  else byId("entries").append(button);
}

let detectorDue = 0;
let detectorNumber = 0; // of the preview that the virtual image has caught up with
const refreshDetector = latestOnly((of) => detector.open(of));

/** Shows the running image, and when its scan is finished, the result. */
async function follow() {
  const { name, number, is_final } = live.preview;
  const finished = is_final ? entries.findLastIndex((entry) => entry.name === name) : -1;
  const entry = finished < 0 ? "live" : finished;
  if (subject?.entry !== entry || subject.name !== (name || "Live")) {
    const opening = open(entry, name || "Live");
    subject.number = number;
    return void opening.catch((error) => tell(error.message));
  }
  if (entry !== "live") return;
  if (subject.number !== number) {
    subject.number = number;
    const image = await subject.ask("picture", { kind: "phase" });
    if (image) showPhase(image);
  }
  if (detectorNumber === number || performance.now() < detectorDue) return;
  detectorNumber = number;
  detectorDue = performance.now() + DETECTOR_MS;
  refreshDetector(subject);
}

function showStatus(activity) {
  const scan = live?.scan;
  const isRunning = scan && !scan.closed;
  const isStream = live?.source.includes("://");
  const idle = !live
    ? ""
    : !isStream
    ? `Watching ${live.source}`
    : `${live.connected ? "Connected to" : "Waiting for"} ${live.source}`;
  const count = (frames) => frames.toLocaleString("en");
  byId("status").textContent = isRunning
    ? `${count(scan.received)}${scan.frames ? ` of ${count(scan.frames)}` : ""} frames`
    : activity
    ? `Working: ${activity}`
    : live?.waiting
    ? "Making the result"
    : idle;
  Object.assign(byId("progress"), {
    hidden: !isRunning || !scan.frames,
    value: scan?.frames ? scan.received / scan.frames : 0,
  });
  const faults = ["lost", "late", "repeated", "malformed"].filter((kind) => scan?.[kind]);
  byId("faults").textContent = live?.disk_fault ||
    faults.map((kind) => `${count(scan[kind])} ${kind}`).join(", ");
}

async function poll() {
  const state = await ask("state", { known: entries.length });
  const hasNews = state.live && String(state.live.notes) !== String(live?.notes);
  if (state.live && !live) {
    followsLive = true;
    const onclick = () => {
      followsLive = true;
      showList();
    };
    byId("entries").append(make("button", { className: "live", onclick }, "Live"));
  }
  live = state.live;
  state.entries.forEach(addEntry);
  if (state.entries.length) showList();
  showStatus(state.activity);
  if (followsLive) await follow();
  else if (!subject) openSafely(0, entries[0].name);
  if (hasNews) showFacts();
}

for (const pane of panes) {
  pane.enlarge.onclick = () => enlarge(pane);
  pane.onRange = () => pane.isLarge && requestAnimationFrame(showContrast);
}
for (const id of ["black", "white"]) {
  byId(id).oninput = () =>
    largePane().holdRange([byId("black").valueAsNumber, byId("white").valueAsNumber]);
}
byId("auto").onclick = () => largePane().reset();
for (const button of byId("tabs").children) {
  button.onclick = () => {
    pressOne(byId("tabs"), button);
    for (const { dataset } of byId("tabs").children) {
      byId(dataset.tab).hidden = dataset.tab !== button.dataset.tab;
    }
    if (button.dataset.tab === "adjust") prepare();
    showSeries();
  };
}
byId("depth").oninput = () => {
  showDepth();
  showSlice(subject);
};
byId("undo").onclick = () => {
  sliders.build(subject.fitted);
  adjust(false);
};
byId("refit").onclick = () => fit({});
byId("fit-region").onclick = () => fit({ region: tools.region(subject.geometry.shape) });
byId("calibration").onsubmit = (event) => {
  event.preventDefault();
  const given = [...new FormData(event.target)].filter(([, text]) => text !== "");
  fit(Object.fromEntries(given.map(([name, text]) => [name, Number(text)])));
};
byId("save").onclick = async () => {
  byId("save").disabled = true;
  try {
    const saved = await subject.ask("save", { version: subject.shown.version });
    if (saved) tell(`Saved as ${saved.path}`);
  } catch (error) {
    byId("save").disabled = false;
    tell(error.message);
  }
};

for (;;) {
  await poll().catch((error) => {
    byId("status").textContent = error instanceof TypeError
      ? "assay has ended, or cannot be reached"
      : error.message;
    byId("progress").hidden = true;
  });
  await new Promise((resume) => setTimeout(resume, live ? POLL_MS : 4 * POLL_MS));
}
