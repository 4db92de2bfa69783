// Runs a list of edits on the caption editor's model, with no page, and returns the states for Python to check.

import * as captions from "editor/captions.js";
import { History } from "editor/history.js";
import { findText, replaceText } from "editor/search.js";
import { EditStore, SafeStorage } from "editor/storage.js";
import { readSubtitles, writeSubtitles } from "editor/subtitles.js";
import { wordsOf } from "editor/words.js";

/** `fraction`, from 0 to 1, chooses a place in the caption's text or a time near the caption. */
function editOf(name, caption, fraction, text, original) {
  const offset = Math.round(fraction * caption.text.length);
  const time = Math.round(caption.start - 2000 + fraction * (caption.end - caption.start + 4000));
  const { id } = caption;
  return {
    type: (track) =>
      captions.setText(track, id, `${caption.text.slice(0, offset)} ${text}${caption.text.slice(offset)}`),
    overwrite: (track) => captions.setText(track, id, text),
    confirm: (track) => captions.confirm(track, id),
    speaker: (track) => captions.setSpeaker(track, [id], text.slice(0, 10)),
    split: (track) => captions.split(track, id, offset),
    join: (track) => captions.joinWithNext(track, id),
    add: (track) => captions.add(track, Math.max(0, time), original),
    remove: (track) => captions.remove(track, id),
    start: (track) => captions.setStart(track, id, time),
    end: (track) => captions.setEnd(track, id, time),
    restore: (track) => captions.restore(track, id, original),
    replace: (track) => replaceText(track, findText(track, "ал", {}), text.slice(0, 10)),
    reopen: (track) => captions.fromCues(track, readSubtitles(writeSubtitles(track, "srt")), original),
  }[name];
}

export function run(cues, duration, edits) {
  localStorage.clear();
  const original = captions.createTrack(cues, duration);
  const store = new EditStore(new SafeStorage(() => localStorage), "test", original);
  const history = new History(original);
  const states = [original];
  for (const [name, number, fraction, text] of edits) {
    const before = history.track;
    const caption = before.captions[number % before.captions.length];
    try {
      if (name === "undo") history.undo();
      else if (name === "redo") history.redo();
      else if (caption)
        history.apply(editOf(name, caption, fraction, text, original), name === "type" ? caption.id : null);
    } catch (error) {
      if (!(error instanceof captions.Refusal) || name === "undo" || name === "redo") throw error;
    }
    store.save(before, history.track);
    states.push(history.track);
  }
  const edited = history.track;
  const files = { srt: writeSubtitles(edited, "srt"), vtt: writeSubtitles(edited, "vtt") };
  const hasText = edited.captions.some((caption) => caption.text);
  const readBack = Object.values(files).map((file) => (hasText ? readSubtitles(file) : []));
  const stepCount = history.undoSteps.length;
  for (let step = 0; step < stepCount; step++) history.undo();
  const undone = history.track;
  for (let step = 0; step < stepCount; step++) history.redo();
  const words = edited.captions.map(wordsOf);
  return JSON.stringify({ states, words, files, readBack, undone, redone: history.track, reloaded: store.load() });
}
