const review = (() => {
  let found = { appearances: [] }, offset = 0, index = 0, turn = Promise.resolve();
  const journal = () => $("journal").value, chosen = () => found.appearances[index];
  const isJudged = (hit) => ["accepted", "rejected"].includes(hit.review);

  async function refresh() {
    if (!journal()) return;
    const id = chosen()?.id;
    found = await call("GET", "appearances", { journal: journal(), offset, order: $("order").value });
    const moved = found.appearances.findIndex((hit) => hit.id === id);
    index = Math.max(Math.min(moved < 0 ? index : moved, found.appearances.length - 1), 0);
    draw();
  }

  function draw() {
    show($("totals"), found.totals, () => found.totals.map((total) => h("tr", {},
      h("td", {}, total.query), h("td", {}, total.seconds.toFixed(1)), h("td", {}, total.count.toLocaleString()))));
    show($("queue"), [journal(), found.appearances], () => found.count
      ? found.appearances.map((hit, k) => hitCard(journal(), hit, () => { index = k; draw(); })) : [empty("This journal holds no appearances.")]);
    [...$("queue").children].forEach((card, k) => { card.ariaCurrent = k === index && found.count ? "true" : null; });
    pages($("queue-pages"), found, offset, (to) => go(to));
    $("download").href = address("/api/report", { journal: journal() });
    const hit = chosen();
    $("current").hidden = !hit;
    if (!hit) return;
    const src = address(`/api/appearances/${hit.id}/still`, { journal: journal() });
    if ($("still").getAttribute("src") !== src) $("still").src = src;
    $("about").replaceChildren(`${hit.query} in ${hit.source.split("/").at(-1)} at ${when(hit)} `, pill(hit.review ?? "score", hit.review ?? hit.score.toFixed(2)));
    $("teach").replaceChildren(hit.review === "rejected" ? "Use as a negative " : "Use as an example ", h("kbd", {}, "E"));
    $("teach").disabled = !isJudged(hit);
    $("replay").disabled = !hit.path;
  }

  /** To that place in the whole list. */
  async function go(place) {
    if (place < 0 || place >= found.count) return draw();
    const page = place - place % found.page;
    index = place - page;
    if (page === offset) return draw();
    [offset, found.appearances] = [page, []];
    await refresh();
  }

  async function judge(verdict, step) {
    await call("PUT", `appearances/${chosen().id}`, { journal: journal() }, { review: verdict });
    await refresh();
    await go(offset + index + step);
  }

  async function teach() {
    const hit = chosen(), kind = hit.review === "rejected" ? "negatives" : "examples";
    if (!isJudged(hit)) throw new Error("Accept or reject it first.");
    const { id } = await call("POST", `appearances/${hit.id}/example`, { journal: journal() });
    const isMonitors = journal() === "Monitor";
    if (isMonitors) await call("POST", "monitor/queries", {}, { name: hit.query, [kind]: [id] });
    else search.add(hit.query, kind, id);
    $("taught").textContent = `Added to the ${kind} of ${hit.query}, ${isMonitors ? "which the monitor now uses" : "for the next search"}.`;
  }

  const keys = {
    a: () => judge("accepted", 1), r: () => judge("rejected", 1), u: () => judge(null, 0), e: teach,
    p: () => search.play(journal(), chosen()),
    arrowright: () => go(offset + index + 1), arrowleft: () => go(offset + index - 1),
  };
  // One after another, so that a fast typist's keys each meet the appearance that they were meant for.
  const queued = (work) => turn = turn.then(work, work);
  const press = (key) => queued(action(() => { $("taught").textContent = ""; return chosen() && keys[key](); }));
  for (const button of document.querySelectorAll("[data-key]")) button.onclick = () => press(button.dataset.key);
  document.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase(), isBusy = event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select, input");
    if (!$("review").hidden && Object.hasOwn(keys, key) && !isBusy) { event.preventDefault(); press(key); }
  });
  $("journal").onchange = $("order").onchange = action((event) => {
    event.target.blur();
    [offset, index, found.appearances] = [0, 0, []];
    return queued(refresh);
  });

  async function enter() {
    const { journals } = await call("GET", "journals");
    show($("journal"), journals, () => journals.map((title) => h("option", { value: title }, title)));
    $("unreviewable").hidden = journals.length > 0;
    $("reviewable").hidden = !journals.length;
  }

  return { pause: 3000, enter, refresh: () => queued(refresh) };
})();
