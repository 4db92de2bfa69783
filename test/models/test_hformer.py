"""The encoder against the paper's equations, written out for one utterance with plain loops."""

import math

import pytest
import torch

from espnet_avsr.nn.encoders.hformer import BiModalHformer
from espnet_avsr.nn.stream import FeatureSizes, Stream

SIZE, HEADS, LAYERS = 8, 2, 3


def mha(step, queries, memory):
    """Eq. 3-5 around a residual, with both inputs normalised first."""
    q = step.query(step.norm(queries))
    k, v = step.key_value((step.memory_norm or step.norm)(memory)).split(SIZE, dim=1)
    width, heads = SIZE // HEADS, []
    for head in range(HEADS):
        part = slice(head * width, (head + 1) * width)
        heads.append(torch.softmax(q[:, part] @ k[:, part].T / math.sqrt(width), dim=1) @ v[:, part])
    return queries + step.out(torch.cat(heads, dim=1))


def position(frames, rate):
    rows = []
    for frame in range(frames):
        angles = [(frame + 0.5) / rate * 50 / 10_000 ** (2 * i / SIZE) for i in range(SIZE // 2)]
        rows.append([*map(math.sin, angles), *map(math.cos, angles)])
    return torch.tensor(rows)


def by_the_equations(encoder, inputs, history, cross_modal, early_fusion):
    rates = {"audio": 50, "video": 25}
    first = [encoder.embed[name](x) + position(len(x), rates[name]) for name, x in inputs.items()]  # eq. 2
    repeats = [50 // rates[name] for name in inputs]
    if early_fusion:
        at_50 = [h.repeat_interleave(n, 0) for h, n in zip(first, repeats, strict=True)]
        first, repeats = [encoder.join(torch.cat(at_50, 1))], [1]
    streams = range(len(first))
    h = [[first[m]] for m in streams]
    for layer in encoder.layers:
        tilde = [mha(layer[m].intra, h[m][-1], h[m][-1]) for m in streams]
        if history:
            tilde = [mha(layer[m].history, tilde[m], torch.cat(h[m], 0)) for m in streams]  # eq. 6-8
        z = tilde
        if cross_modal and len(first) == 2:
            z = [mha(layer[0].cross, tilde[0], tilde[1]), mha(layer[1].cross, tilde[1], tilde[0])]  # eq. 9-10
        for m in streams:
            h[m].append(z[m] + layer[m].feed_forward(z[m]))
    hats = [encoder.project(torch.cat(h[m][1:], 1) if history else h[m][-1]) for m in streams]  # eq. 11-12
    return encoder.norm(sum(hats[m].repeat_interleave(repeats[m], 0) @ encoder.weigh[m].weight.T for m in streams))


@pytest.mark.parametrize(
    ("names", "history", "cross_modal", "early_fusion"),
    [
        (["audio", "video"], True, True, False),
        (["audio", "video"], True, False, False),
        (["audio", "video"], False, True, False),
        (["audio", "video"], False, True, True),
        (["audio"], True, True, False),
        (["video"], True, True, False),
    ],
)
def test_encoder_equals_the_equations(names, history, cross_modal, early_fusion):
    torch.manual_seed(0)
    inputs = {name: torch.randn({"audio": (10, 5), "video": (5, 7)}[name]) for name in names}
    sizes = {name: x.shape[1] for name, x in inputs.items()}
    encoder = BiModalHformer(
        FeatureSizes.of(sizes), SIZE, HEADS, 16, LAYERS, 0.3, history, cross_modal, early_fusion
    ).eval()
    for weight in encoder.parameters():  # so that no two norms are alike
        torch.nn.init.normal_(weight, std=0.4)
    streams = {name: Stream(x[None], torch.ones(1, len(x), dtype=torch.bool), 5 * len(x)) for name, x in inputs.items()}
    expected = by_the_equations(encoder, inputs, history, cross_modal, early_fusion)
    torch.testing.assert_close(encoder(streams, 10)[0], expected, atol=1e-5, rtol=1e-4)
