// The list of captions on the page: a row for each, with a field to type in. It shows a track, and changes none.

import { isTooFast, readingSpeed, sameCaption } from "editor/captions.js";
import { message } from "editor/language.js";
import { cuesOf, formatTime } from "editor/subtitles.js";
import { WORD_PATTERN, wordsOf } from "editor/words.js";

export class CaptionList {
  isComposing = false; // an input method is building a word, which redrawing its field would interrupt
  #container;
  #rowTemplate;
  #originals;
  #rows = new Map(); // by caption id: {element, field, caption, overlaps}
  #caret = null; // {id, from, to}, counted in the field's text, which can hold spaces that the caption does not
  #playing = [];
  #isBeingClicked = false;

  constructor(container, rowTemplate, original) {
    this.#container = container;
    this.#rowTemplate = rowTemplate;
    this.#originals = new Map(original.captions.map((caption) => [caption.id, caption]));
    document.addEventListener("selectionchange", () => this.#rememberCaret());
    container.addEventListener("focusout", (event) => this.#rememberCaret(event.target));
    container.addEventListener("focusin", (event) => this.#enter(event.target));
    container.addEventListener("mousedown", () => {
      this.#isBeingClicked = true;
      setTimeout(() => {
        this.#isBeingClicked = false;
      });
    });
  }

  /** The id of the caption whose row holds `element`. */
  idOf(element) {
    return element.closest(".cue")?.dataset.id;
  }

  isEdited(caption) {
    return !sameCaption(caption, this.#originals.get(caption.id));
  }

  /** What the field holds now. Pasted line breaks and tabs count as spaces. */
  typedText(id) {
    return textOf(this.#rows.get(id).field).replace(/\n$/, "").replace(/\s/g, " ");
  }

  /** The place {id, from, to} in a caption's text where the caret is, or last was. Null before any. */
  get caret() {
    this.#rememberCaret();
    const row = this.#rows.get(this.#caret?.id);
    if (!row) return null;
    const inCaption = (offset) => {
      const before = row.field.textContent.slice(0, offset).replace(/\s+/g, " ").trimStart();
      return Math.min(before.length, row.caption.text.length);
    };
    return { id: this.#caret.id, from: inCaption(this.#caret.from), to: inCaption(this.#caret.to) };
  }

  /** Draws the rows that differ from the track, or with `all`, every row. */
  show(track, { all = false } = {}) {
    const ids = new Set(track.captions.map((caption) => caption.id));
    for (const [id, row] of this.#rows) {
      if (ids.has(id)) continue;
      row.element.remove();
      this.#rows.delete(id);
    }
    const hasSpeakers = track.captions.some((caption) => caption.speaker !== null);
    this.#container.classList.toggle("with-speakers", hasSpeakers);
    let previousElement = null;
    let latestEnd = 0;
    for (const caption of track.captions) {
      const row = this.#rows.get(caption.id) ?? this.#createRow(caption.id);
      const expected = previousElement ? previousElement.nextElementSibling : this.#container.firstElementChild;
      if (row.element !== expected) this.#container.insertBefore(row.element, expected);
      const overlaps = caption.start < latestEnd;
      if (all || row.caption !== caption || row.overlaps !== overlaps) this.#drawRow(row, caption, overlaps);
      previousElement = row.element;
      latestEnd = Math.max(latestEnd, caption.end);
    }
  }

  #createRow(id) {
    const element = this.#rowTemplate.content.firstElementChild.cloneNode(true);
    element.dataset.id = id;
    const row = { element, field: element.querySelector(".text") };
    this.#rows.set(id, row);
    return row;
  }

  #drawRow(row, caption, overlaps) {
    Object.assign(row, { caption, overlaps });
    const { element, field } = row;
    const time = formatTime(caption.start).slice(0, -2).replace(/^00:/, "");
    element.classList.toggle("edited", this.isEdited(caption));
    element.classList.toggle("fast", isTooFast(caption));
    element.querySelector(".time").textContent = time;
    element.querySelector(".speaker").textContent = caption.speaker;
    element.querySelector(".warning").textContent = warningsOf(caption, overlaps).join(" · ");
    field.ariaLabel = message("captionAt", { time });
    // While a person types, the field keeps the spaces that they typed.
    const typed = field === document.activeElement ? this.typedText(caption.id) : null;
    const isBeingTyped = typed !== null && (typed.match(WORD_PATTERN) ?? []).join(" ") === caption.text;
    if (!isBeingTyped) this.#drawText(row, caption.text);
    else if (!this.isComposing) this.#drawText(row, typed);
  }

  /** `text` has the caption's words, with any spaces around them. The caret stays where it is. */
  #drawText(row, text) {
    const drawn = document.createElement("div");
    const words = wordsOf(row.caption);
    let done = 0;
    for (const [number, match] of [...text.matchAll(WORD_PATTERN)].entries()) {
      drawn.append(text.slice(done, match.index), wordElement(words[number]));
      done = match.index + match[0].length;
    }
    drawn.append(text.slice(done));
    drawn.normalize();
    if (drawn.innerHTML === row.field.innerHTML) return;
    this.#rememberCaret();
    row.field.replaceChildren(...drawn.childNodes);
    if (row.field === document.activeElement) this.#showCaret();
  }

  #rememberCaret(field = document.activeElement) {
    const selection = getSelection();
    if (!field?.matches(".text") || !field.contains(selection.anchorNode) || !field.contains(selection.focusNode))
      return;
    const { startContainer, startOffset, endContainer, endOffset } = selection.getRangeAt(0);
    const from = textOffset(field, startContainer, startOffset);
    this.#caret = { id: this.idOf(field), from, to: textOffset(field, endContainer, endOffset) };
  }

  #showCaret() {
    const range = textRange(this.#rows.get(this.#caret.id).field, this.#caret.from, this.#caret.to);
    getSelection().setBaseAndExtent(range.startContainer, range.startOffset, range.endContainer, range.endOffset);
  }

  /** Coming back to a caption, from another window or a tool, finds the caret where it was. */
  #enter(element) {
    if (!element.matches(".text")) return;
    const id = this.idOf(element);
    if (this.#caret?.id !== id) this.#caret = { id, from: 0, to: 0 };
    // Firefox has by now put the caret where the click was.
    if (!this.#isBeingClicked) this.#showCaret();
    this.#markCurrent(id);
  }

  #markCurrent(id) {
    this.#container.querySelector(".current")?.classList.remove("current");
    this.#rows.get(id).element.classList.add("current");
  }

  /** Moves the caret to a place in a caption's text, and scrolls to it. */
  select(place, { focus = true } = {}) {
    const row = this.#rows.get(place.id);
    this.#drawText(row, row.caption.text);
    if (focus) row.field.focus({ preventScroll: true });
    this.#caret = place;
    if (focus) this.#showCaret();
    this.#markCurrent(place.id);
    row.element.scrollIntoView({ block: "nearest" });
  }

  /** Colours the places with the style ::highlight(<name>), which leaves the selection and the focus alone. */
  highlight(name, places) {
    const highlight = new Highlight();
    for (const { id, from, to } of places) {
      const row = this.#rows.get(id);
      if (row.field.textContent === row.caption.text) highlight.add(textRange(row.field, from, to));
    }
    CSS.highlights.set(name, highlight);
  }

  /** Marks the caption and word that are being played. Either may be undefined. */
  markPlaying(caption, word, { scroll }) {
    const row = this.#rows.get(caption?.id);
    const wordSpan = row?.field.children[wordsOf(caption).indexOf(word)];
    const playing = [row?.element, wordSpan].filter(Boolean);
    for (const element of this.#playing) element.classList.toggle("now", playing.includes(element));
    for (const element of playing) element.classList.toggle("now", true);
    this.#playing = playing;
    if (row && scroll && !this.#isWellInView(row.element)) row.element.scrollIntoView({ block: "center" });
  }

  /** Whether the row is in view, with room for another below it. */
  #isWellInView(element) {
    const view = this.#container.getBoundingClientRect();
    const box = element.getBoundingClientRect();
    return box.top >= view.top && box.bottom + box.height <= view.bottom;
  }
}

function warningsOf(caption, overlaps) {
  const warnings = [];
  const cueCount = cuesOf(caption).length;
  if (isTooFast(caption)) warnings.push(message("tooFast", { speed: Math.ceil(readingSpeed(caption)) }));
  if (cueCount === 0) warnings.push(message("emptyCaption"));
  if (cueCount > 1) warnings.push(message("savedAsSeveral", { count: cueCount }));
  if (overlaps) warnings.push(message("overlaps"));
  return warnings;
}

function wordElement(word) {
  const span = document.createElement("span");
  span.textContent = word.text;
  if (word.doubtful) {
    span.className = "doubtful";
    span.title = message("confidence", { percent: Math.round(100 * word.source.confidence) });
  }
  return span;
}

/** Like textContent, but with the line breaks that a browser makes of pasted lines. */
function textOf(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  const text = [...node.childNodes].map(textOf).join("");
  return node.matches?.("br, div:not(.text)") ? `\n${text}` : text;
}

/** How many characters of `field` come before a point in the DOM. */
function textOffset(field, node, offset) {
  const range = new Range();
  range.setStart(field, 0);
  range.setEnd(node, offset);
  return textOf(range.cloneContents()).length;
}

/** A static range, because the browser updates every live one at each change to the page. */
function textRange(field, from, to) {
  const [startContainer, startOffset] = domPoint(field, from);
  const [endContainer, endOffset] = domPoint(field, to);
  return new StaticRange({ startContainer, startOffset, endContainer, endOffset });
}

function domPoint(field, offset) {
  const walker = document.createTreeWalker(field, NodeFilter.SHOW_TEXT);
  let remaining = offset;
  while (walker.nextNode()) {
    if (remaining <= walker.currentNode.length) return [walker.currentNode, remaining];
    remaining -= walker.currentNode.length;
  }
  return [field, field.childNodes.length];
}
