"use strict";
const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const video = $("video");
const prefix = `espnet-avsr:${data.key}:`;
const split = (text) => text.split(/\s+/).filter(Boolean);

// Each caption's edit has a key of its own, so that two tabs of one page do not undo each other's work.
function recall(number) {
  try {
    return localStorage.getItem(prefix + number);
  } catch {
    return null;
  }
}

function keep(cue) {
  cue.edit = split(cue.field.innerText).join(" ");
  cue.row.classList.add("edited");
  try {
    localStorage.setItem(prefix + cue.number, cue.edit);
  } catch {
    $("#unsaved").hidden = false;
  }
}

// [text, start, confidence] for each word. Words at either end that an edit left alone keep their times, and their
// doubt too until the caption is confirmed.
function wordsOf(cue) {
  if (cue.edit === null) return cue.words;
  const typed = split(cue.edit), old = cue.words;
  if (cue.edit === old.map(([text]) => text).join(" ")) return old.map(([text, start]) => [text, start, 1]);
  const shared = Math.min(typed.length, old.length);
  let head = 0, tail = 0;
  while (head < shared && typed[head] === old[head][0]) head++;
  while (head + tail < shared && typed.at(-1 - tail) === old.at(-1 - tail)[0]) tail++;
  const from = old[Math.min(head, old.length - 1)][1], to = tail ? old.at(-tail)[1] : cue.end;
  const changed = typed.slice(head, typed.length - tail);
  const timed = changed.map((text, n) => [text, from + ((to - from) * n) / changed.length, 1]);
  return [...old.slice(0, head), ...timed, ...old.slice(old.length - tail)];
}

function draw(cue) {
  const nodes = wordsOf(cue).flatMap(([text, start, confidence]) => {
    const span = Object.assign(document.createElement("span"), { textContent: text });
    span.dataset.start = start;
    if (confidence < data.doubtful && !cue.confirmed) {
      Object.assign(span, { className: "doubtful", title: `confidence ${Math.round(100 * confidence)}%` });
    }
    return [" ", span];
  });
  cue.field.replaceChildren(...nodes.slice(1));
  cue.row.classList.toggle("edited", cue.edit !== null);
}

function showStatus() {
  const edited = cues.filter((cue) => cue.edit !== null).length;
  const doubtful = document.querySelectorAll(".doubtful").length;
  $("#status").textContent = `Captions: ${cues.length}. Edited or confirmed: ${edited}. Doubtful words: ${doubtful}.`;
  $("#next").disabled = !doubtful;
}

function clock(seconds, mark) {
  return new Date(Math.round(seconds * 1000)).toISOString().slice(11, 23).replace(".", mark);
}

const cues = data.cues.map((given, number) => {
  const row = Object.assign(document.createElement("div"), { className: "cue" });
  const label = clock(given.start, ".").slice(0, 8).replace(/^00:/, "");
  const time = Object.assign(document.createElement("button"), { textContent: label, tabIndex: -1 });
  const field = Object.assign(document.createElement("div"), { className: "text", spellcheck: false, role: "textbox" });
  Object.assign(field, { contentEditable: "plaintext-only", ariaLabel: `Caption at ${label}` });
  const cue = { ...given, number, row, field, edit: recall(number), confirmed: recall(`${number}:confirmed`) !== null };
  time.onclick = () => play(cue.start);
  field.oninput = () => keep(cue);
  field.onblur = () => (draw(cue), showStatus());
  field.onclick = (event) => (video.currentTime = Number(event.target.dataset.start ?? cue.start));
  row.append(time, field);
  $("main").append(row);
  draw(cue);
  return cue;
});
showStatus();

function play(from) {
  video.currentTime = from;
  video.play().catch(() => {});
}

function confirm(cue) {
  keep(cue);
  cue.confirmed = true;
  try {
    localStorage.setItem(`${prefix}${cue.number}:confirmed`, "");
  } catch {}
  const next = cues[cue.number + 1];
  if (!next) return cue.field.blur();
  next.field.focus();
  video.currentTime = next.start;
}

