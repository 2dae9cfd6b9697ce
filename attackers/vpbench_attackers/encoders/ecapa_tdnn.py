"""SpeechBrain's ECAPA-TDNN, with its weights and its function, but less to compute.

All stays in the layout [batch, frames, channels], which is the one that convolutions are quickest
in. There are no masks, since no batch of ours is padded.
"""

from typing import Any

import torch
from speechbrain.lobes.models import ECAPA_TDNN
from torch import Tensor
from torch.nn.functional import conv2d, linear, pad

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
    """The mean and deviation over the frames, weighted by attention."""
    layer = pool.tdnn.conv.conv
    width = x.shape[2]
    # The recording's mean and deviation are an input of every frame, so their share is added once.
    mean = _mean(x)
    centred = x - mean[:, None]
    context = torch.cat([mean, _root(_mean(centred * centred))], dim=1)
    share = linear(context, layer.weight[:, width:, 0], layer.bias)
    hidden = _relu_norm(pool.tdnn, _convolve(x, layer.weight[:, :width]) + share[:, None]).tanh()
    weights = _convolve(hidden, pool.conv.conv.weight, pool.conv.conv.bias).softmax(dim=1)
    mean = (weights * x).sum(dim=1)
    centred = x - mean[:, None]
    return torch.cat([mean, _root((weights * centred * centred).sum(dim=1))], dim=1)


def _tdnn(block: Any, x: Tensor) -> Tensor:
    layer = block.conv.conv
    return _relu_norm(block, _convolve(x, layer.weight, layer.bias, layer.dilation[0]))


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None, dilation: int = 1) -> Tensor:
    """Convolves over time as in an image one pixel high, since only that suits this layout."""
    image = x.contiguous()[:, None].permute(0, 3, 1, 2)
    edge = dilation * (weight.shape[2] // 2)
    if edge:
        image = pad(image, (edge, edge, 0, 0), "reflect")
    output = conv2d(image, weight[:, :, None], bias, dilation=(1, dilation))
    return output.permute(0, 2, 3, 1).squeeze(1)


def _relu_norm(block: Any, x: Tensor) -> Tensor:
    normalised: Tensor = block.norm.norm(x.relu().flatten(0, 1))
    return normalised.view_as(x)


def _dense(layer: Any, x: Tensor) -> Tensor:
    return linear(x, layer.conv.weight.squeeze(2), layer.conv.bias)


def _mean(x: Tensor) -> Tensor:
    """The mean over frames. As a sum, its gradient is a view where torch's would fill a tensor."""
    return x.sum(dim=1) / x.shape[1]


def _root(variance: Tensor) -> Tensor:
    return variance.clamp(min=LEAST_VARIANCE).sqrt()
