// The data model. It knows nothing of the page.
//
// A track is {duration, captions}. A caption is {id, start, end, speaker, text, recognised, confirmed, retimed}:
//   speaker     a name, or null
//   recognised  the recogniser's words for this caption, each {index, text, start, end, confidence}
//   confirmed   a person has said that the text is right
//   retimed     a person has set its times, so typing no longer changes them
//
// Each edit takes a track and returns a new one, or throws a Refusal. Captions stay in order of their starts and last
// at least MIN_DURATION_MS. No edit makes two overlap, though those of an opened subtitle file may.

import { clamp, cleanText, joinWords, wordsOf } from "editor/words.js";

export const MIN_DURATION_MS = 700;
export const MAX_READING_SPEED = 20; // characters a second
const SPEAKING_SPEED = 15; // characters a second
const NEW_CAPTION_MS = 2000;

/** An edit that cannot be made. Its message is a key of messages.js. */
export class Refusal extends Error {}

/** `cues` are {start, end, speaker, words}, and each word is [text, start, end, confidence]. */
export function createTrack(cues, duration) {
  let wordIndex = 0;
  const captions = cues.map((cue, number) => {
    const recognised = cue.words.map(([text, start, end, confidence]) => {
      return { index: wordIndex++, text, start, end, confidence };
    });
    const text = cleanText(joinWords(recognised));
    return newCaption({ id: String(number), start: cue.start, end: cue.end, speaker: cue.speaker, text, recognised });
  });
  return withMinimumDurations({ duration, captions });
}

function newCaption(fields) {
  const id = `new-${Math.random().toString(36).slice(2)}`;
  return { id, speaker: null, text: "", recognised: [], confirmed: false, retimed: false, ...fields };
}

export function recognisedWords(track) {
  return track.captions.flatMap((caption) => caption.recognised);
}

export function findCaption(track, id) {
  return track.captions.find((caption) => caption.id === id);
}

export function sameCaption(one, other) {
  if (one === other) return true;
  if (!one || !other) return false;
  const fields = ["id", "start", "end", "speaker", "text", "confirmed", "retimed"];
  return (
    fields.every((field) => one[field] === other[field]) &&
    one.recognised.length === other.recognised.length &&
    one.recognised.every((word, number) => word.index === other.recognised[number].index)
  );
}

/** In characters a second. */
export function readingSpeed(caption) {
  return (1000 * caption.text.length) / (caption.end - caption.start);
}

export function isTooFast(caption) {
  return readingSpeed(caption) > MAX_READING_SPEED;
}

/** The captions that one track has and the other lacks. A changed caption is in both lists. */
export function difference(before, after) {
  const missingFrom = (track) => {
    const byId = new Map(track.captions.map((caption) => [caption.id, caption]));
    return (caption) => !sameCaption(caption, byId.get(caption.id));
  };
  return { removed: before.captions.filter(missingFrom(after)), added: after.captions.filter(missingFrom(before)) };
}

/** Takes out `removed`, and puts in `added`, each in place of the caption with its id if there is one. */
export function replaceCaptions(track, removed, added) {
  const gone = new Set([...removed, ...added].map((caption) => caption.id));
  const captions = [...track.captions.filter((caption) => !gone.has(caption.id)), ...added];
  captions.sort((one, other) => one.start - other.start || one.end - other.end || one.id.localeCompare(other.id));
  return { ...track, captions };
}

function update(track, ...captions) {
  return replaceCaptions(track, [], captions);
}

/** The caption's own time, with the time before and after it that no other caption uses. */
function freeSpan(track, caption) {
  let from = 0;
  let until = track.duration;
  for (const other of track.captions) {
    if (other.id === caption.id) continue;
    if (other.start < caption.start) from = Math.max(from, other.end);
    if (other.end > caption.end) until = Math.min(until, other.start);
  }
  return { from: Math.min(from, caption.start), until: Math.max(until, caption.end) };
}

/** The caption, made `duration` long as far as the free time allows: first the time after it, then before it. */
function lengthened(track, caption, duration) {
  const { from, until } = freeSpan(track, caption);
  const end = clamp(caption.start + duration, caption.end, until);
  return { ...caption, start: clamp(end - duration, from, caption.start), end };
}

