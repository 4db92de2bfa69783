"""Context over time for the branches that train from scratch."""

from torch import nn

from espnet_avsr.nn.stream import Stream

_KERNEL = 5
_DILATIONS = (1, 2, 4)  # in turn, so that a few blocks together span a word


class TemporalConvolutions(nn.Module):
    """Residual blocks of dilated convolutions."""

    def __init__(self, size: int, blocks: int, dropout: float) -> None:
        super().__init__()
        dilations = (_DILATIONS[block % len(_DILATIONS)] for block in range(blocks))
        self.blocks = nn.Sequential(*(_Block(size, dilation, dropout) for dilation in dilations))
        self.norm = nn.LayerNorm(size)

    def forward(self, stream: Stream) -> Stream:
        return stream.with_values(self.norm(self.blocks(stream).values))


class _Block(nn.Module):
    def __init__(self, size: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(size)
        self.convolution = nn.Conv1d(size, size, _KERNEL, dilation=dilation)
        self.out = nn.Sequential(nn.GELU(), nn.Dropout(dropout), nn.Linear(size, size))
        self._margin = _KERNEL // 2 * dilation

    def forward(self, stream: Stream) -> Stream:
        extended = stream.with_values(self.norm(stream.values)).mirrored(self._margin)
        update = self.convolution(extended.transpose(1, 2)).transpose(1, 2).contiguous()
        return stream.with_values(stream.values + self.out(update))
