// Reading the edits that version 0.2 stored. Under "espnet-avsr:<the page's key>:", it kept "<number>" with the text
// of each edited caption, and "<number>:confirmed". Those entries are never removed, so the old page keeps working.
//
// `oldPage` says how that version would show today's transcript: its `key`, and the `wordCounts` of its captions.

import { confirm, findCaption, joinWithNext, recognisedWords, setText } from "editor/captions.js";
import { joinWords, matchWords, splitWords, wordsOf } from "editor/words.js";

const OLD_ENTRY = /^(?<key>[0-9a-f]+):(?<number>\d+)$/;
const MIN_SHARED_WORDS = 0.5; // as a share, for an edit to count as one of a caption
const MIN_MATCHING_EDITS = 0.5; // as a share, for a page's edits to count as those of this recording
const NUMBER_SHIFTS = [0, 1, -1, 2, -2, 3, -3]; // a new recognition can have a few captions more or fewer

/**
 * Returns {track, isCertain}: the original track with the old edits made, or null if none are stored for it.
 *
 * The key is a hash of the captions' times, and recognising a recording again can change those a little. So without
 * that key, it takes the page whose edits best resemble these captions. That is a guess, which a person must accept.
 */
export function findOldEdits(storage, original, oldPage) {
  const pages = readOldPages(storage);
  const captions = oldCaptions(original, oldPage);
  if (pages.has(oldPage.key)) return { track: applyEdits(original, captions, pages.get(oldPage.key)), isCertain: true };
  const candidates = [...pages.values()].map((edits) => matchEdits(edits, captions)).filter(Boolean);
  const [best] = candidates.sort((one, other) => other.score - one.score);
  return best ? { track: applyEdits(original, captions, best.edits), isCertain: false } : null;
}

/** Each page's edits, by its key. An edit is {number, text, confirmed}, and they are in order. */
function readOldPages(storage) {
  const entries = storage.read("espnet-avsr:");
  const pages = new Map();
  for (const [name, text] of entries) {
    const { key, number } = name.match(OLD_ENTRY)?.groups ?? {};
    if (!key) continue;
    if (!pages.has(key)) pages.set(key, []);
    pages.get(key).push({ number: Number(number), text, confirmed: entries.has(`${name}:confirmed`) });
  }
  for (const edits of pages.values()) edits.sort((one, other) => one.number - other.number);
  return pages;
}

/** The recognised words of each caption of the old page. */
function oldCaptions(original, oldPage) {
  const words = recognisedWords(original);
  return oldPage.wordCounts.map((count) => words.splice(0, count));
}

function sharedWords(text, recognised = []) {
  const typed = splitWords(text);
  return matchWords(typed, recognised).filter(Boolean).length / Math.max(typed.length, recognised.length, 1);
}

/** Returns {edits, score}, with each edit moved to the caption that it resembles, or null if too few resemble any. */
function matchEdits(edits, captions) {
  const moved = [];
  let shift = 0;
  let matching = 0;
  let score = 0;
  for (const edit of edits) {
    const shares = NUMBER_SHIFTS.map((more) => sharedWords(edit.text, captions[edit.number + shift + more]));
    const bestShare = Math.max(...shares);
    // An edit that emptied or rewrote its caption resembles none, and moves as the one before it did.
    if (bestShare >= MIN_SHARED_WORDS) {
      shift += NUMBER_SHIFTS[shares.indexOf(bestShare)];
      matching++;
      score += bestShare;
    }
    const number = edit.number + shift;
    if (!captions[number] || number <= moved.at(-1)?.number) return null;
    moved.push({ ...edit, number });
  }
  const withText = edits.filter((edit) => edit.text !== "").length;
  return matching > 0 && matching >= MIN_MATCHING_EDITS * withText ? { edits: moved, score } : null;
}

function applyEdits(original, captions, edits) {
  let track = original;
  // From the last to the first, so that an edit does not move the words that are still to be edited.
  for (const { number, text } of edits.toReversed()) track = replaceWords(track, captions[number], text);
  const confirmedWords = new Set(edits.filter((edit) => edit.confirmed).flatMap((edit) => captions[edit.number]));
  for (const { id, recognised } of track.captions) {
    if (recognised.every((word) => confirmedWords.has(word))) track = confirm(track, id);
  }
  return track;
}

/** Puts `text` in place of a run of recognised words. If several captions hold them, these are joined. */
function replaceWords(track, run, text) {
  const holding = track.captions.filter((caption) => caption.recognised.some((word) => run.includes(word)));
  const { id, recognised } = holding[0];
  let edited = track;
  for (let joins = 1; joins < holding.length; joins++) edited = joinWithNext(edited, id);
  const words = wordsOf(findCaption(edited, id));
  const from = recognised.indexOf(run[0]);
  return setText(edited, id, `${joinWords(words.slice(0, from))} ${text} ${joinWords(words.slice(from + run.length))}`);
}
