// Writing and reading SRT and WebVTT, in the form that `espnet-avsr transcribe` writes.

import { MAX_READING_SPEED, MIN_DURATION_MS, Refusal } from "editor/captions.js";
import { clamp, cleanText, joinWords, wordsOf } from "editor/words.js";

const MAX_LINE_LENGTH = 42; // characters
const MAX_LINES = 2;
const UNKNOWN_SPEAKER = "?"; // a reader would otherwise take the speaker of the cue before
const WORD_JOINER = "\u2060"; // invisible; it keeps a reader from taking text for markup
const ENTITIES = { lt: "<", gt: ">", amp: "&", quot: '"', apos: "'", nbsp: " ", lrm: "", rlm: "" };
const ESCAPES = { "<": "&lt;", ">": "&gt;", "&": "&amp;", "{": `{${WORD_JOINER}` };
const TIMING_LINE = /^\s*([\d:.,]+)\s*-->\s*([\d:.,]+)/;
const SRT_SPEAKER = /^\[([^\]]+)\]:\s*/;
const VTT_SPEAKER = /<v(?:\.[^\s>]*)?\s+([^>]+)>/;

/** As hh:mm:ss.mmm. */
export function formatTime(milliseconds, decimalMark = ".") {
  const padded = (value, digits) => String(Math.floor(value)).padStart(digits, "0");
  const seconds = milliseconds / 1000;
  const clock = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map((field) => padded(field, 2)).join(":");
  return clock + decimalMark + padded(milliseconds % 1000, 3);
}

/** Takes seconds, m:ss or h:mm:ss, with a point or a comma before the fraction. */
export function parseTime(text) {
  if (!/^(\d+:){0,2}\d+([.,]\d*)?$/.test(text.trim())) throw new Refusal("notATime");
  const fields = text.trim().replace(",", ".").split(":");
  return Math.round(1000 * fields.reduce((seconds, field) => 60 * seconds + Number(field), 0));
}

function wrap(words, width) {
  const lines = [];
  for (const word of words) {
    const line = lines.at(-1);
    if (line && joinWords([...line, word]).length <= width) line.push(word);
    else lines.push([word]);
  }
  return lines;
}

/** As few lines as possible, of about equal length. */
function balancedLines(words) {
  const fewest = wrap(words, MAX_LINE_LENGTH).length;
  let width = Math.min(MAX_LINE_LENGTH, Math.floor(joinWords(words).length / fewest) - 1);
  while (wrap(words, width).length > fewest) width++;
  return wrap(words, width);
}

/**
 * The cues that a caption is saved as, each {start, end, speaker, lines}: none if it is empty, and several if it has
 * too many lines. Where there is no time for that many cues, they hold more lines instead.
 */
export function cuesOf(caption) {
  if (caption.text === "") return [];
  const lines = balancedLines(wordsOf(caption));
  const mostThatFit = Math.floor((caption.end - caption.start) / MIN_DURATION_MS);
  const count = Math.min(Math.ceil(lines.length / MAX_LINES), mostThatFit);
  const parts = Array.from({ length: count }, (_, number) => {
    const [from, to] = [number, number + 1].map((edge) => Math.ceil((edge * lines.length) / count));
    return lines.slice(from, to).flat();
  });
  const times = boundaryTimes(caption, parts);
  return parts.map((words, number) => {
    const ownLines = balancedLines(words).map(joinWords);
    return { start: times[number], end: times[number + 1], speaker: caption.speaker, lines: ownLines };
  });
}

