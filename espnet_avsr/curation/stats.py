"""A corpus in figures, as in the paper's section 2.1."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from espnet_avsr.corpus.speakers import AGE_BANDS, UNKNOWN, Speaker
from espnet_avsr.corpus.utterance import Utterance

_TOPICS_DRAWN = 25
_HISTOGRAM_BINS = 40


def set_figures(utterances: Sequence[Utterance], train: Sequence[Utterance]) -> dict[str, Any]:
    """`oov` is the percentage of running words that the training text lacks."""
    words = Counter(word for u in utterances for word in u.text.split())
    known = {word for u in train for word in u.text.split()}
    unknown = sum(count for word, count in words.items() if word not in known)
    return {
        "hours": sum(u.seconds or 0 for u in utterances) / 3600,
        "utterances": len(utterances),
        "speakers": len({u.speaker for u in utterances}),
        "words": words.total(),
        "vocabulary": len(words),
        "characters": len(set("".join(words))),
        "oov": 100 * unknown / words.total() if known and words else None,
    }


def age_by_gender(speakers: Sequence[Speaker]) -> dict[str, dict[str, int]]:
    """The paper's four bands and two genders, and any others that occur."""
    counts = Counter((speaker.age, speaker.gender) for speaker in speakers)
    ages = [age for age in (*AGE_BANDS, UNKNOWN) if age[0].isdigit() or any(s.age == age for s in speakers)]
    genders = dict.fromkeys(["male", "female", *sorted(speaker.gender for speaker in speakers)])
    return {age: {gender: counts[age, gender] for gender in genders} for age in ages}


def topic_hours(utterances: Sequence[Utterance], speakers: Mapping[str, Speaker]) -> dict[str, float]:
    """The hours of each topic, most first. Topics that differ only in case are one."""
    hours: dict[str, float] = defaultdict(float)
    spelling: dict[str, str] = {}
    for utterance in sorted(utterances, key=lambda u: u.id):
        topic = speakers[utterance.speaker].topic
        topic = spelling.setdefault(topic.casefold(), topic)
        hours[topic] += (utterance.seconds or 0) / 3600
    return dict(sorted(hours.items(), key=lambda item: -item[1]))


def plot_durations(path: Path, sets: Mapping[str, Sequence[Utterance]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((10, 3.6), layout="constrained")
    by_utterance, by_speaker = figure.subplots(1, 2)
    seconds = {name: [u.seconds or 0 for u in utterances] for name, utterances in sets.items()}
    _draw_histogram(by_utterance, seconds, "seconds per utterance", "utterances")
    minutes = {name: _minutes_per_speaker(utterances) for name, utterances in sets.items()}
    _draw_histogram(by_speaker, minutes, "minutes per speaker", "speakers")
    by_utterance.legend()
    figure.savefig(path, dpi=120)


def plot_topics(path: Path, hours: Mapping[str, float]) -> None:
    from matplotlib.figure import Figure

    drawn = dict(list(hours.items())[:_TOPICS_DRAWN])
    if rest := list(hours.values())[_TOPICS_DRAWN:]:
        drawn[f"{len(rest)} others"] = sum(rest)
    figure = Figure((7, 1.2 + 0.3 * len(drawn)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(range(len(drawn)), list(drawn.values()))
    axes.bar_label(bars, [f" {value / (sum(hours.values()) or 1):.0%}" for value in drawn.values()])
    axes.set_yticks(range(len(drawn)), [topic[:40] for topic in drawn], parse_math=False)
    axes.set(xlabel="hours", xmargin=0.1)
    axes.invert_yaxis()
    figure.savefig(path, dpi=120)


def _minutes_per_speaker(utterances: Sequence[Utterance]) -> list[float]:
    minutes: dict[str, float] = defaultdict(float)
    for utterance in utterances:
        minutes[utterance.speaker] += (utterance.seconds or 0) / 60
    return list(minutes.values())


def _draw_histogram(axes: Any, values_by_set: Mapping[str, list[float]], x_label: str, y_label: str) -> None:
    largest = max(max(values) for values in values_by_set.values())
    bins = np.linspace(0, 1.05 * largest or 1, _HISTOGRAM_BINS + 1)
    axes.hist(list(values_by_set.values()), bins.tolist(), stacked=True, label=list(values_by_set))
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.yaxis.get_major_locator().set_params(integer=True)
