const search = (() => {
  const queries = new Map();  // by name: its examples and negatives
  const NONE = { count: 0, page: 1, appearances: [] };
  let starting = 0, started = 0, offset = 0, isListed = false;  // searches that are starting, and all so far
  const chosen = () => $("where").value ? JSON.parse($("where").value) : {};

  function showQueries() {
    $("sought").replaceChildren(...[...queries].map(([name, own]) => h("div", { className: "row" },
      ...["examples", "negatives"].flatMap((kind) => own[kind].map((id) =>
        h("img", { className: `chip ${kind}`, alt: kind, title: kind, src: address(`/api/uploads/${id}`) }))),
      h("b", { className: "grow", style: "overflow-wrap: anywhere; min-width: 4em" }, name),
      h("button", { ariaLabel: `Remove ${name}`, onclick: () => { queries.delete(name); showQueries(); } }, "×"))));
    $("go").disabled = !queries.size;
  }

  function add(name, kind, id) {
    if (!queries.has(name)) queries.set(name, { examples: [], negatives: [] });
    queries.get(name)[kind].push(id);
    showQueries();
  }

  const addFiles = action(async (files) => { for (const file of files) add(stem(file), "examples", await upload(file)); });
  $("choose").onchange = async () => { await addFiles([...$("choose").files]); $("choose").value = ""; };
  $("search").ondragover = (event) => { event.preventDefault(); $("search").classList.add("dragging"); };
  $("search").ondragleave = () => $("search").classList.remove("dragging");
  $("search").ondrop = (event) => { event.preventDefault(); $("search").ondragleave(); addFiles([...event.dataTransfer.files]); };

  $("where").onchange = action(async () => {
    $("url").hidden = !("stream" in chosen());
    await player.open(chosen().video);
  });
  $("go").onclick = action(async () => {
    const where = "stream" in chosen() ? { stream: $("url").value.trim() } : chosen();
    [starting, started, offset] = [starting + 1, started + 1, 0];
    draw({ is_running: true }, NONE, $("least").value);
    await call("POST", "search", {}, { ...where, queries: Object.fromEntries(queries) }).finally(() => starting--);
    await refresh();
  });
  $("halt").onclick = action(() => call("DELETE", "search"));
  $("least").oninput = action(() => { $("least-shown").value = (+$("least").value).toFixed(2); offset = 0; return refresh(); });

  async function play(journal, hit) {
    if (!hit.path) throw new Error("It cannot be played: it was a stream, or is not in the folders that are served.");
    location.hash = "search";
    await enter();
    const whole = await call("GET", `appearances/${hit.id}`, { journal });
    await player.open(hit.path, hit.start, whole);
    $("player").scrollIntoView({ block: "nearest" });
  }

  async function refresh() {
    if (starting) return;  // the server still speaks of the search before
    const number = started, state = await call("GET", "search");
    const { journal, order } = state, score = $("least").value;
    const found = journal ? await call("GET", "appearances", { journal, score, offset, order }) : NONE;
    if (number === started && score === $("least").value) draw(state, found, score);
  }

  function draw(state, found, score) {
    const { journal, is_running: isRunning } = state;
    $("progress").hidden = !isRunning;
    $("halt").hidden = !isRunning || starting > 0;
    if (state.progress) $("progress").value = state.progress; else $("progress").removeAttribute("value");
    const count = `${found.count.toLocaleString()} appearance${found.count === 1 ? "" : "s"}`;
    $("status").textContent = isRunning ? `Searching: ${count} so far` : state.error ? "The search failed" : journal ? count : "Results";
    $("notes").textContent = [state.error, ...state.notes ?? []].filter(Boolean).join(". ");
    $("notes").className = state.error ? "banner bad" : "soft";
    $("notes").hidden = !$("notes").textContent;
    const nothing = isRunning ? "Nothing yet." : !journal ? "Choose where to look, add an image, and search."
      : score > 0.5 ? "Nothing scores that high." : "Nothing was found. An example that is cropped closely, and seen from the front, works best.";
    show($("results"), [journal, found.appearances, nothing], () => found.count
      ? found.appearances.map((hit) => hitCard(journal, hit, action(() => play(journal, hit)))) : [empty(nothing)]);
    pages($("results-pages"), found, offset, (to) => { offset = to; return refresh(); });
  }

  async function list() {
    const library = await call("GET", "library");
    const short = (path) => library.folders.reduce((text, folder) => text.replace(`${folder}/`, ""), path);
    const group = (label, kind, paths) => paths.length > 0 && h("optgroup", { label },
      ...paths.map((path) => h("option", { value: JSON.stringify({ [kind]: path }) }, short(path))));
    $("where").append(...[
      group(library.more ? `Videos and images (${library.more} more are not listed)` : "Videos and images", "video", library.videos),
      group("Archives", "archive", library.archives),
      h("option", { value: JSON.stringify({ stream: "" }) }, "A stream…")].filter(Boolean));
    showQueries();
    await $("where").onchange();
  }

  const enter = () => isListed ||= list().catch((error) => { isListed = $("where").length > 0; throw error; });
  return { pause: 400, enter, refresh, add, play };
})();
