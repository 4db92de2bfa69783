// Starts the editor, and listens to the keyboard and the mouse.

import { findCaption, isTooFast, setEnd, setStart, setText } from "editor/captions.js";
import { createCommands, typingGroup } from "editor/commands.js";
import { Editor, element } from "editor/editor.js";
import { createFindBar } from "editor/findbar.js";
import { commandOf, describeShortcuts } from "editor/keys.js";
import { chooseLanguage, message } from "editor/language.js";
import { formatTime, parseTime } from "editor/subtitles.js";
import { joinWords, wordAt, wordsOf } from "editor/words.js";

const SETTINGS_PREFIX = "espnet-avsr:settings:";
const NUDGES_MS = { ArrowUp: 100, ArrowDown: -100 };
const CARET_KEYS = /^(Arrow|Home|End|Page)/;
// Enter has its usual meaning on a button or in a form field.
const COMMANDS_OF_TEXT_ONLY = ["confirm", "split"];
// How menus and on-screen keyboards ask for these, since they send no keydown that names a key.
const COMMANDS_BY_INPUT_TYPE = {
  historyUndo: "undo",
  historyRedo: "redo",
  insertParagraph: "confirm",
  insertLineBreak: "confirm",
};

const data = JSON.parse(element("data").textContent);
const editor = new Editor(data);
const commands = { ...createCommands(editor, data.name), ...createFindBar(editor) };

function showCounts() {
  const { captions } = editor.track;
  const doubtful = captions.reduce((sum, caption) => sum + wordsOf(caption).filter((word) => word.doubtful).length, 0);
  const edited = captions.filter((caption) => editor.list.isEdited(caption)).length;
  const fast = captions.filter(isTooFast).length;
  element("status").textContent = message("status", { captions: captions.length, edited, doubtful, fast });
  element("next").disabled = doubtful === 0;
  element("next-fast").disabled = fast === 0;
}

function showTools() {
  const { current, history } = editor;
  element("undo").disabled = history.undoSteps.length === 0;
  element("redo").disabled = history.redoSteps.length === 0;
  element("old-edits").hidden = !editor.offeredTrack;
  element("unsaved").hidden = !editor.storage.hasUnwritten;
  for (const edge of ["start", "end"]) {
    element(edge).value = current ? formatTime(current[edge]).replace(/^00:/, "") : "";
    element(edge).disabled = !current;
  }
  const recognised = current ? joinWords(current.recognised) : "";
  element("recognised").textContent = recognised;
  element("recognised").parentElement.hidden = recognised === "" || recognised === current.text;
}

function useLanguage(...preferred) {
  element("language").value = chooseLanguage([...preferred, ...navigator.languages]);
  describeShortcuts(element("shortcuts"));
  element("notice").textContent = "";
  editor.show({ all: true });
}

function listenToCommands() {
  document.addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.isComposing || event.target.closest("dialog")) return;
    const command = commandOf(event);
    if (!command || (COMMANDS_OF_TEXT_ONLY.includes(command) && !event.target.matches(".text"))) return;
    event.preventDefault();
    if (event.target.matches(".time-field input")) event.target.dispatchEvent(new Event("change"));
    editor.attempt(commands[command]);
  });
  document.addEventListener("click", (event) => {
    const command = event.target.closest("[data-command]")?.dataset.command;
    if (!command) return;
    event.preventDefault();
    editor.attempt(commands[command]);
  });
  // A click on a button leaves the caret in its caption.
  document.addEventListener("mousedown", (event) => {
    if (event.target.closest("button") && document.activeElement.matches(".text")) event.preventDefault();
  });
}

function listenToCaptions() {
  const { list } = editor;
  const container = element("captions");
  const takeTypedText = ({ target, isComposing }) => {
    editor.pauseFollowing();
    editor.playerMovedLast = false;
    const id = list.idOf(target);
    const text = list.typedText(id);
    list.isComposing = Boolean(isComposing);
    editor.attempt(() => editor.apply((track) => setText(track, id, text), typingGroup(id)));
  };
  container.addEventListener("input", takeTypedText);
  container.addEventListener("compositionend", takeTypedText);
  container.addEventListener("beforeinput", (event) => {
    const command = COMMANDS_BY_INPUT_TYPE[event.inputType];
    if (!command) return;
    event.preventDefault();
    editor.attempt(commands[command]);
  });
  container.addEventListener("keydown", ({ key }) => {
    if (!CARET_KEYS.test(key) && key !== "Tab") return;
    editor.history.closeGroup();
    editor.pauseFollowing();
  });
  container.addEventListener("focusin", () => {
    editor.playerMovedLast = false;
    showTools();
  });
  container.addEventListener("click", ({ target }) => {
    const caption = findCaption(editor.track, list.idOf(target));
    if (!caption) return;
    editor.history.closeGroup();
    editor.pauseFollowing();
    if (!target.closest(".text")) editor.select({ id: caption.id, from: 0, to: 0 });
    if (target.matches(".time")) editor.player.playSpan(caption.start);
    else if (target.matches(".speaker")) editor.attempt(commands.speaker);
    else editor.player.seek((wordAt(caption, list.caret.from) ?? caption).start);
  });
  for (const name of ["wheel", "touchmove", "pointerdown"]) {
    container.addEventListener(name, () => editor.pauseFollowing(), { passive: true });
  }
}

function listenToTimeField(edge, setTime) {
  const field = element(edge);
  let id = null; // the caption that the field showed when it got the focus
  const retime = (nudge) => {
    const time = parseTime(field.value) + nudge;
    const caption = findCaption(editor.track, id);
    if (!caption || time === caption[edge]) return;
    editor.apply((track) => setTime(track, id, time));
    if (findCaption(editor.track, id)[edge] !== time) editor.say("minimumDuration");
    if (nudge !== 0) editor.player.seek(time);
  };
  field.addEventListener("focus", () => {
    id = editor.current.id;
  });
  field.addEventListener("change", () => editor.attempt(() => retime(0)));
  field.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key in NUDGES_MS) editor.attempt(() => retime(NUDGES_MS[event.key]));
    else if (event.key === "Enter")
      editor.returnToText(); // leaving the field sends its change event
    else return;
    event.preventDefault();
  });
}

editor.addEventListener("change", showCounts);
editor.addEventListener("change", showTools);
element("video").addEventListener("pause", showTools);
element("language").addEventListener("change", ({ target }) => {
  editor.storage.write([[`${SETTINGS_PREFIX}language`, target.value]]);
  useLanguage(target.value);
});
addEventListener("beforeunload", (event) => {
  if (editor.storage.hasUnwritten && editor.history.undoSteps.length > 0) event.preventDefault();
});
listenToCommands();
listenToCaptions();
listenToTimeField("start", setStart);
listenToTimeField("end", setEnd);
useLanguage(editor.storage.read(SETTINGS_PREFIX).get("language"));
