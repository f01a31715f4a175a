const token = new URLSearchParams(location.search).get("token");
const $ = (id) => document.getElementById(id);

/** Children that are text go in as text, so no name can become markup. */
function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child != null && child !== false));
  return element;
}

const address = (path, fields = {}) => `${path}?${new URLSearchParams({ ...fields, token })}`;

async function call(method, path, fields, body) {
  const isJson = body && !(body instanceof Blob);
  const response = await fetch(address(`/api/${path}`, fields), {
    method,
    body: isJson ? JSON.stringify(body) : body,
    headers: { "Content-Type": isJson ? "application/json" : "application/octet-stream" },
  }).catch(() => { throw new Error("The server does not answer. Is streamproc still running?"); });
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function complain(text) {
  $("problem").hidden = !text;
  $("problem").textContent = text ?? "";
}

/** For what the user does: its error stays up until they do something else. */
const action = (work) => async (...given) => {
  complain();
  try { await work(...given); } catch (error) { complain(error.message); }
};

const upload = async (blob) => (await call("POST", "uploads", {}, blob)).id;
const stem = (file) => file.name.replace(/\.[^.]*$/, "") || "image";
const pill = (kind, text = kind) => h("span", { className: `pill ${kind}` }, text);
const empty = (text) => h("p", { className: "empty" }, text);

function clock(seconds) {
  const [minutes, tenths] = [Math.floor(seconds / 60), Math.floor((seconds % 60) * 10) / 10];
  const front = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
  return `${front}:${tenths.toFixed(1).padStart(4, "0")}`;
}

const when = (hit) => hit.clock ? new Date((hit.clock + hit.start) * 1000).toLocaleString() : clock(hit.start);

/** Leaves the elements alone while `state` is the same, so that focus and images stay. */
function show(parent, state, make) {
  const key = JSON.stringify(state);
  if (parent.shown !== key) parent.replaceChildren(...make());
  parent.shown = key;
}

function hitCard(journal, hit, onclick) {
  const src = address(`/api/appearances/${hit.id}/still`, { journal, small: hit.is_open ? "open" : "" });
  const length = hit.is_open ? "on screen now" : `for ${(hit.end - hit.start).toFixed(1)} s`;
  return h("button", { className: `hit ${hit.review ?? ""}`, onclick, title: hit.source },
    h("img", { className: "shot", alt: "", loading: "lazy", src }),
    h("span", { className: "row spread" }, h("b", {}, hit.query), hit.review ? pill(hit.review) : pill("score", hit.score.toFixed(2))),
    h("small", {}, `${when(hit)} ${length}`));
}

function pages(parent, found, offset, go) {
  const button = (text, to) => h("button", { disabled: to < 0 || to >= found.count, onclick: action(() => go(to)) }, text);
  const range = `${offset + 1} to ${offset + found.appearances.length} of ${found.count.toLocaleString()}`;
  parent.hidden = found.count <= found.page;
  show(parent, range, () => [button("Earlier", offset - found.page), h("span", { className: "soft" }, range), button("Later", offset + found.page)]);
}

/** Each view has `refresh`, which is called over and over while it shows, and may have `enter`. */
function start(views) {
  let current, failure, timer;
  async function refresh() {
    clearTimeout(timer);
    const view = current;
    try {
      if (!document.hidden) await view.refresh();
      if (failure === $("problem").textContent) complain();
    } catch (error) {
      complain(failure = error.message);
    }
    clearTimeout(timer);
    timer = setTimeout(refresh, view.pause);
  }
  window.onhashchange = action(async () => {
    const name = location.hash.slice(1) in views ? location.hash.slice(1) : "search";
    for (const other in views) $(other).hidden = other !== name;
    for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
    current = views[name];
    try { await current.enter?.(); } finally { refresh(); }
  });
  if (location.hash) window.onhashchange();
  else call("GET", "monitor").then((state) => { location.hash = state.is_running ? "monitor" : "search"; }, window.onhashchange);
}
