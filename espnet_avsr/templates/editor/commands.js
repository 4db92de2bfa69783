// What the buttons and shortcuts do.

import * as captions from "editor/captions.js";
import { element } from "editor/editor.js";
import { message } from "editor/language.js";
import { findDoubtfulWords, findFastCaptions, nextPlace, placeOfWord } from "editor/search.js";
import { readSubtitles, writeSubtitles } from "editor/subtitles.js";

const STEP_BACK_MS = 2000;

export function typingGroup(id) {
  return `typing in ${id}`;
}

function caretAt(caption, offset = 0) {
  return { id: caption.id, from: offset, to: offset };
}

/** Each command is a function, by its name in keys.js and in the buttons' data-command. */
export function createCommands(editor, fileStem) {
  return {
    ...playingCommands(editor),
    ...movingCommands(editor),
    ...editingCommands(editor),
    ...speakerCommands(editor),
    ...fileCommands(editor, fileStem),
    help: () => element("help").showModal(),
  };
}

function currentCaption(editor) {
  if (!editor.current) throw new captions.Refusal("chooseCaption");
  return editor.current;
}

function playingCommands(editor) {
  const { player } = editor;
  return {
    playPause: () => player.toggle(),
    playCaption: () => player.playSpan(currentCaption(editor).start, currentCaption(editor).end),
    stepBack: () => player.seek(player.time - STEP_BACK_MS),
    slower: () => player.changeSpeed(-1),
    faster: () => player.changeSpeed(1),
  };
}

function movingCommands(editor) {
  const goToNext = (places, caret, options) => {
    if (places.length === 0) editor.say("noneLeft");
    else editor.goTo(nextPlace(editor.track, places, caret, options));
  };
  return {
    nextDoubtful: () => goToNext(findDoubtfulWords(editor.track), editor.list.caret),
    previousDoubtful: () => goToNext(findDoubtfulWords(editor.track), editor.list.caret, { backwards: true }),
    nextFast: () => goToNext(findFastCaptions(editor.track), editor.list.caret),
    goToPlaying() {
      const { caption, word } = editor.playing;
      const nearest = caption ?? editor.track.captions.findLast(({ start }) => start <= editor.player.time);
      if (word) editor.select(placeOfWord(caption, word));
      else if (nearest) editor.select(caretAt(nearest));
    },
    goToButtons: () => element("srt").focus(),
    editTimes() {
      currentCaption(editor);
      element("start").select();
      element("start").focus();
    },
  };
}

function editingCommands(editor) {
  const editCurrent = (edit, ...values) => {
    const { id } = currentCaption(editor);
    return editor.apply((track) => edit(track, id, ...values));
  };
  const goToNew = ({ removed, added }) => {
    editor.goTo(caretAt(added.find(({ id }) => !removed.some((caption) => caption.id === id))));
  };
  return {
    undo: () => showChange(editor, editor.undo()),
    redo: () => showChange(editor, editor.redo()),
    confirm() {
      const { id, text } = currentCaption(editor);
      // It joins the step of the typing before it, so that one undo takes back both.
      editor.apply((track) => captions.confirm(captions.setText(track, id, text), id), typingGroup(id));
      editor.history.closeGroup();
      const next = editor.track.captions[editor.track.captions.indexOf(editor.current) + 1];
      if (next) editor.goTo(caretAt(next));
    },
    split: () => goToNew(editCurrent(captions.split, editor.list.caret?.from ?? 0)),
    join() {
      const first = currentCaption(editor);
      editCurrent(captions.joinWithNext);
      editor.select(caretAt(first, first.text.length));
    },
    add() {
      const time = editor.playerMovedLast || !editor.current ? editor.player.time : editor.current.start;
      goToNew(editor.apply((track) => captions.add(track, time, editor.original)));
    },
    delete: () => showChange(editor, editCurrent(captions.remove)),
    restore: () => showChange(editor, editCurrent(captions.restore, editor.original)),
    startHere: () => editCurrent(captions.setStart, editor.player.time),
    endHere: () => editCurrent(captions.setEnd, editor.player.time),
    takeOldEdits: () =>
      showChange(
        editor,
        editor.apply(() => editor.offeredTrack),
      ),
    askRestoreAll: () => element("restore-all").showModal(),
    restoreAll() {
      element("restore-all").close();
      editor.apply(() => editor.original);
    },
  };
}

/** Puts the caret where a change was made: after the text that differs, or on the caption after one that is gone. */
function showChange(editor, { removed, added }) {
  const previousText = (caption) => removed.find(({ id }) => id === caption.id)?.text;
  const changed = added.find((caption) => previousText(caption) !== caption.text) ?? added[0];
  if (changed) {
    const oldText = previousText(changed) ?? "";
    let end = changed.text.length;
    for (let oldEnd = oldText.length; end > 0 && changed.text[end - 1] === oldText[oldEnd - 1]; oldEnd--) end--;
    editor.select(caretAt(changed, end));
  } else if (removed.length > 0 && editor.track.captions.length > 0) {
    const next = editor.track.captions.find(({ start }) => start >= removed[0].start);
    editor.select(caretAt(next ?? editor.track.captions.at(-1)));
  }
}

function speakerCommands(editor) {
  const dialog = element("speaker-dialog");
  const nameField = element("speaker-name");
  let caption = null;
  const ofSameSpeaker = () => editor.track.captions.filter(({ speaker }) => speaker === caption.speaker);
  const setSpeaker = (chosen) => {
    const ids = chosen.map(({ id }) => id);
    dialog.close();
    editor.apply((track) => captions.setSpeaker(track, ids, nameField.value));
    editor.returnToText();
  };
  return {
    speaker() {
      caption = currentCaption(editor);
      const names = new Set(editor.track.captions.map(({ speaker }) => speaker).filter(Boolean));
      element("speaker-names").replaceChildren(...[...names].map((name) => new Option(name, name)));
      const values = { name: caption.speaker, count: ofSameSpeaker().length };
      element("speaker-all").textContent = message(caption.speaker ? "allOfSpeaker" : "allUnnamed", values);
      nameField.value = caption.speaker ?? "";
      dialog.showModal();
      nameField.select();
    },
    setSpeakerOfCaption: () => setSpeaker([caption]),
    setSpeakerOfAll: () => setSpeaker(ofSameSpeaker()),
  };
}

function fileCommands(editor, fileStem) {
  const save = (format) => {
    editor.catchUp();
    const href = URL.createObjectURL(new Blob([writeSubtitles(editor.track, format)]));
    Object.assign(document.createElement("a"), { href, download: `${fileStem}.${format}` }).click();
    editor.say("saved", { file: `${fileStem}.${format}` });
  };
  const open = async (file) => {
    const text = await file.text();
    // Bytes that are not UTF-8 are read as U+FFFD.
    if (text.includes("\ufffd")) throw new captions.Refusal("notUtf8");
    const cues = readSubtitles(text);
    editor.apply((track) => captions.fromCues(track, cues, editor.original));
    editor.say("opened", { file: file.name });
  };
  const chooser = element("subtitle-file");
  chooser.addEventListener("change", () => {
    const [file] = chooser.files;
    chooser.value = "";
    if (file) editor.attempt(() => open(file));
  });
  return { saveSrt: () => save("srt"), saveVtt: () => save("vtt"), open: () => chooser.click() };
}
