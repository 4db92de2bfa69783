"""From the features of one or two streams to one fused stream."""
