// The camera pans and zooms the graph. Until it is moved by hand, it keeps all in view.
import { byId } from "./dom.js";

const canvas = byId("canvas"), world = byId("world");
const nearest = 2.5, farthest = 0.05, readable = 0.45;
let x = 0, y = 0, scale = 1, size = { width: 1, height: 1 }, fitting = true;

const apply = () => world.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);

function fit(least) {
  const { width, height } = canvas.getBoundingClientRect();
  scale = Math.max(least, Math.min(1.25, width / size.width, height / size.height));
  x = Math.max(0, (width - size.width * scale) / 2);
  y = Math.max(0, (height - size.height * scale) / 2);
  apply();
}

function zoom(factor, atX = canvas.clientWidth / 2, atY = canvas.clientHeight / 2) {
  const next = Math.min(nearest, Math.max(farthest, scale * factor));
  x = atX - ((atX - x) * next) / scale;
  y = atY - ((atY - y) * next) / scale;
  scale = next;
  fitting = false;
  apply();
}

export function frame(picture) {
  size = picture;
  if (fitting) fit(readable);
}

// reveal moves a box to the middle, if it is out of sight.
export function reveal(box) {
  const { width, height } = canvas.getBoundingClientRect();
  const left = x + box.x * scale, top = y + box.y * scale;
  if (left >= 0 && top >= 0 && left + 100 * scale <= width && top + 28 * scale <= height) return;
  x += width / 3 - left;
  y += height / 3 - top;
  fitting = false;
  apply();
}

new ResizeObserver(() => frame(size)).observe(canvas);
byId("fit").onclick = () => { fitting = true; fit(farthest); };
byId("zoom-in").onclick = () => zoom(1.3);
byId("zoom-out").onclick = () => zoom(1 / 1.3);

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  const { left, top } = canvas.getBoundingClientRect();
  zoom(Math.exp(-event.deltaY / 500), event.clientX - left, event.clientY - top);
}, { passive: false });

let grip;
canvas.onpointerdown = (event) => { grip = { x: event.clientX - x, y: event.clientY - y }; };
canvas.onpointerup = canvas.onpointercancel = () => { grip = undefined; };
canvas.onpointermove = (event) => {
  if (!grip || !event.buttons) return;
  const [toX, toY] = [event.clientX - grip.x, event.clientY - grip.y];
  if (!canvas.hasPointerCapture(event.pointerId) && Math.hypot(toX - x, toY - y) < 5) return; // still a click
  canvas.setPointerCapture(event.pointerId);
  [x, y, fitting] = [toX, toY, false];
  apply();
};
