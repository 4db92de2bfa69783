"""Telling the spoken words of a subtitle or transcript from speakers' labels, sound descriptions and song lyrics."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

# Labels that name a role and not a person, in English, Kazakh and Russian.
_ROLE = re.compile(
    r"(?:speaker|spk|person|voice|voice.over|host|guest|interviewer|interviewee|respondent|participant|narrator"
    r"|presenter|reporter|moderator|announcer|anchor|teacher|student|lecturer|audience|unknown|man|woman|male|female"
    r"|boy|girl|child|question|answer"
    r"|спикер|сөйлеуші|жүргізуші|қонақ|тілші|сұхбат \w+|мұғалім|оқушы|ер адам|еркек|әйел|бала|дауыс|сұрақ|жауап"
    r"|говорящий|диктор|ведущий|ведущая|гость|гостья|корреспондент|журналист|интервьюер|респондент|участник|модератор"
    r"|учитель|ученик|студент|лектор|автор|рассказчик|мужчина|женщина|ребенок|голос|голос за кадром|вопрос|ответ)",
    re.IGNORECASE,
)
# Words that are spoken, and often have a colon after them.
_NOT_A_NAME = re.compile(
    r"note|remember|look|listen|example|warning|attention|first|second|third|finally|so|well|yes|no|problem|result"
    r"|мысалы|мәселен|яғни|демек|ескерту|біріншіден|екіншіден|үшіншіден|қысқасы|сонымен|мінеки|міне|қараңыз|тақырыбы?"
    r"|қорытынды|себебі|олар|ол|мен|иә|жоқ|например|внимание|итак|короче|запомните?|смотрите?|слушай(?:те)?|итог|вывод"
    r"|во-первых|во-вторых|в-третьих|главное|важно|тема|да|нет"
    r"|.*\b(?:chapter|part|section|lesson|step|rule|тарау|бөлім|сабақ|қадам|глава|часть|раздел|урок|шаг|правило)\b.*",
    re.IGNORECASE,
)
_SOUND = re.compile(
    r"\b(?:laugh|chuckl|giggl|applau|clap|cheer|music|sigh|cough|gasp|sob(?:s|bing)|cries|crying|whisper|shout|scream"
    r"|noise|silence|pause|inaudible|unintelligible|indistinct|crosstalk|singing|sings|clears throat"
    r"|күлкі|күл(?:еді|ді|іп)|шапала|қошемет|музыка|әуен|шу\b|жөтел|күрсін|жылай|жылап|сыбыр|айқай|үнсіз|кідіріс"
    r"|түсініксіз|естілмей|смех|сме[её]тся|смеются|аплодис|шум|кашл|кашель|вздох|вздых|плач|ш[её]пот|крик|кричит"
    r"|пауза|тишина|неразборчив|нрзб|по[её]т\b)",
    re.IGNORECASE,
)
_MAX_NAME_WORDS = 3
_MAX_INITIALS = 2
_MAX_SOUND_WORDS = 4
_LOOKAHEAD_CHARACTERS = 120  # enough for a label; a line may be a whole book

_BRACKETED_LABEL = re.compile(r"\[(?P<name>[^\n]{1,80}?)\]:(?:\s+|$)")
_BRACKETED_NAME = re.compile(r"\[(?P<name>[^\[\]]{1,40})\]\s*(?=\w)")
# "Aigul:", "SPEAKER_01:", "JOHN (off screen):". A colon between digits belongs to a time or a score.
_COLON_LABEL = re.compile(r"(?P<name>\w[\w .'’#№-]{0,40}?) ?(?:[(\[][^()\[\]]*[)\]])? ?:(?!//|(?<=\d:)\d)\s*")
_LEADING_SOUND = re.compile(r"(?:[(\[][^()\[\]]*[)\]]\s*)*")
_NEW_SPEAKER = re.compile(r"(?:>>+|(?:&gt;){2,})\s*|[-‐–—]+(?:\s+|(?=[^\W\d]|[\"«“'(\[♪.…]))")
_INNER_TURN = re.compile(r"(?<=[.!?…])\s+|\s+(?=>>|&gt;&gt;)")
_SENTENCE_END = re.compile(r"[.!?…♪)\]][\"»”']*$")

_LYRICS = re.compile(r"[♪♫♬♩🎵🎶]+[^♪♫♬♩🎵🎶]*(?:[♪♫♬♩🎵🎶]+|$)|^# .*$")
_DESCRIPTION = re.compile(r"\[[^\[\]]*\]|<[^\s\d<>][^<>]*>")
_ASIDE = re.compile(r"\((?P<round>[^()]*)\)|(?<![\w*])\*(?P<starred>[^*]+)\*(?![\w*])")


@dataclass(frozen=True)
class Passage:
    """Text up to the next change of speaker. `speaker` is its label, if it has one."""

    text: str
    speaker: str | None = None
    starts_turn: bool = False


class LabelReader:
    """Finds speakers' labels. Whether "Word:" is a label depends on the rest of the file, so it takes every line."""

    def __init__(self, lines: Sequence[str]) -> None:
        candidates = (_COLON_LABEL.match(line, _after_turn_mark(line)) for line in lines)
        self._counts = Counter(match["name"].casefold() for match in candidates if match)
        self._lower_case_words = {word for line in lines for word in re.findall(r"\w+", line) if word.islower()}

    def passages(self, lines: Sequence[str]) -> list[Passage]:
        """The lines of one cue or paragraph, joined, and divided where the speaker changes."""
        passages: list[Passage] = []
        for line in lines:
            for part in self._turns_of(line):
                inside_sentence = bool(passages and passages[-1].text and not _SENTENCE_END.search(passages[-1].text))
                passage = self._passage(part, inside_sentence)
                if inside_sentence and _is_punctuation_dash(part, passages[-1]):
                    passage = Passage(part)
                if passage.starts_turn or not passages:
                    passages.append(passage)
                else:
                    last = passages.pop()
                    passages.append(Passage(f"{last.text}\n{passage.text}".strip(), last.speaker, last.starts_turn))
        return passages

    def _turns_of(self, line: str) -> Iterator[str]:
        """One line can hold a question and its answer."""
        start = 0
        for gap in _INNER_TURN.finditer(line):
            opening = line[start : start + _LOOKAHEAD_CHARACTERS]
            before = self._passage(opening, inside_sentence=False)
            if gap.start() - start < len(opening) - len(before.text):
                continue  # inside the label, at the full stop of "Dr. Smith:"
            rest = line[gap.end() : gap.end() + _LOOKAHEAD_CHARACTERS]
            after = self._passage(rest, inside_sentence=True)
            is_reply = before.starts_turn and not before.speaker and after.starts_turn and after.text[:1].isupper()
            if after.speaker or is_reply or rest.startswith((">>", "&gt;&gt;")):
                yield line[start : gap.start()]
                start = gap.end()
        yield line[start:]

    def _passage(self, line: str, inside_sentence: bool) -> Passage:
        start = _after_turn_mark(line)
        if label := _BRACKETED_LABEL.match(line, start):
            return Passage(line[label.end() :], label["name"].strip(), starts_turn=True)
        label = _BRACKETED_NAME.match(line, start)
        if label and not _SOUND.search(label["name"]) and (_names_a_role(label["name"]) or label["name"].istitle()):
            return Passage(line[label.end() :], label["name"].strip(), starts_turn=True)
        sound = _LEADING_SOUND.match(line, start)
        label = _COLON_LABEL.match(line, sound.end() if sound else start)
        if label and self._is_name(label["name"], inside_sentence and not start):
            return Passage(line[label.end() :], label["name"].strip(), starts_turn=True)
        return Passage(line[start:], None, starts_turn=start > 0)

    def _is_name(self, name: str, inside_sentence: bool) -> bool:
        words = name.split()
        recurs = self._counts[name.casefold()] > 1
        if len(words) > _MAX_NAME_WORDS or not re.search(r"[^\W\d]", name) or _NOT_A_NAME.fullmatch(name):
            return False
        if _names_a_role(name):
            return recurs or not name.islower() or bool(re.search(r"\d", name))
        if name.isupper():
            # In captions that are all capitals, "HE SAID:" is spoken.
            return bool(self._lower_case_words) or len(words) == 1 or recurs
        if not all(word[0].isupper() or not word[0].isalpha() for word in words):
            return False
        return recurs or not (inside_sentence or words[0].lower() in self._lower_case_words)


