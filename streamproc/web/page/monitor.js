const monitor = (() => {
  const cards = new Map(), BLANK = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>";

  function feed(source) {
    if (!cards.has(source.name)) {
      cards.set(source.name, h("div", { className: "card stack tight" }, h("img", { className: "shot", alt: "", src: BLANK }), h("div", { className: "stack tight" })));
    }
    const card = cards.get(source.name), [picture, facts] = card.children;
    if (source.pictured !== null && picture.pictured !== source.pictured) {
      picture.src = address("/api/monitor/picture", { source: source.name, at: picture.pictured = source.pictured });
    }
    picture.style.opacity = source.state === "lost" ? 0.35 : 1;
    const figures = [source.state === "watching" && source.lag !== null && `${source.lag.toFixed(1)} s behind`,
      source.coverage !== null && `${(100 * source.coverage).toFixed(1)}% watched`, source.cause];
    facts.replaceChildren(
      h("div", { className: "row spread" }, h("h3", {}, source.name), pill(source.state)),
      h("small", {}, figures.filter(Boolean).join(" · ") || "No picture yet"),
      h("div", { className: "row" }, ...source.showing.map((name) => pill("query", name))));
    return card;
  }

  function line(event) {
    const length = event.end === undefined ? "" : ` ${(event.end - event.start).toFixed(1)} s`;
    return h("div", {}, h("span", { className: "soft" }, event.utc ? new Date(event.utc).toLocaleTimeString() : clock(event.time)), " ",
      pill(event.kind, event.kind.replace("source_", "") + length), " ", event.query && h("b", {}, `${event.query} `), event.source);
  }

  $("add-query").onchange = action(async () => {
    const files = [...$("add-query").files];
    $("add-query").value = "";
    for (const file of files) await call("POST", "monitor/queries", {}, { name: stem(file), examples: [await upload(file)] });
  });

  async function refresh() {
    const state = await call("GET", "monitor");
    $("unmonitored").hidden = state.is_running;
    $("verdict").hidden = $("monitored").hidden = !state.is_running;
    if (!state.is_running) return;
    const watching = state.sources.filter((source) => source.state === "watching").length;
    $("verdict").className = `banner ${state.problems.length ? "bad" : "good"}`;
    $("verdict").textContent = state.problems.join("\n") || `All is well: watching ${watching} of ${state.sources.length}.`;
    const feeds = state.sources.map(feed);
    show($("feeds"), state.sources.map((source) => source.name), () => feeds.length ? feeds : [empty("There are no sources.")]);
    show($("queries"), state.queries, () => state.queries.map((name) => h("div", { className: "row spread" }, h("b", {}, name),
      h("button", { ariaLabel: `Remove ${name}`, onclick: action(() => confirm(`Stop looking for ${name}?`) && call("DELETE", "monitor/queries", { name })) }, "×"))));
    show($("events"), state.events, () => state.events.length ? state.events.toReversed().map(line) : [empty("No events yet.")]);
  }

  return { pause: 700, refresh };
})();
