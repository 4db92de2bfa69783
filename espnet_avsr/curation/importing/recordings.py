"""Finding the recordings to import, and the transcript of each."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from espnet_avsr.corpus.entry import as_id
from espnet_avsr.corpus.walk import corpus_files
from espnet_avsr.curation.subtitles import SUBTITLE_SUFFIXES, read_cues
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.source import SOUND_SUFFIXES, VIDEO_SUFFIXES

_TEXT_SUFFIXES = (".txt", ".md")
_DOCUMENT_SUFFIXES = (".docx", ".doc", ".odt", ".rtf", ".pdf")
_NAME_WITH_TAG = re.compile(r".+\.(?P<tag>[a-z][a-z\d]{1,3})(?:[-_][a-z]+)?", re.IGNORECASE)
_LANGUAGE_CODES = {"kaz": "kk", "kz": "kk", "rus": "ru", "eng": "en"}
_MAX_NAME_BYTES = 180  # file systems allow 255, and a clip's temporary name is longer than its recording's


@dataclass(frozen=True)
class Recording:
    """Its clips are called `<name>_<start in ms>`."""

    path: Path
    name: str
    transcript: Path | None


@dataclass(frozen=True)
class Listing:
    recordings: list[Recording]
    errors: list[UserError]
    notes: list[str]


def list_recordings(source: Path, transcript: Path | None, corpus: Path, lang: str | None) -> Listing:
    if source.is_dir():
        return _list_folder(source, transcript or source, corpus, lang)
    if transcript and transcript.is_dir():
        raise UserError(f"{shown(transcript)} is a folder: give the transcript of {shown(source)} itself")
    if transcript and transcript.suffix.lower() in (*VIDEO_SUFFIXES, *SOUND_SUFFIXES):
        raise UserError(f"{shown(transcript)} is no transcript: give a recording and then its text, or a folder")
    if transcript and transcript.suffix.lower() in _DOCUMENT_SUFFIXES:
        raise _not_plain_text(transcript)
    beside = [source.with_suffix(suffix) for suffix in (*SUBTITLE_SUFFIXES, *_TEXT_SUFFIXES)]
    unused = [] if transcript else [file for file in beside if file.is_file()]
    notes = [f"{shown(file)} is not used: name it after the recording to take the words from it" for file in unused]
    return Listing([Recording(source, _clip_stem(source.stem), transcript)], [], notes)


def _list_folder(folder: Path, transcripts: Path, corpus: Path, lang: str | None) -> Listing:
    """A transcript has its recording's name and subfolder, in `transcripts`."""
    if not transcripts.is_dir():
        raise UserError(f"{shown(folder)} is a folder: put each transcript beside its recording, or give their folder")
    if folder.resolve().is_relative_to(corpus.resolve()):
        raise UserError(f"{shown(folder)} would be part of the corpus {shown(corpus)}: give another --out")
    files = _files_by_name(folder, corpus)
    texts = files if transcripts == folder else _files_by_name(transcripts, corpus)
    media = {name: found for name, paths in files.items() if (found := _media(paths))}
    if not media:
        raise UserError(f"{shown(folder)} holds no video or sound file")
    listing = Listing([], [], [])
    candidates = defaultdict[str, list[Path]](list)
    for name, paths in texts.items():
        # talk.kk.vtt and talk.mp4.srt belong to talk.mp4.
        owner = name if name in media or not _NAME_WITH_TAG.fullmatch(name) else name.rpartition(".")[0]
        for path in paths:
            if path.suffix.lower() in (*SUBTITLE_SUFFIXES, *_TEXT_SUFFIXES, *_DOCUMENT_SUFFIXES):
                candidates[owner].append(path)
    for name, (path, *others) in media.items():
        listing.notes.extend(f"{shown(other)} is not used: {path.name} has the same name" for other in others)
        try:
            chosen = _choose_transcript(path, candidates.pop(name, []), lang)
        except UserError as error:
            listing.errors.append(error)
            continue
        stem = "-".join(path.relative_to(folder).with_suffix("").parts)
        listing.recordings.append(Recording(path, _clip_stem(stem), chosen))
    for paths in candidates.values():
        listing.notes.extend(f"{shown(path)} is not used: no video or sound file has its name" for path in paths)
    return listing


def _files_by_name(folder: Path, corpus: Path) -> dict[str, list[Path]]:
    """By subfolder and stem, whatever their letter case. The corpus may lie inside the folder, and is passed over."""
    files = defaultdict(list)
    for folders, stem, _, path in corpus_files(folder):
        if not Path(path).parent.resolve().is_relative_to(corpus.resolve()):
            files["/".join([*folders, stem]).casefold()].append(Path(path))
    return files


def _media(paths: list[Path]) -> list[Path]:
    """The videos, and then the sound files."""
    return [path for suffixes in (VIDEO_SUFFIXES, SOUND_SUFFIXES) for path in paths if path.suffix.lower() in suffixes]


def _choose_transcript(recording: Path, files: list[Path], lang: str | None) -> Path | None:
    """Subtitles come before a text. Subtitles in another language are a translation, and not what is said."""
    own = [file for file in files if _language(file, recording) in (None, lang or "kk")]
    if files and not own:
        if lang or len({_language(file, recording) for file in files}) > 1:
            raise UserError(
                f"{shown(files[0])} may be a translation: give --lang for the language that is spoken, or remove it"
            )
        own = files
    subtitles = [file for file in own if file.suffix.lower() in SUBTITLE_SUFFIXES]
    texts = [file for file in own if file.suffix.lower() in _TEXT_SUFFIXES]
    if own and not subtitles and not texts:
        raise _not_plain_text(own[0])
    rivals = subtitles or texts
    same_words = len(subtitles) > 1 and len({" ".join(cue.text for cue in read_cues(file)) for file in subtitles}) == 1
    if len(rivals) > 1 and not same_words:
        raise UserError(f"{' and '.join(map(shown, rivals))} are both transcripts of {recording.name}: keep one")
    return rivals[0] if rivals else None


def _language(transcript: Path, recording: Path) -> str | None:
    tagged = _NAME_WITH_TAG.fullmatch(transcript.stem.lower())
    is_own_name = transcript.stem.casefold() in (recording.stem.casefold(), recording.name.casefold())
    return _LANGUAGE_CODES.get(tagged["tag"], tagged["tag"]) if tagged and not is_own_name else None


def _clip_stem(name: str) -> str:
    """A leading dot would hide the clips."""
    return as_id(name).lstrip(".").encode()[:_MAX_NAME_BYTES].decode(errors="ignore")


def _not_plain_text(document: Path) -> UserError:
    return UserError(f"{shown(document)} is not plain text: save it as {document.stem}.txt, in UTF-8")
