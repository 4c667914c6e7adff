const $ = (id) => document.getElementById(id);
const all = (selector) => document.querySelectorAll(selector);
const data = JSON.parse($("data").textContent);

const RANGES = [0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2];
const NEUTRAL = [24, 26, 30], DARKER = [70, 160, 255], BRIGHTER = [255, 140, 50];
const WITHIN = [42, 46, 54], NOISE = [90, 130, 180], WRONG = [255, 80, 70];
const UNTESTED = [0, 0, 0], NOT_FINITE = [255, 0, 255];
const SRGB = Uint8Array.from({ length: 16385 }, (_, index) => {
  const linear = index / 16384;
  return 0.5 + 255 * (linear <= 0.0031308 ? 12.92 * linear : 1.055 * linear ** (1 / 2.4) - 0.055);
});

// This undoes `pack` in page.py.
async function unpack({ data, dropped, channels, width, height }) {
  const text = atob(data), packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const count = bytes.length / 4, bits = new Int32Array(count), pixels = width * height;
  for (let i = 0, code = 0; i < count; i++) {
    const folded = bytes[i] | (bytes[count + i] << 8) | (bytes[2 * count + i] << 16) | (bytes[3 * count + i] << 24);
    code = (code + ((folded >>> 1) ^ -(folded & 1))) | 0;
    bits[i] = code << dropped;
  }
  const planes = Array.from({ length: channels }, (_, c) => new Float32Array(bits.buffer, 4 * c * pixels, pixels));
  return { planes, width, height };
}

const layers = {};
for (const [name, packed] of Object.entries(data.layers)) layers[name] = await unpack(packed);
const { width, height } = layers.reference;
const reference = layers.reference.planes, candidate = layers.candidate.planes;
const significance = layers.significance.planes[0];
const scratch = [0, 0, 0];
let view = "wipe";

function paint(canvas, { width, height }, colourAt) {
  Object.assign(canvas, { width, height });
  const image = new ImageData(width, height), bytes = image.data.fill(255);
  for (let i = 0; i < width * height; i++) {
    const colour = colourAt(i);
    for (let c = 0; c < 3; c++) bytes[4 * i + c] = colour[c];
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  canvas.classList.toggle("enlarged", canvas.clientWidth > width);
}

function mix(from, to, amount) {
  for (let c = 0; c < 3; c++) scratch[c] = from[c] + (to[c] - from[c]) * Math.min(amount, 1);
  return scratch;
}

function exposed(planes, gain) {
  return (i) => {
    if (Number.isNaN(planes[0][i])) return NOT_FINITE;
    for (let c = 0; c < 3; c++) scratch[c] = SRGB[Math.round(16384 * Math.min(Math.max(planes[c][i] * gain, 0), 1))];
    return scratch;
  };
}

function signed(error) {
  return Number.isNaN(error) ? NOT_FINITE : mix(NEUTRAL, error < 0 ? DARKER : BRIGHTER, Math.abs(error));
}

// The error is taken in the channel where it is largest, so that errors of colour do not cancel.
function relativeError(i) {
  let worst = 0;
  for (let c = 0; c < 3; c++) {
    const error = (candidate[c][i] - reference[c][i]) / (Math.abs(reference[c][i]) + data.dark);
    if (!(Math.abs(error) <= Math.abs(worst))) worst = error;
  }
  return worst;
}

function significanceColour(i) {
  if (significance[i] < 0) return Number.isNaN(candidate[0][i]) ? NOT_FINITE : UNTESTED;
  return significance[i] > 1 ? WRONG : mix(WITHIN, NOISE, Math.sqrt(significance[i]));
}

const views = {
  wipe() {
    const stops = $("exposure").valueAsNumber;
    $("exposure-text").value = (stops > 0 ? "+" : "") + stops;
    paint($("base"), layers.reference, exposed(reference, 2 ** stops));
    paint($("overlay"), layers.candidate, exposed(candidate, 2 ** stops));
  },
  error() {
    const range = RANGES[$("range").value];
    for (const output of all(".range-text")) output.value = `${100 * range}%`;
    paint($("base"), layers.reference, (i) => signed(relativeError(i) / range));
  },
  significance() {
    paint($("base"), layers.reference, significanceColour);
  },
};

function show(name) {
  view = name;
  for (const button of all("[data-view]")) button.setAttribute("aria-pressed", button.dataset.view === name);
  for (const element of all("[data-for]")) element.hidden = element.dataset.for !== name;
  views[name]();
}

function outlineFailedTiles() {
  const path = data.failedTiles.map(([x, y, w, h]) => `M${x} ${y}h${w}v${h}h${-w}z`).join("");
  $("tiles").setAttribute("viewBox", `0 0 ${width} ${height}`);
  $("tiles").firstElementChild.setAttribute("d", path);
}

function moveWipe() {
  $("stage").style.setProperty("--wipe", `${$("wipe").value}%`);
}

function showValues(x, y) {
  const i = y * width + x, digits = data.layers.reference.dropped < 10 ? 4 : 3;
  const rows = {
    reference: (c) => reference[c][i],
    candidate: (c) => candidate[c][i],
    difference: (c) => candidate[c][i] - reference[c][i],
  };
  for (const [name, value] of Object.entries(rows)) {
    all(`#${name}-values td`).forEach((cell, c) => {
      cell.textContent = Number.isNaN(value(c)) ? "not finite" : value(c).toPrecision(name === "difference" ? digits - 1 : digits);
    });
  }
  const noise = layers.noise.planes[0][i];
  const facts = [
    `x ${x}, y ${y}`,
    significance[i] < 0 ? "not tested" : significance[i] > 1 && "wrong",
    noise > 0 && `noise \u00b1${noise.toPrecision(2)}`,
    layers.object && data.objectNames[layers.object.planes[0][i]],
  ];
  $("position").textContent = facts.filter(Boolean).join(" \u00b7 ");
}

function point(event) {
  const box = $("stage").getBoundingClientRect();
  const across = (event.clientX - box.left) / box.width, down = (event.clientY - box.top) / box.height;
  const within = (fraction, side) => Math.min(Math.max(Math.floor(fraction * side), 0), side - 1);
  showValues(within(across, width), within(down, height));
  if (event.buttons && view === "wipe") {
    $("wipe").value = 100 * across;
    moveWipe();
  }
}

$("stage").style.maxWidth = `calc(max(320px, 100vh - 370px) * ${width / height})`;
$("exposure").value = data.exposure;
for (const name of ["pointermove", "pointerdown"]) $("stage").addEventListener(name, point);
for (const id of ["exposure", "range"]) $(id).addEventListener("input", () => views[view]());
for (const button of all("[data-view]")) button.addEventListener("click", () => show(button.dataset.view));
$("wipe").addEventListener("input", moveWipe);
for (const canvas of all("[data-step]")) {
  const layer = layers[canvas.dataset.step];
  paint(canvas, layer, (i) => signed(layer.planes[0][i]));
}
outlineFailedTiles();
moveWipe();
show(view);
document.body.dataset.ready = "true";
