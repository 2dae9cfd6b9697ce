"""SpeechBrain's ECAPA-TDNN, with its weights and its function, but less to compute.

All stays in the layout [batch, frames, channels], in which a convolution is a product of matrices.
There are no masks, since no batch of ours is padded.
"""

from typing import Any

import torch
from speechbrain.lobes.models import ECAPA_TDNN
from torch import Tensor
from torch.nn.functional import linear

LEAST_VARIANCE = 1e-12


class EcapaTdnn(ECAPA_TDNN.ECAPA_TDNN):  # type: ignore[misc]
    """SpeechBrain's network, with a faster forward pass that ignores `lengths`."""

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        first, *others = self.blocks
        x = _tdnn(first, x)
        outputs = []
        for block in others:
            x = _se_res2net(block, x)
            outputs.append(x)
        pooled = _attentive_statistics(self.asp, _tdnn(self.mfa, torch.cat(outputs, dim=2)))
        return _dense(self.fc, self.asp_bn.norm(pooled))[:, None]


def _se_res2net(block: Any, x: Tensor) -> Tensor:
    """A Res2Net block with squeeze-and-excitation gates and a residual connection."""
    res2net, excite = block.res2net_block, block.se_block
    first, *parts = _tdnn(block.tdnn1, x).chunk(res2net.scale, dim=2)
    outputs = [first]
    for i, (layer, part) in enumerate(zip(res2net.blocks, parts, strict=True)):
        layer_input = part if i == 0 else part + outputs[-1]
        outputs.append(_tdnn(layer, layer_input))
    y = _tdnn(block.tdnn2, torch.cat(outputs, dim=2))
    gates = _dense(excite.conv2, _dense(excite.conv1, _mean(y)).relu()).sigmoid()
    return torch.addcmul(x, y, gates[:, None])


def _attentive_statistics(pool: Any, x: Tensor) -> Tensor:
    """The mean and deviation over the frames, weighted by attention.

    A CPU takes the recordings one by one, so that the many passes over each stay in its cache.
    """
    size = 1 if x.is_cpu else len(x)
    groups = x.split(size)
    layer = pool.tdnn.conv.conv
    of_frames, of_context = layer.weight[..., 0].split([x.shape[2], 2 * x.shape[2]], dim=1)
    # The recording's mean and deviation are an input of every frame, so their share is added once.
    context = torch.cat([_statistics(group) for group in groups])
    share = linear(context, of_context, layer.bias)
    hidden = torch.cat([linear(group, of_frames) for group in groups]) + share[:, None]
    hidden = _relu_norm(pool.tdnn, hidden.flatten(0, 1)).view_as(hidden).tanh()
    pooled = []
    for group, own in zip(groups, hidden.split(size), strict=True):
        weights = _dense(pool.conv, own).softmax(dim=1)
        mean = (weights * group).sum(dim=1)
        centred = group - mean[:, None]
        variance = (weights * centred * centred).sum(dim=1)
        pooled.append(torch.cat([mean, _root(variance)], dim=1))
    return torch.cat(pooled)


def _statistics(x: Tensor) -> Tensor:
    """The mean and deviation over the frames."""
    mean = _mean(x)
    centred = x - mean[:, None]
    return torch.cat([mean, _root(_mean(centred * centred))], dim=1)


def _tdnn(block: Any, x: Tensor) -> Tensor:
    """A convolution over time, as one product of matrices, then ReLU and batch normalisation."""
    layer = block.conv.conv
    kernel, dilation = layer.kernel_size[0], layer.dilation[0]
    if kernel > 1:
        edge = dilation * (kernel // 2)
        padded = torch.cat([x[:, 1 : edge + 1].flip(1), x, x[:, -edge - 1 : -1].flip(1)], dim=1)
        starts = range(0, kernel * dilation, dilation)
        x = torch.cat([padded[:, start : start + x.shape[1]] for start in starts], dim=2)
    frames = linear(x.flatten(0, 1), layer.weight.mT.flatten(1), layer.bias)
    return _relu_norm(block, frames).view(*x.shape[:2], -1)


def _relu_norm(block: Any, frames: Tensor) -> Tensor:
    """ReLU and batch normalisation of [all frames of the batch, channels], which it overwrites."""
    normalised: Tensor = block.norm.norm(frames.relu_())
    return normalised


def _dense(layer: Any, x: Tensor) -> Tensor:
    return linear(x, layer.conv.weight.squeeze(2), layer.conv.bias)


def _mean(x: Tensor) -> Tensor:
    """The mean over frames. As a sum, its gradient is a view where torch's would fill a tensor."""
    return x.sum(dim=1) / x.shape[1]


def _root(variance: Tensor) -> Tensor:
    return variance.clamp(min=LEAST_VARIANCE).sqrt()
