// Draws what engine/labelling/page.py sends. Text is only ever set as text.
const $ = (id) => document.getElementById(id);
const KINDS = { change: "Comparison", limit: "Limit", bias: "Bias" };
let counts, mode, key, view;
let place = 0; // of the chosen image, among all that are shown
let goingOn = false; // with a sample that is large enough
let queue = Promise.resolve();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// One request at a time, so that quick keys act in their order on what the last one left.
function act(work) {
  queue = queue.then(work).then(
    () => { $("problem").textContent = ""; },
    (error) => {
      const gone = "Not saved: the command has stopped. Start it again, and load the page it names.";
      $("problem").textContent = error instanceof TypeError ? gone : error.message;
      $("large").close();
    },
  );
}

async function ask(path, body) {
  const reply = await fetch(path, body && { method: "POST", body: JSON.stringify(body) });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

const rows = () => (view.groups ?? []).flatMap((group) => group.rows);
const isAsking = () => mode === "verify" && view.due !== null && (goingOn || view.done < view.wanted);
const keyOf = (choice) => ["X", "U"][view.choices.length - 1 - choice] ?? "1234567890"[choice] ?? "";
const about = (count) => [count.axis, count.side].filter(Boolean).join(", ");

function open(newMode, newKey) {
  act(async () => {
    view = await ask(`${newMode ?? mode}/${newKey?.() ?? key}`);
    [mode, key, place, goingOn] = [newMode ?? mode, newKey?.() ?? key, 0, false];
    history.replaceState(null, "", `#${mode}/${key}`);
    $("large").close();
    draw();
    scrollTo(0, 0);
  });
}

function step(by) {
  open(null, () => counts.at((counts.findIndex((each) => each.key === key) + by) % counts.length).key);
}

function answer(choice, row) {
  // A sampled answer is for the picture that was in view when the key went down.
  const due = isAsking() && $("asked")?.naturalWidth ? view.due : null;
  act(async () => {
    const sampled = mode === "verify";
    row ??= sampled ? due : rows()[place]?.row;
    if (row == null || (sampled && row !== view.due)) return;
    view = await ask("answer", { count: key, row, choice, sampled });
    if (rows()[place]?.row === row) place += 1;
    draw();
  });
}

function undo() {
  act(async () => {
    view = await ask(`undo/${mode}/${key}`, {});
    draw();
  });
}

function publish() {
  act(async () => {
    $("written").textContent = "Updating…";
    try {
      Object.assign(view, await ask("publish", {}));
    } finally {
      drawStatus();
    }
  });
}

function choose(newPlace, enlarge) {
  const figures = [...document.querySelectorAll("figure")];
  place = Math.max(0, Math.min(newPlace, figures.length - 1));
  figures.forEach((each, index) => each.classList.toggle("chosen", index === place));
  const row = rows()[place];
  if (!row || !(enlarge || $("large").open)) return;
  $("large-image").src = `full/${key}/${row.row}`;
  const group = view.groups.find((each) => each.rows.includes(row));
  $("large-name").textContent = [row.name, group.title, row.note].filter(Boolean).join(" · ");
  $("large").showModal();
  $("close").focus();
}

function move(across, down) {
  act(() => {
    const figures = [...document.querySelectorAll("figure")];
    if (!figures.length) return;
    const boxes = figures.map((each) => each.getBoundingClientRect());
    const from = boxes[place];
    const far = (box) => Math.abs(box.top - from.top) * 1000 + Math.abs(box.left - from.left);
    const beyond = boxes.filter((box) => (box.top - from.top) * down > 1).sort((a, b) => far(a) - far(b));
    choose(beyond.length ? boxes.indexOf(beyond[0]) : place + across);
    figures[place].scrollIntoView({ block: "nearest" });
    if (!$("large").open) document.activeElement.blur(); // so that Enter goes to the image
  });
}

function choiceButtons() {
  return view.choices.map((text, choice) =>
    element("button", { onclick: () => answer(choice) }, element("kbd", {}, keyOf(choice)), ` ${text}`));
}

function figure(row, index) {
  const buttons = view.choices.map((title, choice) =>
    element("button", { title, ariaLabel: title, tabIndex: -1, onclick: () => answer(choice, row.row) },
      keyOf(choice) || `${choice + 1}`));
  const onclick = () => choose(index, true);
  return element("figure", {},
    element("img", { loading: "lazy", src: `small/${key}/${row.row}`, alt: row.name, onclick }),
    element("p", { className: "bar" }, ...buttons),
    element("figcaption", {}, row.name, element("b", {}, row.note)));
}

function correcting() {
  let index = 0;
  $("help").textContent = "Arrows choose an image, and Enter shows it at full size.";
  return view.groups.map((group) => element("section", {},
    element("h3", {}, group.title),
    element("div", { className: "images" }, ...group.rows.map((row) => figure(row, index++)))));
}

function verifying() {
  $("help").textContent = "A random sample, with the judge's labels hidden.";
  if (isAsking()) {
    if (view.grew && !goingOn) $("help").textContent = "The first round left it in doubt, so the sample has grown.";
    const what = view.boxed ? "the person in the box" : "this image";
    $("sentence").textContent =
      `Image ${view.done + 1} of ${view.done < view.wanted ? view.wanted : view.of}. Which fits ${what}?`;
    return [element("img", { id: "asked", src: `full/${key}/${view.due}`, alt: "The image to label" })];
  }
  const more = element("button", { onclick: goOn }, element("kbd", {}, "M"), " More, for a narrower range");
  return [element("div", { className: "enough" },
    element("p", {}, view.of ? `That is enough: you have checked ${view.done} of ${view.of}.` : "Too few of its images were kept for a random sample."),
    element("p", { className: "bar" },
      element("button", { onclick: () => step(1) }, element("kbd", {}, "N"), " Next"),
      view.due === null ? "" : more))];
}

function goOn() {
  goingOn = true;
  draw();
}

function drawStatus() {
  $("verdict").textContent = view.verdict;
  $("written").textContent = view.isWritten
    ? "The report has all answers."
    : "Your answers are saved, and not yet in the report or its verdict.";
}

function draw() {
  const count = counts.find((each) => each.key === key);
  $("prompt").textContent = `“${count.prompt}”: ${about(count)}`;
  $("sentence").textContent = view.sentence ?? "";
  $("all").value = key;
  for (const name of ["correct", "verify"]) $(name).ariaPressed = name === mode;
  for (const each of $("leads").children) each.ariaPressed = each.value === key;
  $("choices").replaceChildren(...(mode === "correct" || isAsking() ? choiceButtons() : []));
  $("large-choices").replaceChildren(...choiceButtons());
  $("work").replaceChildren(...(mode === "correct" ? correcting() : verifying()));
  drawStatus();
  choose(place);
}

const KEYS = {
  C: () => open("correct"), V: () => open("verify"), N: () => step(1), P: () => step(-1),
  Z: undo, R: publish, M: goOn,
  ARROWLEFT: () => move(-1, 0), ARROWRIGHT: () => move(1, 0),
  ARROWUP: () => move(0, -1), ARROWDOWN: () => move(0, 1),
  ENTER: () => act(() => choose(place, true)),
};

onkeydown = (event) => {
  const pressed = event.key.toUpperCase();
  const isBrowsers = event.altKey || ((event.ctrlKey || event.metaKey) && pressed !== "Z");
  const isControls = event.target.matches(pressed === "ENTER" ? "button, select" : "select");
  if (!view || isBrowsers || isControls || (event.repeat && !pressed.startsWith("ARROW"))) return;
  const choice = view.choices.findIndex((_, index) => keyOf(index) === pressed);
  if (choice < 0 && !KEYS[pressed]) return;
  event.preventDefault();
  if (choice < 0) KEYS[pressed]();
  else answer(choice);
};

act(async () => {
  const audit = await ask("counts");
  counts = audit.counts;
  document.title = $("title").textContent = `Label ${audit.title}`;
  $("by").textContent = `As ${audit.by}`;
  for (const count of counts) {
    const prompt = count.prompt.length > 70 ? `${count.prompt.slice(0, 70)}…` : count.prompt;
    $("all").append(new Option(`${prompt}: ${about(count)}`, count.key));
    if (!count.lead) continue;
    $("leads").append(element("button", { value: count.key, onclick: () => open(null, () => count.key) },
      element("b", {}, prompt), `${KINDS[count.lead]}: ${about(count)}`));
  }
  $("all").onchange = ({ target: { value } }) => {
    $("all").blur(); // or it would keep the keys
    open(null, () => value);
  };
  $("close").onclick = () => $("large").close();
  for (const [id, name] of Object.entries({ correct: "C", verify: "V", undo: "Z", publish: "R" })) {
    $(id).onclick = KEYS[name];
  }
  const [lastMode, lastKey] = location.hash.slice(1).split("/");
  const first = counts.find((each) => each.key === lastKey) ?? counts[0];
  open(lastMode === "verify" ? "verify" : "correct", () => first.key);
});
