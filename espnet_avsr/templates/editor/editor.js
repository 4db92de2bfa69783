// Joins the model to the page: every change goes through here, is stored, and is shown.

import { createTrack, difference, findCaption, Refusal } from "editor/captions.js";
import { History } from "editor/history.js";
import { message } from "editor/language.js";
import { CaptionList } from "editor/list.js";
import { findOldEdits } from "editor/migration.js";
import { Player } from "editor/player.js";
import { EditStore, SafeStorage } from "editor/storage.js";
import { wordAt, wordsOf } from "editor/words.js";

const FOLLOW_AGAIN_MS = 2500; // how long after a person types or scrolls the list follows the recording again

export function element(id) {
  return document.getElementById(id);
}

/** Sends a "change" event after the track or the current caption may have changed. */
export class Editor extends EventTarget {
  storage = new SafeStorage(() => localStorage);
  playerMovedLast = false; // more recently than the caret
  #store;
  #oldEdits;
  #followFrom = 0;

  constructor(data) {
    super();
    this.original = createTrack(data.cues, data.duration);
    this.#store = new EditStore(this.storage, data.key, this.original);
    this.#oldEdits = this.#store.isEmpty ? findOldEdits(this.storage, this.original, data.oldPage) : null;
    if (this.#oldEdits?.isCertain) this.#store.save(this.original, this.#oldEdits.track);
    this.history = new History(this.#store.load());
    this.list = new CaptionList(element("captions"), element("row"), this.original);
    const onTime = () => this.#followRecording();
    this.player = new Player(element("video"), element("speed"), element("trouble"), onTime);
    element("video").addEventListener("play", () => this.followNow());
    this.#keepHistoryOverReload();
    this.#watchOtherTabs();
  }

  get track() {
    return this.history.track;
  }

  /** The track with edits of version 0.2 that may be of this recording, for as long as nothing else is edited. */
  get offeredTrack() {
    if (this.#oldEdits?.isCertain !== false) return null;
    return this.history.undoSteps.length === 0 ? this.#oldEdits.track : null;
  }

  /** The caption with the caret, or before there is a caret, the one that is being played. */
  get current() {
    return findCaption(this.track, this.list.caret?.id) ?? this.playing.caption;
  }

  /** The caption and the word at the player's time. Either may be undefined. */
  get playing() {
    const { time } = this.player;
    const caption = this.track.captions.findLast(({ start, end }) => start <= time && time < end);
    return { caption, word: caption && wordsOf(caption).findLast((word) => word.start <= time) };
  }

  /** Makes an edit, as History.apply does. Returns {removed, added}: the captions that it changed. */
  apply(edit, groupName = null) {
    return this.#change(() => this.history.apply(edit, groupName));
  }

  undo() {
    return this.#change(() => this.history.undo());
  }

  redo() {
    return this.#change(() => this.history.redo());
  }

  #change(changeHistory) {
    const before = this.track;
    changeHistory();
    this.#store.save(before, this.track);
    this.show();
    return difference(before, this.track);
  }

  /** Runs an action of the user's, and if it is refused, tells them why. */
  async attempt(action) {
    element("notice").textContent = "";
    try {
      await action();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.say(error.message);
      this.show();
    }
  }

  say(key, values) {
    element("notice").textContent = message(key, values);
  }

  show({ all = false } = {}) {
    this.list.show(this.track, { all });
    this.list.markPlaying(this.playing.caption, this.playing.word, { scroll: false });
    this.dispatchEvent(new Event("change"));
  }

  /** Puts the caret at a place {id, from, to} in a caption's text. */
  select(place, options) {
    this.history.closeGroup();
    this.pauseFollowing();
    this.list.select(place, options);
    this.dispatchEvent(new Event("change"));
  }

  /** Selects a place, and moves the player to its first word. */
  goTo(place, options) {
    const caption = findCaption(this.track, place.id);
    const word = place.from < place.to && wordAt(caption, place.from);
    this.select(place, options);
    this.player.seek(word ? word.start : caption.start);
  }

  returnToText() {
    const id = this.current?.id ?? this.track.captions[0]?.id;
    if (id !== undefined) this.select(this.list.caret ?? { id, from: 0, to: 0 });
  }

  pauseFollowing() {
    this.#followFrom = performance.now() + FOLLOW_AGAIN_MS;
  }

  followNow() {
    this.#followFrom = 0;
  }

  #followRecording() {
    const { caption, word } = this.playing;
    this.playerMovedLast = true;
    this.list.markPlaying(caption, word, { scroll: performance.now() >= this.#followFrom });
  }

  /** Shows what other tabs have stored. */
  catchUp() {
    // If the browser's data was cleared while the page was open, this tab has the only copy of the edits.
    if (this.#store.isEmpty) this.#store.save(this.original, this.track);
    this.history.adopt(this.#store.load());
    this.show();
  }

  #watchOtherTabs() {
    let timer = 0;
    addEventListener("storage", ({ key }) => {
      if (!key?.startsWith(this.#store.prefix)) return;
      // One edit can change many entries, and each sends an event.
      clearTimeout(timer);
      timer = setTimeout(() => this.catchUp());
    });
    // Not every browser sends storage events between local files.
    addEventListener("focus", () => this.catchUp());
  }

  #keepHistoryOverReload() {
    const tabStorage = new SafeStorage(() => sessionStorage);
    this.#store.loadHistory(tabStorage, this.history);
    addEventListener("pagehide", () => this.#store.saveHistory(tabStorage, this.history));
  }
}
