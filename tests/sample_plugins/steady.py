"""Networks with no dropout and frozen BatchNorm, whose training does not depend on the ranks."""

import os
from pathlib import Path

import torch
from torch import nn

import vpbench
from vpbench_anonymizers.asr_bn.method import ASRBN
from vpbench_anonymizers.batch_mean.method import BatchMean


def frozen(network):
    for module in network.modules():
        if isinstance(module, nn.BatchNorm1d):
            module.eval().train = lambda mode=True: None
    return network


class Bands(nn.Module):
    def forward(self, audio):
        if self.training:
            with Path(__file__).with_name("batches").open("a") as file:
                print(os.getpid(), len(audio), file=file)
        frames = audio.unfold(1, 128, 128) * torch.hann_window(128)
        return (torch.view_as_real(torch.fft.rfft(frames)).square().sum(-1).mean(1) + 1e-4).log()


class Small(vpbench.NeuralEncoder):
    recipe = vpbench.Recipe(epochs=3, batch=9, chunk_seconds=1.0)

    def network(self):
        layers = Bands(), nn.BatchNorm1d(65), nn.Linear(65, 32), nn.Softsign(), nn.Linear(32, 16)
        return frozen(nn.Sequential(*layers))


class Steady(BatchMean):
    def network(self):
        return frozen(super().network())


class SteadyCodes(ASRBN):
    def _new_network(self, targets):
        network = super()._new_network(targets)
        network.encoder[0].p = 0
        return network