/** A short caption takes free time, and if that is too little, it delays the next caption. */
function withMinimumDurations(track) {
  const captions = [...update(track).captions];
  for (const [number, caption] of captions.entries()) {
    if (caption.end - caption.start >= MIN_DURATION_MS) continue;
    const { start } = lengthened({ ...track, captions }, caption, MIN_DURATION_MS);
    const end = start + MIN_DURATION_MS;
    captions[number] = { ...caption, start, end };
    for (let later = number + 1; captions[later]?.start < end; later++) {
      const next = captions[later];
      if (next.start >= caption.end) captions[later] = { ...next, start: end, end: Math.max(next.end, end) };
    }
  }
  const duration = captions.reduce((latest, caption) => Math.max(latest, caption.end), track.duration);
  return update({ duration, captions });
}

/** Words that are added were spoken at some time, so the caption grows into the free time around it to hold them. */
export function setText(track, id, text) {
  const before = findCaption(track, id);
  let caption = { ...before, text: cleanText(text) };
  if (!caption.retimed && wordsOf(caption).length > wordsOf(before).length) {
    caption = withTimeForOuterWords(track, caption);
    caption = lengthened(track, caption, Math.ceil((1000 * caption.text.length) / MAX_READING_SPEED));
  }
  return update(track, caption);
}

/** Gives the words typed before the first recognised word, or after the last, the time that it takes to say them. */
function withTimeForOuterWords(track, caption) {
  const words = wordsOf(caption);
  const first = words.findIndex((word) => word.source);
  const last = words.findLastIndex((word) => word.source);
  if (first < 0) return caption;
  const timeToSay = (typed) => Math.round((1000 * joinWords(typed).length) / SPEAKING_SPEED);
  const { from, until } = freeSpan(track, caption);
  return {
    ...caption,
    start: clamp(words[first].start - timeToSay(words.slice(0, first)), from, caption.start),
    end: clamp(words[last].end + timeToSay(words.slice(last + 1)), caption.end, until),
  };
}

/** Sets the texts of many captions at once, from a map of ids to texts. Their times stay. */
export function setTexts(track, texts) {
  const captions = track.captions.map((caption) => {
    return texts.has(caption.id) ? { ...caption, text: cleanText(texts.get(caption.id)) } : caption;
  });
  return { ...track, captions };
}

export function confirm(track, id) {
  return update(track, { ...findCaption(track, id), confirmed: true });
}

export function setSpeaker(track, ids, name) {
  // Subtitle files put names in square brackets, and write an unknown speaker as a question mark.
  const cleanName = cleanText(name.replace(/[[\]]/g, " "));
  const speaker = cleanName === "" || cleanName === "?" ? null : cleanName;
  const chosen = new Set(ids);
  const captions = track.captions.map((caption) => (chosen.has(caption.id) ? { ...caption, speaker } : caption));
  return { ...track, captions };
}

/** Splits between the two words that are nearest to `offset` in the text. The first part keeps the id. */
export function split(track, id, offset) {
  const caption = lengthened(track, findCaption(track, id), 2 * MIN_DURATION_MS);
  const words = wordsOf(caption);
  const count = words.filter((word) => word.offset + word.text.length / 2 <= offset).length;
  if (count === 0 || count === words.length) throw new Refusal("splitBetweenWords");
  if (caption.end - caption.start < 2 * MIN_DURATION_MS) throw new Refusal("tooShortToSplit");
  const pause = Math.round((words[count - 1].end + words[count].start) / 2);
  const cut = clamp(pause, caption.start + MIN_DURATION_MS, caption.end - MIN_DURATION_MS);

  // Each recognised word goes with the word that matches it. One that was replaced or deleted goes by its time.
  const { recognised } = caption;
  const placeOf = (word) => recognised.indexOf(word?.source);
  const lastOfFirst = placeOf(words.slice(0, count).findLast((word) => word.source));
  const firstOfSecond = placeOf(words.slice(count).find((word) => word.source));
  const byTime = recognised.filter((word) => middleOf(word) < pause).length;
  const boundary = clamp(byTime, lastOfFirst + 1, firstOfSecond < 0 ? recognised.length : firstOfSecond);

  const first = { end: cut, text: joinWords(words.slice(0, count)), recognised: recognised.slice(0, boundary) };
  const second = { start: cut, text: joinWords(words.slice(count)), recognised: recognised.slice(boundary) };
  return update(track, { ...caption, ...first }, { ...caption, ...second, id: newCaption().id });
}

function middleOf(word) {
  return (word.start + word.end) / 2;
}

export function joinWithNext(track, id) {
  const number = track.captions.findIndex((caption) => caption.id === id);
  const [first, second] = track.captions.slice(number, number + 2);
  if (!second) throw new Refusal("nothingToJoin");
  const joined = {
    ...first,
    end: Math.max(first.end, second.end),
    speaker: first.speaker ?? second.speaker,
    text: cleanText(`${first.text} ${second.text}`),
    recognised: [...first.recognised, ...second.recognised],
    confirmed: first.confirmed && second.confirmed,
    retimed: first.retimed || second.retimed,
  };
  return replaceCaptions(track, [second], [joined]);
}

