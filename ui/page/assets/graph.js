// Draws the picture that the server has laid out.
import * as camera from "./camera.js";
import { byId, html, icon, look, number, ranked, show, svg } from "./dom.js";

// firstShown is how many children a part shows when it is unfolded, and step how many more each time.
const firstShown = 8, step = 40;
let lastChanges = new Map(), revealed;

export function drawGraph(view, query, go) {
  const { picture, marks } = view;
  const selected = picture.boxes.findIndex((box) => box.address === query.focus);
  const filtered = Boolean(query.search || query.state) && selected < 0;
  show(byId("world"), [picture, marks, selected, filtered], () => [
    picture.boxes.map((box, i) => drawBox(box, marks[i], { selected: i === selected, dimmed: filtered && !marks[i].matches }, query, go)),
    picture.arrows.map((arrow) => svg("path", {
      d: arrow.path,
      class: classes("arrow", { refresh: arrow.refresh, automatic: arrow.automatic, selected: [arrow.from, arrow.to].includes(selected) }),
    })),
  ]);
  lastChanges = new Map(picture.boxes.map((box, i) => [box.shape + box.address, marks[i].changed]));
  camera.frame(picture);
  if (selected >= 0 && revealed !== query.focus) camera.reveal(picture.boxes[selected]);
  revealed = query.focus;

  show(byId("totals"), [view.totals, query.state], () => ranked(view.totals).map((state) =>
    html("button", { class: look(state), "data-state": state, "aria-pressed": state === query.state, click: () => go({ state: state === query.state ? "" : state, focus: "" }) },
      icon(state), html("b", {}, number(view.totals[state])), state)));
}

const classes = (fixed, flags) => [fixed, ...Object.keys(flags).filter((name) => flags[name])].join(" ");

function drawBox(box, mark, flags, query, go) {
  const { width, height, shape } = box;
  const state = ranked(mark.counts)[0] ?? "idle";
  const unfold = (shown) => go({ unfold: { ...query.unfold, [box.address]: shown } });
  const toggle = () => unfold(shape === "frame" ? 0 : firstShown);
  const pick = () => (shape === "rest" ? unfold(box.shown + step) : go({ focus: box.address }));
  const folds = shape === "stack" || shape === "frame";
  const key = shape + box.address;
  const outline = (name, more) => svg("rect", { class: name, width, height, rx: shape === "pill" ? 14 : 8, ...more });
  return svg("g", {
    class: classes(`box ${shape} ${look(state)}`, flags), transform: `translate(${box.x} ${box.y})`,
    "data-address": box.address, "data-state": state, tabindex: 0, role: "button", click: pick,
    keydown: (event) => { if (event.key === "Enter") pick(); else if (event.key === " " && folds) toggle(); },
  },
  svg("title", {}, `${box.address}\n${ranked(mark.counts).map((name) => `${number(mark.counts[name])} ${name}`).join(", ")}`),
  shape === "stack" && outline("under", { x: 5, y: 5, width: width - 10 }),
  shape !== "frame" && lastChanges.has(key) && lastChanges.get(key) !== mark.changed && outline("pulse"),
  outline("body"),
  drawText(box, state),
  shape === "stack" && drawShares(box, mark.counts),
  folds && svg("g", { class: "fold", transform: `translate(${width - 27} 3)`, click: (event) => { event.stopPropagation(); toggle(); } },
    svg("rect", { width: 24, height: 22, rx: 5 }), svg("path", { d: shape === "frame" ? "M8 11h8" : "M8 11h8m-4-4v8" })));
}

function drawText(box, state) {
  const text = (name, x, y, content) => svg("text", { class: name, x, y }, content);
  const sign = (x, y) => svg("use", { href: `#${look(state)}`, x, y, width: 16, height: 16 });
  switch (box.shape) {
    case "pill": return text("label", 10, 18, box.label);
    case "row": case "rest": return [sign(7, 6), text("label", 30, 18.5, box.label)];
    default: return [sign(11, 16), text("kind", 35, 19, box.kind), text("label", 35, 36, box.label), box.note && text("note", box.width - 11, 36, `×${box.note}`)];
  }
}

// drawShares gives each state a visible part of a bar, however few are in it.
function drawShares(box, counts) {
  const least = 7, names = ranked(counts).reverse();
  const total = names.reduce((sum, name) => sum + counts[name], 0);
  const free = box.width - 20 - least * names.length;
  let x = 11;
  return names.map((name) => {
    const width = least + (free * counts[name]) / total;
    x += width;
    return svg("rect", { class: `share ${look(name)}`, x: x - width, y: box.height - 13, width: width - 2, height: 5, rx: 2.5 });
  });
}
