// Keeping edits in the browser. Under the prefix "espnet-avsr:<the page's key>:", localStorage holds:
//   format        2
//   caption:<id>  a caption that differs from the recogniser's, as JSON, or null if it was deleted
// Each caption has its own entry, so that two tabs do not write over each other's work.
// migration.js reads what version 0.2 stored.

import { difference, recognisedWords, replaceCaptions, sameCaption } from "editor/captions.js";

const FORMAT = "2";
const UNDO_STEPS_KEPT = 500; // over a reload

/** A browser's storage that may be switched off or full. What it refuses stays in memory, and is tried again. */
export class SafeStorage {
  #open;
  #unwritten = new Map();

  /** `open` returns localStorage or sessionStorage, which can itself throw. */
  constructor(open) {
    this.#open = open;
  }

  get hasUnwritten() {
    return this.#unwritten.size > 0;
  }

  /** The entries whose keys start with `prefix`, by the rest of their keys. */
  read(prefix) {
    const entries = new Map();
    try {
      const storage = this.#open();
      for (const key of Object.keys(storage)) {
        if (key.startsWith(prefix)) entries.set(key.slice(prefix.length), storage.getItem(key));
      }
    } catch {
      // Storage is switched off. Writing fails too, and the page warns then.
    }
    for (const [key, value] of this.#unwritten) {
      if (!key.startsWith(prefix)) continue;
      if (value === null) entries.delete(key.slice(prefix.length));
      else entries.set(key.slice(prefix.length), value);
    }
    return entries;
  }

  /** `entries` are [key, value] pairs. A value of null removes its key. */
  write(entries) {
    for (const [key, value] of entries) this.#unwritten.set(key, value);
    try {
      for (const [key, value] of this.#unwritten) {
        if (value === null) this.#open().removeItem(key);
        else this.#open().setItem(key, value);
        this.#unwritten.delete(key);
      }
    } catch {
      // See hasUnwritten.
    }
  }
}

export class EditStore {
  #storage;
  #original;
  #words;

  /** `original` is the recogniser's track. */
  constructor(storage, key, original) {
    this.prefix = `espnet-avsr:${key}:`;
    this.#storage = storage;
    this.#original = original;
    this.#words = new Map(recognisedWords(original).map((word) => [word.index, word]));
  }

  get isEmpty() {
    return this.#storage.read(`${this.prefix}format`).size === 0;
  }

  load() {
    const entries = this.#storage.read(`${this.prefix}caption:`);
    const changed = [...entries.values()].map((value) => JSON.parse(value)).filter((stored) => stored !== null);
    const removed = this.#original.captions.filter((caption) => entries.has(caption.id));
    return replaceCaptions(this.#original, removed, changed.map(this.#decode));
  }

  /** Stores what has changed between two tracks. */
  save(before, after) {
    const { removed, added } = difference(before, after);
    const originals = new Map(this.#original.captions.map((caption) => [caption.id, caption]));
    const values = new Map(removed.map(({ id }) => [id, originals.has(id) ? "null" : null]));
    for (const caption of added) {
      const isOriginal = sameCaption(caption, originals.get(caption.id));
      values.set(caption.id, isOriginal ? null : JSON.stringify(this.#encode(caption)));
    }
    if (values.size === 0) return;
    const entries = [...values].map(([id, value]) => [`${this.prefix}caption:${id}`, value]);
    this.#storage.write([...entries, [`${this.prefix}format`, FORMAT]]);
  }

  /** `tabStorage` belongs to one tab, as the history does. */
  saveHistory(tabStorage, history) {
    const lists = [history.undoSteps, history.redoSteps].map((steps) => {
      return steps.slice(-UNDO_STEPS_KEPT).map((step) => mapStep(step, this.#encode));
    });
    tabStorage.write([[`${this.prefix}history`, JSON.stringify(lists)]]);
  }

  loadHistory(tabStorage, history) {
    const lists = JSON.parse(tabStorage.read(this.prefix).get("history") ?? "[[], []]");
    [history.undoSteps, history.redoSteps] = lists.map((steps) => steps.map((step) => mapStep(step, this.#decode)));
  }

  #encode = (caption) => ({ ...caption, recognised: caption.recognised.map((word) => word.index) });

  #decode = (stored) => ({ ...stored, recognised: stored.recognised.map((index) => this.#words.get(index)) });
}

function mapStep(step, convert) {
  return { removed: step.removed.map(convert), added: step.added.map(convert) };
}
