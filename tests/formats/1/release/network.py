"""A researcher's neural encoder, written against release 6c244b9."""

import torch

import vpbench


class Pooled(vpbench.NeuralEncoder):
    recipe = vpbench.Recipe(epochs=2, batch=8, chunk_seconds=1.0)

    def network(self):
        return torch.nn.Sequential(
            torch.nn.Unflatten(1, (1, -1)),
            torch.nn.Conv1d(1, 8, 100, stride=160),
            torch.nn.ReLU(),
            torch.nn.AdaptiveAvgPool1d(1),
            torch.nn.Flatten(),
            torch.nn.BatchNorm1d(8),
        )
