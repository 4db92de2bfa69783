// Finding text and doubtful words in a track. A place is {id, from, to}: a caption and a range of its text.

import { findCaption, isTooFast, setTexts } from "editor/captions.js";
import { wordsOf } from "editor/words.js";

const WORD_CHARACTER = "[\\p{L}\\p{M}\\p{N}]";

/** `query` is plain text, not a pattern. */
export function findText(track, query, { matchCase, wholeWords }) {
  if (query.trim() === "") return [];
  const literal = query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, " ");
  const source = wholeWords ? `(?<!${WORD_CHARACTER})${literal}(?!${WORD_CHARACTER})` : literal;
  const pattern = new RegExp(source, matchCase ? "gu" : "giu");
  return track.captions.flatMap(({ id, text }) => {
    return [...text.matchAll(pattern)].map((match) => ({ id, from: match.index, to: match.index + match[0].length }));
  });
}

/** `places` are in order, as findText gives them. */
export function replaceText(track, places, replacement) {
  const texts = new Map();
  for (const { id, from, to } of places.toReversed()) {
    const text = texts.get(id) ?? findCaption(track, id).text;
    texts.set(id, text.slice(0, from) + replacement + text.slice(to));
  }
  return setTexts(track, texts);
}

export function placeOfWord(caption, word) {
  return { id: caption.id, from: word.offset, to: word.offset + word.text.length };
}

export function findDoubtfulWords(track) {
  return track.captions.flatMap((caption) => {
    return wordsOf(caption)
      .filter((word) => word.doubtful)
      .map((word) => placeOfWord(caption, word));
  });
}

/** Each place is the end of a caption. */
export function findFastCaptions(track) {
  return track.captions.filter(isTooFast).map(({ id, text }) => ({ id, from: text.length, to: text.length }));
}

/** The first of `places` after `caret`, or the last one before it. At the end of the track it starts over. */
export function nextPlace(track, places, caret, { backwards = false } = {}) {
  const numbers = new Map(track.captions.map((caption, number) => [caption.id, number]));
  const captionsAhead = (place) => numbers.get(place.id) - numbers.get(caret?.id);
  if (backwards) {
    const isBefore = (place) => captionsAhead(place) < 0 || (captionsAhead(place) === 0 && place.to <= caret.from);
    return places.findLast(isBefore) ?? places.at(-1);
  }
  const isAfter = (place) => {
    return captionsAhead(place) > 0 || (captionsAhead(place) === 0 && place.from >= caret.to && place.to > caret.to);
  };
  return places.find(isAfter) ?? places[0];
}