def is_anonymous(label: str) -> bool:
    """Whether a label, such as "Speaker 1", "HOST", "S2" or "Q", may mean another person in another recording."""
    return _names_a_role(label) or len(re.sub(r"[\W\d_]", "", label)) <= _MAX_INITIALS


def without_sounds(text: str) -> str:
    """One line of text without lyrics, sound descriptions and stage directions."""
    text = _DESCRIPTION.sub(" ", _without_lyrics(text))
    return " ".join(_ASIDE.sub(_spoken_aside, text).split())


def _is_punctuation_dash(line: str, before: Passage) -> bool:
    """Whether a dash starts the line only because a sentence was wrapped there, as is common in Kazakh and Russian."""
    dash = re.match(r"[-‐–—]+ *(\w)", line)
    in_dialogue = before.starts_turn and not before.speaker and not before.text.endswith(",")
    return bool(dash and dash[1].islower()) and not in_dialogue


def _names_a_role(label: str) -> bool:
    """A number or a letter may go with the role: "Guest 2", "2-қонақ", "Speaker B"."""
    without_letter = re.sub(r"[ _]\w$", "", label)
    return bool(_ROLE.fullmatch(re.sub(r"[\W\d_]+", " ", without_letter).strip()))


def _without_lyrics(text: str) -> str:
    """Lyrics run from one note sign to the next. If no second sign closes them, they end with their line."""
    if len(re.findall(r"[♪♫♬♩🎵🎶]+", text)) == 2 and not re.search(r"\n[♪♫♬♩🎵🎶]+ *\w", text):
        text = text.replace("\n", " ")
    return "\n".join(_LYRICS.sub(" ", line) for line in text.split("\n"))


def _spoken_aside(match: re.Match[str]) -> str:
    """Words in round brackets are spoken if they stand inside a sentence and describe no sound."""
    inside = match["round"] or match["starred"] or ""
    before = match.string[max(0, match.start() - _LOOKAHEAD_CHARACTERS) : match.start()].rstrip(" ")
    after = match.string[match.end() : match.end() + _LOOKAHEAD_CHARACTERS].lstrip(" ")
    follows_words = bool(re.search(r"[\w,;:%»”\"]\s*$", before))
    sentence_goes_on = bool(re.match(r"\s*[\w,;:.!?…–—-]", after)) and not (before.endswith("\n") and after[0] == "\n")
    is_sound = len(inside.split()) <= _MAX_SOUND_WORDS and bool(_SOUND.search(inside))
    shouted = inside.isupper() and (len(inside.split()) > 1 or len(inside) > 5)  # shorter ones are abbreviations
    is_number = bool(re.fullmatch(r"[\d\s.,%–-]+", inside))
    if follows_words and (sentence_goes_on or is_number) and not is_sound and not shouted:
        return match[0]
    return " "


def _after_turn_mark(line: str) -> int:
    """Where the text starts, after a dash or ">>" that marks a new speaker."""
    mark = _NEW_SPEAKER.match(line)
    return mark.end() if mark else 0
