"""Joint CTC/attention search with the paper's decoder on 8 s utterances, against ESPnet's own scorers.

An untrained model never ends a sentence, so the decoder and the CTC head first learn real Kazakh sentences from
synthetic encoder output: each character's vector, among blank frames, in noise.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from bench_setup import Row, data_folder, ratio, sized, timed
from espnet2.legacy.nets.batch_beam_search import BatchBeamSearch
from espnet2.legacy.nets.scorers.ctc import CTCPrefixScorer

from espnet_avsr.config.files import SHIPPED, load_config
from espnet_avsr.io.files import read_text
from espnet_avsr.models.hybrid import Hybrid
from espnet_avsr.search.joint import beam_search
from espnet_avsr.search.options import SearchOptions
from espnet_avsr.text.normalize import normalize
from espnet_avsr.text.tokens import Tokenizer, write_char_tokens

_FRAMES = 400
_UTTERANCES = sized(8)


def measure(scratch: Path) -> Iterator[Row]:
    model, frames = _trained(scratch)
    options, lengths = SearchOptions(), torch.full((_UTTERANCES,), _FRAMES)
    scorers = {"decoder": model.decoder, "ctc": CTCPrefixScorer(model.ctc, model.eos)}
    weights = {"decoder": 1 - options.ctc_weight, "ctc": options.ctc_weight}
    stock = BatchBeamSearch(scorers, weights, 10, model.vocab_size, model.sos, model.eos, pre_beam_score_key="full")
    ours = beam_search(model, options)

    def search(searcher: Any, batch: int) -> list[Any]:
        with torch.inference_mode():
            return [nbest[0] for some in frames.split(batch) for nbest in searcher(some, x_lengths=lengths[:batch])]

    for name, batch in (("one utterance at a time, as in transcribe", 1), ("one batch, as in stage 12", _UTTERANCES)):
        (baseline, expected), (seconds, found) = (timed(partial(search, each, batch)) for each in (stock, ours))
        yield ratio(name, baseline / _UTTERANCES, seconds / _UTTERANCES, 10, "s an utterance")
        same = sum(a.yseq.tolist() == b.yseq.tolist() for a, b in zip(expected, found, strict=True))
        gap = max(abs(float(a.score - b.score)) for a, b in zip(expected, found, strict=True))
        tokens = sum(len(best.yseq) - 2 for best in found) / _UTTERANCES
        measured = f"{same} of {_UTTERANCES}, of {tokens:.0f} tokens on average; scores within {gap:.0e}"
        yield Row("… the same best hypothesis", measured, "all; 1e-3", same == _UTTERANCES and gap <= 1e-3)


def _trained(scratch: Path) -> tuple[Any, torch.Tensor]:
    torch.manual_seed(0)
    texts = map(normalize, read_text(data_folder() / "text" / "kk_news.txt").splitlines())
    sentences = [text for text in texts if 95 <= len(text) <= 115][:_UTTERANCES]
    write_char_tokens(scratch, sentences)
    tokenizer = Tokenizer(scratch)
    config = load_config(SHIPPED / "train_avsr.yaml")
    model = Hybrid(
        {**config, "frontend_conf": {"audio": {"type": "log_mel"}}, "token_list": tokenizer.tokens}
    ).network.train()
    ids = [torch.tensor(tokenizer.ids(text)) for text in sentences]
    vectors = torch.randn(model.vocab_size, 256)
    spread = torch.zeros(_UTTERANCES, _FRAMES, dtype=torch.long)
    for row, labels in zip(spread, ids, strict=True):
        row[torch.linspace(10, _FRAMES - 10, len(labels)).long()] = labels
    text, sizes = torch.nn.utils.rnn.pad_sequence(ids, True, -1), torch.tensor([*map(len, ids)])
    lengths, optimizer = torch.full((_UTTERANCES,), _FRAMES), torch.optim.Adam(model.parameters(), 1e-3)
    for _ in range(80):
        frames = vectors[spread] + torch.randn(_UTTERANCES, _FRAMES, 256)
        optimizer.zero_grad()
        ctc = torch.nn.functional.cross_entropy(model.ctc.ctc_lo(frames).transpose(1, 2), spread)
        (ctc + model._calc_att_loss(frames, lengths, text, sizes)[0]).backward()
        optimizer.step()
    return model.eval(), vectors[spread] + torch.randn(_UTTERANCES, _FRAMES, 256)
