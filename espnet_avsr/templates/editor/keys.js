// Keyboard shortcuts. Each belongs to a command, whose name is also the key of its description in messages.js.

import { message } from "editor/language.js";

export const SHORTCUTS = {
  playPause: ["Esc"],
  playCaption: ["Ctrl+Enter"],
  stepBack: ["Alt+B"],
  slower: ["Alt+,"],
  faster: ["Alt+."],
  confirm: ["Enter"],
  nextDoubtful: ["Alt+↓"],
  previousDoubtful: ["Alt+↑"],
  nextFast: ["Alt+W"],
  goToPlaying: ["Alt+G"],
  undo: ["Ctrl+Z"],
  redo: ["Ctrl+Y", "Ctrl+Shift+Z"],
  find: ["Ctrl+F", "Ctrl+H"],
  split: ["Shift+Enter"],
  join: ["Alt+J"],
  add: ["Alt+N"],
  delete: ["Alt+X"],
  restore: ["Alt+R"],
  speaker: ["Alt+P"],
  editTimes: ["Alt+T"],
  startHere: ["Alt+["],
  endHere: ["Alt+]"],
  saveSrt: ["Ctrl+S"],
  saveVtt: ["Ctrl+Shift+S"],
  open: ["Ctrl+O"],
  goToButtons: ["Alt+M"],
  help: ["F1"],
};

const KEY_NAMES = {
  Escape: "Esc",
  NumpadEnter: "Enter",
  ArrowDown: "↓",
  ArrowUp: "↑",
  Comma: ",",
  Period: ".",
  BracketLeft: "[",
  BracketRight: "]",
};

/** The command of a keydown event, if it has one. Cmd counts as Ctrl. */
export function commandOf(event) {
  const parts = [];
  if (event.ctrlKey || event.metaKey) parts.push("Ctrl");
  if (event.altKey) parts.push("Alt");
  if (event.shiftKey) parts.push("Shift");
  // A Latin letter counts as itself. Other keys count by their position, so Kazakh and Russian layouts work too.
  const isLatinLetter = /^[a-z]$/i.test(event.key);
  parts.push(isLatinLetter ? event.key.toUpperCase() : (KEY_NAMES[event.code] ?? event.code?.replace(/^Key/, "")));
  const pressed = parts.join("+");
  return Object.keys(SHORTCUTS).find((command) => SHORTCUTS[command].includes(pressed));
}

/** Fills a <dl> with the shortcuts, and gives each command's button its shortcut as a tooltip. */
export function describeShortcuts(list) {
  const entries = Object.entries(SHORTCUTS).map(([command, keys]) => [keys, message(`${command}Help`)]);
  entries.unshift([["Tab", "Shift+Tab"], message("tabHelp")]);
  list.replaceChildren();
  for (const [keys, description] of entries) {
    const term = document.createElement("dt");
    term.append(...keys.map((key) => Object.assign(document.createElement("kbd"), { textContent: key })));
    list.append(term, Object.assign(document.createElement("dd"), { textContent: description }));
  }
  for (const button of document.querySelectorAll("[data-command]")) {
    const { command } = button.dataset;
    if (command in SHORTCUTS) button.title = `${message(`${command}Help`)} (${SHORTCUTS[command][0]})`;
  }
}
