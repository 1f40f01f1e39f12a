// The page asks for all that its query shows, draws it, and asks again. The server
// answers the second time only once something has changed.
import { byId, html, show } from "./dom.js";
import { drawFleet } from "./fleet.js";
import { drawGraph } from "./graph.js";
import { drawPanel } from "./panel.js";

const retryDelay = 2000;
const query = { tab: "", host: "", program: "", unfold: {}, focus: "", reveal: false, search: "", state: "" };
let following;

function go(changes) {
  Object.assign(query, { reveal: false }, changes);
  following?.abort();
  following = new AbortController();
  follow(following.signal);
}

async function follow(signal) {
  for (let after = ""; !signal.aborted;) {
    let view;
    try {
      const parameters = new URLSearchParams({ query: JSON.stringify(query), after });
      const response = await fetch(`api/view?${parameters}`, { signal, headers: { Authorization: `Bearer ${encodeURI(sessionStorage.token ?? "")}` } });
      if (response.status === 401) return askForToken();
      if (!response.ok) throw new Error(await response.text());
      view = await response.json();
    } catch (error) {
      if (signal.aborted) return;
      after = "";
      connection("failed", "Disconnected", error instanceof TypeError ? "tend does not answer. This is what it last showed." : error.message);
      await new Promise((resume) => setTimeout(resume, retryDelay));
      continue;
    }
    after = view.revision;
    draw(view);
  }
}

function connection(state, text, trouble) {
  Object.assign(byId("connection"), { className: state, textContent: text });
  Object.assign(byId("trouble"), { hidden: !trouble, textContent: trouble ?? "" });
  document.body.classList.toggle("stale", state === "failed");
}

function showOnly(id) {
  for (const name of ["login", "graph", "fleet"]) byId(name).hidden = name !== id;
}

function askForToken() {
  connection("idle", "Locked");
  showOnly("login");
  byId("refusal").hidden = !sessionStorage.token;
  byId("token").focus();
}

function draw(view) {
  connection("converged", "Live", view.trouble);
  showOnly(view.fleet ? "fleet" : "graph");
  document.title = `${view.title} · tend`;
  byId("host").textContent = view.title;
  byId("tabs").hidden = !view.tabs;
  for (const tab of byId("tabs").children) tab.setAttribute("aria-pressed", (tab.dataset.tab === "fleet") === Boolean(view.fleet));
  byId("programs").hidden = !view.graph?.programs.length;
  if (view.fleet) return drawFleet(view.fleet, query, openHost);

  const { graph } = view;
  show(byId("programs"), [graph.programs, graph.program], () => graph.programs.map((name) => html("option", { value: name, selected: name === graph.program ? "" : undefined }, name)));
  Object.assign(query, { unfold: graph.unfold, reveal: false });
  drawGraph(graph, query, go);
  drawPanel(graph, query, go);
}

function openHost(host) {
  byId("search").value = "";
  go({ tab: "graph", host, program: "", unfold: {}, focus: "", search: "", state: "" });
}

// The token comes in the fragment, which is sent to no server, and leaves the address bar at once.
function start() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    sessionStorage.token = token;
    history.replaceState(null, "", location.pathname);
  }
  go({});
}

byId("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = byId("token").value.trim();
  go({});
};
byId("search").oninput = (event) => go({ search: event.target.value.trim(), focus: "" });
byId("programs").onchange = (event) => go({ program: event.target.value, unfold: {}, focus: "" });
for (const tab of byId("tabs").children) tab.onclick = () => go({ tab: tab.dataset.tab });
document.onkeydown = (event) => {
  if (event.key === "Escape") {
    byId("search").value = "";
    go({ focus: "", search: "", state: "" });
  } else if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    byId("search").focus();
  }
};
// A page that nobody sees costs the agent nothing.
document.onvisibilitychange = () => (document.hidden ? following?.abort() : go({}));
window.onhashchange = start;
start();
