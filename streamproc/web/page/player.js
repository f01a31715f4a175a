/** Plays a file as it is if the browser can, and otherwise as the server re-encodes it. */
const player = (() => {
  const [video, overlay] = [$("video"), $("overlay")];
  let path, length, hit, dragged, offset = null;  // `offset` is set while it is re-encoded
  const now = () => (offset ?? 0) + video.currentTime;
  const play = () => video.play().catch(() => {});

  function load(time, plays, isRecoded) {
    offset = isRecoded ? time : null;
    video.src = isRecoded ? address("/api/film", { path, start: time }) : `${address("/api/file", { path })}#t=${time}`;
    video.wanted = [time, plays];
    if (plays) play();
  }

  function seek(time, plays) {
    if (offset !== null || !video.readyState) return load(time, plays, offset !== null);
    video.currentTime = time;
    if (plays) play();
  }

  video.onerror = () => offset === null ? load(...video.wanted, true) : complain("This video cannot be played.");
  video.onloadedmetadata = () => { if (!video.videoWidth) video.onerror(); };  // only its sound is known
  video.onended = () => { if (offset !== null && video.currentTime > 1 && now() < length - 0.5) load(now(), true, true); };
  $("play").onclick = () => video.paused ? play() : video.pause();
  $("scrub").onchange = () => seek(+$("scrub").value, !video.paused);

  function outlinesAt(time) {
    if (!hit?.sightings.length || time < hit.start - 0.02 || time > hit.end) return [];
    const later = hit.sightings.findIndex((seen) => seen.time > time);
    const after = hit.sightings.at(later), before = later < 0 ? after : hit.sightings[Math.max(later - 1, 0)];
    if (before === after || before.outlines.length > 1 || after.outlines.length > 1) return before.outlines;
    const share = (time - before.time) / (after.time - before.time);
    return [before.outlines[0].map((point, k) => point.map((x, axis) => x + share * (after.outlines[0][k][axis] - x)))];
  }

  function paint() {
    requestAnimationFrame(paint);
    if (!overlay.offsetWidth) return;
    [overlay.width, overlay.height] = [overlay.offsetWidth * devicePixelRatio, overlay.offsetHeight * devicePixelRatio];
    const pen = overlay.getContext("2d"), [[x0, y0], [x1, y1]] = dragged ?? [[], []];
    for (const outline of dragged ? [[[x0, y0], [x1, y0], [x1, y1], [x0, y1]]] : outlinesAt(now())) {
      pen.beginPath();
      for (const [x, y] of outline) pen.lineTo(x * overlay.width, y * overlay.height);
      pen.closePath();
      for (const [colour, width] of [["#000", 5], ["#ffd60a", 2.5]]) {
        Object.assign(pen, { strokeStyle: colour, lineWidth: width * devicePixelRatio }).stroke();
      }
    }
    $("play").textContent = video.paused ? "Play" : "Pause";
    $("position").textContent = clock(now());
    $("scrub").max = length || Math.max(now(), 1);
    if (!$("scrub").matches(":active")) $("scrub").value = now();
  }
  paint();

  const share = (event) => [event.offsetX / overlay.offsetWidth, event.offsetY / overlay.offsetHeight].map((x) => Math.min(Math.max(x, 0), 1));
  overlay.onpointerdown = (event) => {
    video.pause();
    overlay.setPointerCapture(event.pointerId);
    dragged = [share(event), share(event)];
  };
  overlay.onpointermove = (event) => { if (dragged) dragged[1] = share(event); };
  overlay.onpointerup = action(async () => {
    const [[x0, y0], [x1, y1]] = dragged.map(([x, y]) => [x * video.videoWidth, y * video.videoHeight]);
    dragged = null;
    const crop = h("canvas", { width: Math.abs(x1 - x0), height: Math.abs(y1 - y0) });
    if (crop.width < 4 || crop.height < 4) return;
    crop.getContext("2d").drawImage(video, -Math.min(x0, x1), -Math.min(y0, y1), video.videoWidth, video.videoHeight);
    await search.add(`crop at ${clock(now())}`, "examples", await upload(await new Promise((done) => crop.toBlob(done))));
  });

  return {
    async open(file, time = 0, chosen = null) {
      $("player").hidden = !file;
      hit = chosen;
      if (!file) return video.pause();
      if (file === path) return seek(time, !!chosen);
      path = file;
      load(time, !!chosen, false);
      length = (await call("GET", "length", { path })).seconds;
    },
  };
})();
