// The words of a caption's text, with the times and confidence of the recognised words that they still match.
// All times in the editor are whole milliseconds.

export const LOW_CONFIDENCE = 0.8; // a word below this is marked as doubtful

export const WORD_PATTERN = /[^\s\p{Cc}]+/gu;

export function splitWords(text) {
  return text.match(WORD_PATTERN) ?? [];
}

export function cleanText(text) {
  return splitWords(text).join(" ");
}

export function joinWords(words) {
  return words.map((word) => word.text).join(" ");
}

export function clamp(value, lowest, highest) {
  return Math.max(lowest, Math.min(value, highest));
}

const wordsCache = new WeakMap(); // safe, because a caption is never changed in place

/**
 * The caption's words as {text, offset, start, end, source, doubtful}, in order of time and within the caption.
 * `offset` is the word's place in the text. `source` is the recognised word that it matches, or null if it was typed.
 */
export function wordsOf(caption) {
  if (!wordsCache.has(caption)) wordsCache.set(caption, timedWords(caption));
  return wordsCache.get(caption);
}

/** The last word that starts at or before `offset` in the caption's text. */
export function wordAt(caption, offset) {
  return wordsOf(caption).findLast((word) => word.offset <= offset);
}

function timedWords(caption) {
  const found = [...caption.text.matchAll(WORD_PATTERN)];
  const sources = matchWords(splitWords(caption.text), caption.recognised);
  const words = found.map(({ 0: text, index: offset }, number) => {
    const source = sources[number];
    const doubtful = source?.text === text && source.confidence < LOW_CONFIDENCE && !caption.confirmed;
    return { text, offset, source, doubtful };
  });
  let time = caption.start;
  let typedWords = [];
  for (const word of words) {
    if (!word.source) {
      typedWords.push(word);
      continue;
    }
    word.start = clamp(word.source.start, time, caption.end);
    word.end = clamp(word.source.end, word.start, caption.end);
    shareTime(typedWords, time, word.start);
    typedWords = [];
    time = word.end;
  }
  shareTime(typedWords, time, caption.end);
  return words;
}

/** Typed words divide the time between their recognised neighbours by their lengths. */
function shareTime(words, start, end) {
  const total = words.reduce((sum, word) => sum + word.text.length, 0);
  let done = 0;
  for (const word of words) {
    word.start = start + Math.round(((end - start) * done) / total);
    done += word.text.length;
    word.end = start + Math.round(((end - start) * done) / total);
  }
}

/** For each text, its recognised word or null, by the longest common subsequence. Case and punctuation do not count. */
export function matchWords(texts, recognised) {
  const typed = texts.map(bareWord);
  const original = recognised.map((word) => bareWord(word.text));
  // common[i][j] is the number of matches among the typed words from i on and the original words from j on.
  const common = Array.from({ length: typed.length + 1 }, () => new Uint32Array(original.length + 1));
  for (let i = typed.length - 1; i >= 0; i--) {
    for (let j = original.length - 1; j >= 0; j--) {
      const same = typed[i] === original[j];
      common[i][j] = same ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const sources = texts.map(() => null);
  let i = 0;
  let j = 0;
  while (i < typed.length && j < original.length) {
    if (typed[i] === original[j]) sources[i++] = recognised[j++];
    else if (common[i + 1][j] >= common[i][j + 1]) i++;
    else j++;
  }
  return sources;
}

function bareWord(text) {
  return text.toLowerCase().replace(/\p{P}/gu, "") || text;
}