/** Each part starts with its first word, unless that would leave some part too little time to be read. */
function boundaryTimes(caption, parts) {
  const lengths = parts.map((words) => joinWords(words).length);
  const total = lengths.reduce((sum, length) => sum + length);
  const spareTime = caption.end - caption.start - parts.length * MIN_DURATION_MS;
  const shortest = lengths.map((length) => {
    const timeToRead = Math.max(MIN_DURATION_MS, Math.ceil((1000 * length) / MAX_READING_SPEED));
    return Math.min(timeToRead, MIN_DURATION_MS + Math.floor((spareTime * length) / total));
  });
  const times = [caption.start];
  for (let number = 1; number < parts.length; number++) {
    const latest = caption.end - shortest.slice(number).reduce((sum, time) => sum + time);
    times.push(clamp(parts[number][0].start, times.at(-1) + shortest[number - 1], latest));
  }
  return [...times, caption.end];
}

/** `format` is "srt" or "vtt". */
export function writeSubtitles(track, format) {
  const cues = track.captions.flatMap(cuesOf).sort((one, other) => one.start - other.start);
  let previousSpeaker = null;
  const blocks = cues.map((cue, number) => {
    const speaker = cue.speaker ?? (previousSpeaker === null ? null : UNKNOWN_SPEAKER);
    const block = format === "srt" ? srtBlock(cue, number + 1, speaker, previousSpeaker) : vttBlock(cue, speaker);
    previousSpeaker = speaker;
    return block;
  });
  return (format === "srt" ? "" : "WEBVTT\n\n") + blocks.join("");
}

function srtBlock(cue, number, speaker, previousSpeaker) {
  // Players show a lone & as it is, and take {\…} for a style.
  const escaped = (text) => text.replace(/[<>{]|&(?=#?\w+;)/g, (sign) => ESCAPES[sign]);
  const label = speaker === previousSpeaker ? "" : `[${escaped(speaker)}]: `;
  const times = `${formatTime(cue.start, ",")} --> ${formatTime(cue.end, ",")}`;
  return `${number}\n${times}\n${label}${escaped(cueText(cue))}\n\n`;
}

function vttBlock(cue, speaker) {
  const escaped = (text) => text.replace(/[<>&]/g, (sign) => ESCAPES[sign]);
  const label = speaker === null ? "" : `<v ${escaped(speaker)}>`;
  return `${formatTime(cue.start)} --> ${formatTime(cue.end)}\n${label}${escaped(cueText(cue))}\n\n`;
}

/** Text in square brackets before a colon must not be read back as a speaker. */
function cueText(cue) {
  return cue.lines.join("\n").replaceAll("]:", `]${WORD_JOINER}:`);
}

/** The cues of an SRT or WebVTT file, each {start, end, speaker, text}. */
export function readSubtitles(fileText) {
  const cues = [];
  let speaker = null;
  for (const block of fileText
    .replace(/\r\n?/g, "\n")
    .trim()
    .split(/\n\s*\n/)) {
    if (/^(WEBVTT|NOTE|STYLE|REGION)\b/.test(block) && !block.includes("-->")) continue;
    const lines = block.split("\n");
    const timingLines = lines.filter((line) => TIMING_LINE.test(line));
    if (timingLines.length !== 1) throw new Refusal("notSubtitles");
    const [, start, end] = timingLines[0].match(TIMING_LINE);
    const body = lines.slice(lines.indexOf(timingLines[0]) + 1).join(" ");
    const label = body.match(VTT_SPEAKER) ?? body.match(SRT_SPEAKER);
    if (label) speaker = plainText(label[1]) === UNKNOWN_SPEAKER ? null : plainText(label[1]);
    const text = plainText(label ? body.replace(label[0], "") : body);
    cues.push({ start: parseTime(start), end: parseTime(end), speaker, text });
  }
  if (cues.length === 0) throw new Refusal("notSubtitles");
  return cues;
}

function plainText(markup) {
  const text = markup.replace(/<\/?[a-z][^<>]*>|<[\d:.]+>/gi, "");
  const unescaped = text.replace(/&(\w+);/g, (entity, name) =>
    Object.hasOwn(ENTITIES, name) ? ENTITIES[name] : entity,
  );
  return cleanText(unescaped.replaceAll(WORD_JOINER, ""));
}