function nextDoubtful() {
  const spans = () => [...document.querySelectorAll(".doubtful")];
  const span = spans().find((each) => Number(each.dataset.start) > video.currentTime + 0.01) ?? spans()[0];
  if (!span) return;
  span.parentElement.focus();
  getSelection().selectAllChildren(span);
  span.scrollIntoView({ block: "center" });
  video.currentTime = Number(span.dataset.start);
}

let shown = [];
function follow() {
  const time = video.currentTime + 0.001;
  const cue = cues.find((each) => each.start <= time && time < each.end);
  const word = cue && [...cue.field.children].findLast((span) => Number(span.dataset.start) <= time);
  const now = [cue?.row, word].filter(Boolean);
  const typing = document.activeElement.classList.contains("text");
  if (cue && shown[0] !== cue.row && !typing) cue.row.scrollIntoView({ block: "center", behavior: "smooth" });
  shown.forEach((each) => now.includes(each) || each.classList.remove("now"));
  now.forEach((each) => each.classList.add("now"));
  shown = now;
}
video.onseeked = video.ontimeupdate = follow;
video.onplay = function tick() {
  follow();
  if (!video.paused) requestAnimationFrame(tick);
};
video.onloadedmetadata = () => video.classList.toggle("sound", !video.videoWidth);
video.onerror = () => ($("#trouble").hidden = false);
$("#trouble").hidden = !video.error;
$("#trouble input").onchange = (event) => (video.src = URL.createObjectURL(event.target.files[0]));

function wrap(words, width) {
  const lines = [];
  for (const word of words) {
    const line = lines.at(-1);
    if (line && [...line, word].map(([text]) => text).join(" ").length <= width) line.push(word);
    else lines.push([word]);
  }
  return lines;
}

// A caption that has outgrown two lines becomes several, and one that was emptied goes.
function* captions() {
  for (const cue of cues) {
    const lines = wrap(wordsOf(cue), data.line);
    for (let n = 0; n < lines.length; n += data.lines) {
      const words = lines.slice(n, n + data.lines).flat();
      let width = 1;
      while (wrap(words, width).length > Math.min(data.lines, lines.length - n)) width++;
      yield {
        start: n ? words[0][1] : cue.start,
        end: lines[n + data.lines]?.[0][1] ?? cue.end,
        text: wrap(words, width).map((line) => line.map(([text]) => text).join(" ")).join("\n"),
      };
    }
  }
}

function save(format) {
  const srt = format === "srt", mark = srt ? "," : ".";
  const entities = { "<": "&lt;", ">": "&gt;", "&": "&amp;", "{": "{\u2060" };
  const blocks = [...captions()].map(({ start, end, text }, n) => {
    const safe = text.replace(srt ? /[<>{]|&(?=#?\w+;)/g : /[<>&]/g, (sign) => entities[sign]);
    return `${srt ? `${n + 1}\n` : ""}${clock(start, mark)} --> ${clock(end, mark)}\n${safe}\n\n`;
  });
  const href = URL.createObjectURL(new Blob([srt ? "" : "WEBVTT\n\n", ...blocks]));
  Object.assign(document.createElement("a"), { href, download: `${data.name}.${format}` }).click();
}
$("#srt").onclick = () => save("srt");
$("#vtt").onclick = () => save("vtt");
$("#next").onclick = nextDoubtful;

// By key code, so that the shortcuts work on a Kazakh or Russian layout too.
document.onkeydown = (event) => {
  const cue = cues.find((each) => each.field === event.target), command = event.ctrlKey || event.metaKey;
  if (event.isComposing) return;
  if (event.key === "Escape") video.paused ? play(video.currentTime) : video.pause();
  else if (event.key === "Enter" && cue) command ? play(cue.start) : confirm(cue);
  else if (event.key === "ArrowDown" && event.altKey) nextDoubtful();
  else if (event.code === "KeyS" && command) save("srt");
  else return;
  event.preventDefault();
};
