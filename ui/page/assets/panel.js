// The side panel: one part's story, or a search's results, or else what is going on.
import { badge, bar, byId, clock, html, icon, look, number, plural, ranked, show } from "./dom.js";

export function drawPanel(view, query, go) {
  const filtered = query.search || query.state;
  const entry = (item, remark = item.state) => [
    html("button", { class: "entry", "data-address": item.address, title: item.address, click: () => go({ focus: item.address, reveal: true }) },
      icon(item.state), html("span", { class: "name" }, item.address), html("small", {}, remark)),
    item.message && html("div", { class: "aside muted", title: item.message }, item.message),
  ];
  const list = (title, found) => found?.total > 0 && [
    html("h3", {}, title), found.items.map((item) => entry(item)),
    found.total > found.items.length && html("p", { class: "muted" }, `and ${number(found.total - found.items.length)} more`),
  ];
  show(byId("panel"), view.detail ?? [view.found, filtered || view.activity], () => {
    if (view.detail) return detail(view.detail, list, () => go({ focus: "" }));
    if (filtered) return list(`${number(view.found.total)} found`, view.found) || html("h3", {}, "Nothing found");
    return [
      list("Needs attention", view.found),
      html("h3", {}, "Activity"),
      view.activity.map((item) => entry(item, clock(item.time))),
      view.activity.length === 0 && html("p", { class: "muted" }, "Nothing has changed yet."),
    ];
  });
}

function detail(d, list, close) {
  const [worst] = ranked(d.counts);
  return [
    html("div", { class: "title" }, html("h2", {}, d.address.split(/(?=\[)|(?<=\]\.)/).map((piece) => [piece, html("wbr")])), html("button", { "aria-label": "Close", click: close }, "✕")),
    d.members ? [html("span", { class: "muted" }, plural(d.members.total, "resource")), bar(d.counts)] : worst && badge(worst),
    d.message && html("p", { class: `message ${look(worst)}` }, d.message),
    d.changes?.length > 0 && [html("h3", {}, "Last changes"), d.changes.map(change)],
    d.place && [html("h3", {}, "Source"), html("div", { class: "name muted" }, d.place),
      d.source?.length > 0 && html("pre", { class: "source" }, d.source.map((line, i) => html("span", { "data-line": d.line + i }, line)))],
    list("Resources", d.members), list("Comes after", d.after), list("Comes before", d.before),
  ];
}

function change(c) {
  const tint = (line) => ({ "  +": "added", "  -": "removed" })[line.slice(0, 3)];
  return html("div", { class: "change" },
    html("p", {}, c.time && html("small", {}, clock(c.time), " "), html("span", { class: "cause" }, c.story)),
    c.diff?.length > 0 && html("pre", { class: "diff" }, c.diff.map((line) => html("span", { class: tint(line) }, line))));
}
