// The bar for finding and replacing text.

import { element } from "editor/editor.js";
import { message } from "editor/language.js";
import { findText, nextPlace, replaceText } from "editor/search.js";

/** Sets up the bar, and returns its commands. */
export function createFindBar(editor) {
  const bar = element("findbar");
  const query = element("query");
  const replacement = element("replacement");

  const matches = () => {
    const options = { matchCase: element("match-case").checked, wholeWords: element("whole-words").checked };
    return bar.hidden ? [] : findText(editor.track, query.value, options);
  };
  const matchAtCaret = (places) => {
    const { caret } = editor.list;
    return places.find(({ id, from, to }) => id === caret?.id && from === caret.from && to === caret.to);
  };
  const showMatches = () => {
    const places = matches();
    const current = matchAtCaret(places);
    editor.list.highlight("match", places);
    editor.list.highlight("current-match", current ? [current] : []);
    const values = { number: places.indexOf(current) + 1, count: places.length };
    element("match-count").textContent = query.value ? message(current ? "matchNumber" : "matchCount", values) : "";
  };
  const goToMatch = (caret, options) => {
    const place = nextPlace(editor.track, matches(), caret, options);
    if (place) editor.goTo(place, { focus: false });
    else showMatches();
  };

  const commands = {
    find() {
      const { caret } = editor.list;
      if (bar.hidden && caret && caret.from < caret.to) query.value = editor.current.text.slice(caret.from, caret.to);
      bar.hidden = false;
      query.focus();
      query.select();
      showMatches();
    },
    nextMatch: () => goToMatch(editor.list.caret),
    previousMatch: () => goToMatch(editor.list.caret, { backwards: true }),
    replace() {
      const place = matchAtCaret(matches());
      if (!place) return commands.nextMatch();
      editor.apply((track) => replaceText(track, [place], replacement.value));
      const end = place.from + replacement.value.trim().length;
      goToMatch({ id: place.id, from: end, to: end });
    },
    replaceAll() {
      const places = matches();
      editor.apply((track) => replaceText(track, places, replacement.value));
      editor.say("replaced", { count: places.length });
    },
    closeFind() {
      bar.hidden = true;
      editor.returnToText();
    },
  };

  editor.addEventListener("change", showMatches);
  bar.addEventListener("input", ({ target }) => {
    if (target === replacement) return;
    // From the start of the current match, so that typing more letters stays on it.
    const { caret } = editor.list;
    goToMatch(caret && { ...caret, to: caret.from });
  });
  bar.addEventListener("keydown", (event) => {
    let command = null;
    if (event.key === "Escape") command = commands.closeFind;
    if (event.key === "Enter" && event.target === query) {
      command = event.shiftKey ? commands.previousMatch : commands.nextMatch;
    }
    if (event.key === "Enter" && event.target === replacement) {
      command = event.ctrlKey || event.metaKey ? commands.replaceAll : commands.replace;
    }
    if (!command || event.isComposing) return;
    event.preventDefault();
    editor.attempt(command);
  });
  return commands;
}
