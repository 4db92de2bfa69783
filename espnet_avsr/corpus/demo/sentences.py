"""Short Kazakh sentences about who brought what from where."""

import random

# Each slot's words, and the chance that a sentence fills it.
_SLOTS = [
    ("бүгін кеше таңертең кешке түсте жазда қыста күзде", 0.5),
    ("ағам әкем анам досым бала ұстаз көрші әжем інім дәрігер", 1.0),
    ("дүкеннен базардан ауылдан қаладан үйден мектептен", 0.4),
    ("екі үш төрт бес алты жеті сегіз тоғыз он", 0.6),
    ("алма кітап қалам доп гүл сурет шапан орамал", 1.0),
    ("алды әкелді тапты жіберді", 1.0),
]


def sentences(count: int, rng: random.Random) -> list[str]:
    """All different, so that any split of them leaves the test sentences unseen."""
    made: dict[str, None] = {}
    while len(made) < count:
        words = [rng.choice(choices.split()) for choices, chance in _SLOTS if rng.random() < chance]
        made[f"{' '.join(words).capitalize()}."] = None
    return list(made)