/**
 * Adds an empty caption at `time`, or if a caption is there, after that one. Where the gap is too short, it takes time
 * from the captions on both sides. `original` is the recogniser's track, whose deleted words the new caption adopts.
 */
export function add(track, time, original) {
  const earlier = track.captions.filter((caption) => caption.start <= time);
  const previous = earlier.at(-1);
  const next = track.captions[earlier.length];
  const from = earlier.reduce((latest, caption) => Math.max(latest, caption.end), 0);
  const until = next?.start ?? track.duration;
  if (until < from) throw new Refusal("noRoom");
  let start = clamp(time, from, until - MIN_DURATION_MS);
  let end = Math.min(start + NEW_CAPTION_MS, until);
  if (end - start < MIN_DURATION_MS) {
    const latestEnd = next ? next.end - MIN_DURATION_MS : track.duration;
    const earliestStart = previous ? previous.start + MIN_DURATION_MS : 0;
    const centred = Math.round((from + until - MIN_DURATION_MS) / 2);
    start = clamp(centred, earliestStart, latestEnd - MIN_DURATION_MS);
    end = start + MIN_DURATION_MS;
  }
  const inUse = new Set(recognisedWords(track));
  const recognised = recognisedWords(original).filter((word) => {
    return !inUse.has(word) && start <= middleOf(word) && middleOf(word) < end;
  });
  const caption = newCaption({ start, end, speaker: (previous ?? next)?.speaker ?? null, recognised });
  return place(track, caption, { start: from, end: until });
}

export function remove(track, id) {
  return replaceCaptions(track, [findCaption(track, id)], []);
}

/** The end moves too, if the caption would be too short. */
export function setStart(track, id, start) {
  const caption = findCaption(track, id);
  const end = Math.max(caption.end, start + MIN_DURATION_MS);
  return place(track, { ...caption, start, end, retimed: true }, caption);
}

/** The caption keeps its minimum duration. */
export function setEnd(track, id, end) {
  const caption = findCaption(track, id);
  return place(track, { ...caption, end: Math.max(end, caption.start + MIN_DURATION_MS), retimed: true }, caption);
}

/** Puts in a caption that has moved from `oldSpan`, and shortens the neighbours that it now reaches into. */
function place(track, caption, oldSpan) {
  if (caption.start < 0 || caption.end > track.duration) throw new Refusal("outsideRecording");
  const shortened = [];
  for (const other of track.captions) {
    if (other.id === caption.id) continue;
    if (other.end <= oldSpan.start && other.end > caption.start) shortened.push({ ...other, end: caption.start });
    if (other.start >= oldSpan.end && other.start < caption.end) shortened.push({ ...other, start: caption.end });
  }
  if (shortened.some((other) => other.end - other.start < MIN_DURATION_MS)) throw new Refusal("noRoom");
  return update(track, caption, ...shortened);
}

/** Back to the recogniser's words. The times and speaker go back too, unless the caption was split or joined. */
export function restore(track, id, original) {
  const caption = findCaption(track, id);
  if (caption.recognised.length === 0) throw new Refusal("nothingRecognised");
  const restored = { ...caption, text: cleanText(joinWords(caption.recognised)), confirmed: false };
  const first = findCaption(original, id);
  if (first?.text !== restored.text) return update(track, restored);
  const { from, until } = freeSpan(track, caption);
  const timesAreFree = from <= first.start && first.end <= until;
  return update(track, timesAreFree ? first : { ...restored, speaker: first.speaker });
}

/** Replaces all the captions by those of a subtitle file, each {start, end, speaker, text}. */
export function fromCues(track, cues, original) {
  if (cues.some((cue) => cue.start >= track.duration)) throw new Refusal("anotherRecording");
  const signature = (caption) => JSON.stringify([caption.start, caption.end, caption.speaker, caption.text]);
  const unchanged = new Map([...original.captions, ...track.captions].map((caption) => [signature(caption), caption]));
  const words = recognisedWords(original);
  const usedIds = new Set();
  const captions = cues.map((cue) => {
    const known = unchanged.get(signature(cue));
    if (known && !usedIds.has(known.id)) {
      usedIds.add(known.id);
      return known;
    }
    const recognised = words.filter((word) => cue.start <= middleOf(word) && middleOf(word) < cue.end);
    return newCaption({ ...cue, end: clamp(cue.end, cue.start, track.duration), recognised });
  });
  return withMinimumDurations({ ...track, captions });
}
