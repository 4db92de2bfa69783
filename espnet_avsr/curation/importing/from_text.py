"""Clips whose words come from an untimed text, kept only where the recogniser bears the text out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np

from espnet_avsr.align.text_matching import AT_BREAK, INSIDE_PHRASE, SAME, Match, Token, match_text
from espnet_avsr.curation.importing.clips import Omission, PlannedClip
from espnet_avsr.curation.importing.phrases import Phrase, SpeakingRate, is_too_fast
from espnet_avsr.curation.importing.untimed_text import TextWord, language_of, spoken_units
from espnet_avsr.search.interface import Word

NOT_SAID = "this text was not found in the speech"
NOT_WRITTEN = "this speech was not found in the text"
DIFFERS = "the speech and the text differ"
UNRECOGNISED = "there is speech here in which no words were recognised"
TWO_SPEAKERS = "the speaker changes with no pause"
NO_PAUSE = "there is no pause to cut at"

# The limits grow with the recogniser's letter error rate on the rest of the recording: a good one can tell a single
# wrong word, and a poor one cannot. A burst is a run of wrong letters, less the right ones among them.
_ERROR_RATES = (0.0, 0.03, 0.1)
_MAX_BURST_LETTERS = (2.4, 4.8, 20.0)  # at those error rates
_MAX_EXTRA_ERROR_RATE = 0.3
_MAX_ERROR_RATE = 0.45
# Until many letters have been compared, the error rate is guessed from the recogniser's confidence.
_ERROR_RATE_PER_DOUBT = 0.2
_WEIGHT_OF_GUESS_LETTERS = 50

_SURE_WORD = 0.9  # confidence

_MISSABLE_LETTERS = 15  # a recogniser may miss this much speech without a trace
_MISSABLE_WORDS = 3
_MISSABLE_WORD_LETTERS = 3
_MIN_ISOLATED_LETTERS = 20  # fewer that agree, with nothing matched on either side, may agree by chance
_MAX_SECONDS = 30.0


@dataclass
class _Stretch:
    """One phrase, or several where it is not clear how the text divides between them."""

    phrases: list[Phrase]
    matches: list[Match] = field(default_factory=list)
    follows_skip: bool = False
    may_lack_words: bool = False

    @property
    def edits(self) -> str:
        return "".join(match.edits for match in self.matches)

    @property
    def errors(self) -> int:
        return sum(match.errors for match in self.matches)

    @property
    def misspellings(self) -> int:
        """Errors in words that are mostly right. These are the recogniser's; a whole wrong word may be the text's."""
        return sum(match.errors for match in self.matches if match.is_similar)

    @property
    def written(self) -> list[int]:
        return [number for match in self.matches if not match.skipped for number in match.written]


def clips_from_text(
    text: Sequence[TextWord], words: Sequence[Word], phrases: Sequence[Phrase], lang: str | None
) -> tuple[list[PlannedClip], list[Omission]]:
    """A clip for each sure phrase. Every other word of the text, and all other speech, is in an omission."""
    return _Comparison(text, words, phrases, lang or language_of(" ".join(word.typed for word in text))).results()


class _Comparison:
    def __init__(self, text: Sequence[TextWord], words: Sequence[Word], phrases: Sequence[Phrase], lang: str) -> None:
        self._text = text
        self._words = words
        self._tokens: list[Token] = []
        self._confidences: list[float] = []
        self._phrases = [self._add_tokens(phrase, lang) for phrase in phrases]
        self._typed = dict(zip(self._phrases, phrases, strict=True))
        self._rate = SpeakingRate(self._phrases, [token.letters for token in self._tokens])
        self._matches = match_text([word.token for word in text], self._tokens)
        self._stretches = self._divide()
        self._letters = sum(len(stretch.edits) for stretch in self._stretches)
        self._misspellings = sum(stretch.misspellings for stretch in self._stretches)
        self._guessed_error_rate = _ERROR_RATE_PER_DOUBT * (1 - fmean(self._confidences or [1.0]))

    def results(self) -> tuple[list[PlannedClip], list[Omission]]:
        clips = []
        omissions = [self._unsaid(match.written) for match in self._matches if match.skipped and match.written]
        speakers = self._confirmed_speakers()
        last_turn = None
        for number, stretch in enumerate(self._stretches):
            first, last = stretch.phrases[0], stretch.phrases[-1]
            written = [self._text[index] for index in stretch.written]
            typed = " ".join(word.typed for word in written)
            if reason := self._problem(number):
                line = written[0].line if written else None
                omissions.append(Omission(reason, first.start, last.end, line, typed or self._recognised(stretch)))
                last_turn = None
                continue
            joins = written[0].turn == last_turn and not stretch.follows_skip
            speaker = written[0].speaker if written[0].speaker in speakers else None
            pause = first.pause_before if joins else None
            ends = self._is_break(stretch.written[-1] + 1) and written[-1].typed[-1] not in ":)"
            clips.append(PlannedClip(first.start, last.end, typed, speaker, False, pause, ends))
            last_turn = written[-1].turn
        return clips, omissions

    def _add_tokens(self, phrase: Phrase, lang: str) -> Phrase:
        """Normalises a phrase's words. The phrase that is returned counts tokens, and not words."""
        words = self._words[phrase.words.start : phrase.words.stop]
        first = len(self._tokens)
        for span, letters in spoken_units([word.text for word in words], lang):
            if letters:
                self._tokens.append(Token(letters, AT_BREAK if len(self._tokens) == first else INSIDE_PHRASE))
                self._confidences.append(min(words[number].confidence for number in span))
        return replace(phrase, words=range(first, len(self._tokens)))

    def _divide(self) -> list[_Stretch]:
        """Gives each phrase its matches. Where a pause has no clear place in the text, two phrases become one."""
        stretches: list[_Stretch] = []
        matches = self._matches
        position = 0  # of the first match that no phrase has yet
        for phrase in self._phrases:
            border = phrase.words.start
            if position and matches[position - 1].recognised.stop > border:  # a match spans the pause
                if matches[position - 1].skipped:
                    stretches.append(_Stretch([phrase], [matches[position - 1]]))
                else:
                    stretches[-1].phrases.append(phrase)
            elif not phrase.words:
                stretches.append(_Stretch([phrase]))
            else:
                position = self._cross_pause(stretches, phrase, position)
            while position < len(matches) and matches[position].recognised.start < phrase.words.stop:
                stretches[-1].matches.append(matches[position])
                position += 1
        if stretches and position < len(matches):
            self._cross_pause(stretches, None, position)
        self._mark_edges_of_skips(stretches)
        return stretches

    def _cross_pause(self, stretches: list[_Stretch], phrase: Phrase | None, position: int) -> int:
        """Starts the stretch of `phrase`, and shares out the written words that fall into the pause before it."""
        end = position
        while end < len(self._matches) and not self._matches[end].recognised:
            end += 1
        between = self._matches[position:end]
        before = next((stretch for stretch in reversed(stretches) if stretch.matches), None)
        if skips := [number for number, match in enumerate(between) if match.skipped]:
            left, right = between[: skips[0]], between[skips[-1] + 1 :]
        elif phrase is None or before is None:
            left, right = (between, []) if before else ([], between)
        else:
            breaks = [n for n in range(len(between) + 1) if self._is_break(self._matches[position + n].written.start)]
            is_clear = len(breaks) == 1 if between else self._is_clear_cut(position)
            if not is_clear and before is stretches[-1]:
                before.phrases.append(phrase)
                before.matches += between
                return end
            cut = breaks[0] if breaks else 0
            left, right = between[:cut], between[cut:]
        # If speech with no words lies between the two phrases, the words that fall into the pause may be there.
        after_unrecognised = bool(stretches) and before is not stretches[-1]
        if before:
            before.matches += left
            before.may_lack_words |= after_unrecognised and bool(left or (right and not skips))
        if phrase:
            stretches.append(_Stretch([phrase], right, bool(skips), after_unrecognised and bool(right)))
        return end

    def _is_clear_cut(self, position: int) -> bool:
        """A pause just one word from the end of a sentence is more likely at its end, unless that word is certain."""
        earlier, later = self._matches[position - 1 : position + 1]
        if earlier.skipped or later.skipped or self._is_break(later.written.start):
            return True
        for match, far_end in ((earlier, earlier.written.start), (later, later.written.stop)):
            if self._is_break(far_end) and (match.errors or len(match.edits) <= _MISSABLE_WORD_LETTERS + 1):
                return False
        return True

    def _mark_edges_of_skips(self, stretches: list[_Stretch]) -> None:
        """Skipped text may hold the last or first words of its neighbour, if the recogniser missed them."""
        unclear_ends = set()
        unclear_starts = set()
        for match in self._matches:
            if match.skipped and (skipped := match.written):
                short = self._count_letters(skipped) < _MISSABLE_LETTERS and not match.recognised
                inner = range(skipped.start + 1, skipped.stop + 1)[:_MISSABLE_WORDS]
                if not self._is_break(skipped.start) and (short or any(map(self._is_break, inner))):
                    unclear_ends.add(skipped.start - 1)
                inner = skipped[-_MISSABLE_WORDS:]
                if not self._is_break(skipped.stop) and (short or any(map(self._is_break, inner))):
                    unclear_starts.add(skipped.stop)
        for stretch in stretches:
            if written := stretch.written:
                stretch.may_lack_words |= written[0] in unclear_starts or written[-1] in unclear_ends

    def _problem(self, number: int) -> str | None:
        stretch = self._stretches[number]
        if not stretch.matches:
            return UNRECOGNISED
        if not stretch.written:
            return NOT_WRITTEN
        if stretch.may_lack_words or any(self._is_doubtful_skip(match) for match in stretch.matches):
            return DIFFERS
        error_rate = self._error_rate_elsewhere(stretch)
        if stretch.errors / len(stretch.edits) > min(error_rate + _MAX_EXTRA_ERROR_RATE, _MAX_ERROR_RATE):
            return DIFFERS
        if self._worst_burst(stretch) > np.interp(error_rate, _ERROR_RATES, _MAX_BURST_LETTERS):
            return DIFFERS
        if stretch.errors and stretch.edits.count(SAME) < _MIN_ISOLATED_LETTERS and self._is_isolated(number):
            return DIFFERS
        speech_seconds = sum(phrase.speech_seconds for phrase in stretch.phrases)
        if self._rate.is_too_slow(speech_seconds, self._count_letters(stretch.written)):
            return UNRECOGNISED
        if len({self._text[index].speaker for index in stretch.written}) > 1:
            return TWO_SPEAKERS
        seconds = stretch.phrases[-1].end - stretch.phrases[0].start
        if is_too_fast(seconds, self._count_letters(stretch.written)):
            return DIFFERS
        if seconds > _MAX_SECONDS:
            return NO_PAUSE
        return None

    def _is_doubtful_skip(self, match: Match) -> bool:
        """Inside a phrase, only a remark in brackets or a long whole sentence can surely be said to be unspoken."""
        if not match.skipped:
            return False
        if match.recognised or not (self._is_break(match.written.start) and self._is_break(match.written.stop)):
            return True
        is_remark = self._text[match.written.start].typed.startswith("(")
        return not is_remark and self._count_letters(match.written) < _MISSABLE_LETTERS

    def _error_rate_elsewhere(self, stretch: _Stretch) -> float:
        errors = self._misspellings - stretch.misspellings + self._guessed_error_rate * _WEIGHT_OF_GUESS_LETTERS
        return errors / (self._letters - len(stretch.edits) + _WEIGHT_OF_GUESS_LETTERS)

    def _worst_burst(self, stretch: _Stretch) -> float:
        """A wrong letter counts in full where the recogniser is sure of its word, and half where it is not."""
        burst = 0.0
        worst = 0.0
        for match in stretch.matches:
            confidence = min((self._confidences[number] for number in match.recognised), default=1.0)
            if confidence > _SURE_WORD and not match.is_similar:  # another word, whatever letters the two share
                burst += len(match.edits)
                worst = max(worst, burst)
                continue
            for edit in match.edits:
                burst = max(burst - 0.5, 0.0) if edit == SAME else burst + (1 + confidence) / 2
                worst = max(worst, burst)
        return worst

    def _is_isolated(self, number: int) -> bool:
        """Whether the text on neither side of this stretch was matched to the speech on that side."""
        written = self._stretches[number].written
        neighbours = self._stretches[max(number - 2, 0) : number + 3]
        matched = {index for stretch in neighbours for index in stretch.written}
        return len(self._stretches) > 1 and not matched & {written[0] - 1, written[-1] + 1}

    def _confirmed_speakers(self) -> set[str | None]:
        """Labels whose own line was spoken. "Place: Almaty", above an interview, names no speaker."""
        first_lines: dict[int, int] = {}
        for word in self._text:
            first_lines.setdefault(word.turn, word.line)
        spoken = (self._text[index] for stretch in self._stretches for index in stretch.written)
        return {word.speaker for word in spoken if word.line == first_lines[word.turn]}

    def _is_break(self, index: int) -> bool:
        """Whether a sentence, a line or a remark starts at this word of the text."""
        return index in (0, len(self._text)) or self._text[index].token.skip_cost == AT_BREAK

    def _count_letters(self, indices: Sequence[int]) -> int:
        return sum(len(self._text[index].token.letters) for index in indices)

    def _recognised(self, stretch: _Stretch) -> str:
        return " ".join(self._words[number].text for phrase in stretch.phrases for number in self._typed[phrase].words)

    def _unsaid(self, indices: range) -> Omission:
        typed = " ".join(self._text[index].typed for index in indices)
        return Omission(NOT_SAID, line=self._text[indices.start].line, text=typed)
