// What the pages share: a canvas whose shaders can be patched, and the reading of its pixels.

let patches = [];
const unused = new Set();

// Gives a WebGL context that replaces each text of `patches` in the shaders that it compiles.
export function newContext(antialias) {
  const gl = document.createElement("canvas").getContext("webgl2", { antialias, preserveDrawingBuffer: true });
  const compile = gl.shaderSource.bind(gl);
  gl.shaderSource = (shader, source) => {
    for (const [right, wrong] of patches) {
      if (source.includes(right)) unused.delete(right);
      source = source.replaceAll(right, wrong);
    }
    compile(shader, source);
  };
  return gl;
}

// Runs `draw` with patched shaders. The result lists the texts that no shader had.
export async function patched(wanted, draw) {
  patches = wanted;
  unused.clear();
  for (const [right] of wanted) unused.add(right);
  const pixels = await draw();
  patches = [];
  return { type: pixels.BYTES_PER_ELEMENT, pixels: new Uint8Array(pixels.buffer).toBase64(), unused: [...unused] };
}

export function canvasPixels(gl) {
  const pixels = new Uint8Array(4 * gl.drawingBufferWidth * gl.drawingBufferHeight);
  gl.readPixels(0, 0, gl.drawingBufferWidth, gl.drawingBufferHeight, gl.RGBA, gl.UNSIGNED_BYTE, pixels);
  return pixels;
}
