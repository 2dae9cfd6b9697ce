"""The trainable ASR-BN: content frames to one of a few codes each, and codes to WORLD rows."""

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, normalize, one_hot

from vpbench.training import gather_rows
from vpbench_anonymizers.conversion.blocks import stack
from vpbench_anonymizers.conversion.world import COLUMNS, VOICED

COMPONENTS, CODE_WIDTH = 256, 16
DECAY = 0.98  # of the codebook's moving averages
COMMITMENT, ACOUSTIC = 0.25, 0.3  # the weights of those two losses
DROPOUT = 0.1
#: The scale of each column of a WORLD row: F0, voicing, aperiodicity, level, the other cepstra.
SCALES = (1, 0.7, 8, 2) + (1,) * (COLUMNS - 4)


class Codebook(nn.Module):
    """Vector quantization by moving averages (van den Oord et al. 2017), on the unit sphere."""

    sums: Tensor
    counts: Tensor

    def __init__(self, codes: int) -> None:
        super().__init__()
        self.register_buffer("sums", torch.randn(codes, CODE_WIDTH))
        self.register_buffer("counts", torch.zeros(codes))

    def forward(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the nearest codes, with straight-through gradients, and the commitment loss."""
        vectors, book = normalize(vectors, dim=-1), normalize(self.sums, dim=1)
        codes = (vectors @ book.T).argmax(dim=-1)
        if not self.training:
            return book[codes], vectors.new_zeros(())
        commitment = (vectors - book[codes]).square().sum(dim=-1).mean()
        return book[codes] + (vectors - vectors.detach()), commitment

    def update(self, vectors: Tensor) -> None:
        """Moves each code towards the mean of the vectors that choose it."""
        vectors = normalize(vectors, dim=-1).flatten(0, -2)
        codes = (vectors @ normalize(self.sums, dim=1).T).argmax(dim=1)
        chosen = one_hot(codes, len(self.counts)).float()
        self.counts.lerp_(chosen.sum(dim=0), 1 - DECAY)
        self.sums.lerp_(chosen.T @ vectors, 1 - DECAY)
        # A code that has fallen out of use starts again, at one of the batch's vectors.
        unused = self.counts < 0.02 * self.counts.mean()
        self.sums[unused] = vectors[torch.randint(len(vectors), (int(unused.sum()),))]
        self.counts[unused] = 0.1 * self.counts.mean()


class Network(nn.Module):
    """An encoder, a codebook, and a decoder that knows the voice of each target speaker.

    Attributes:
        axes: takes content frames to their principal components.
        means: each target's mean WORLD row.
        ranges: the middle and the spread of each target's log F0.
    """

    axes: Tensor
    means: Tensor
    ranges: Tensor

    def __init__(self, inputs: int, codes: int, targets: int, width: int) -> None:
        super().__init__()
        self.register_buffer("axes", torch.zeros(inputs, COMPONENTS))
        self.register_buffer("means", torch.zeros(targets, COLUMNS))
        self.register_buffer("ranges", torch.zeros(targets, 2))
        self.encoder = nn.Sequential(
            nn.Dropout(DROPOUT), stack(COMPONENTS, width, 1), nn.Linear(width, CODE_WIDTH)
        )
        self.codebook = Codebook(codes)
        self.reader = stack(CODE_WIDTH, width, 2)
        self.content = nn.Linear(width, COMPONENTS)
        self.voices = nn.Embedding(targets, width)
        nn.init.normal_(self.voices.weight, std=0.1)
        self.decoder = nn.Sequential(stack(width + 2, width, 2), nn.Linear(width, 2 * COLUMNS))

    def forward(self, components: Tensor, intonation: Tensor, targets: Tensor) -> Tensor:
        """Returns WORLD rows [batch, frames, 2, columns] in the voices of `targets`.

        Of the source, only the codes and the intonation get through.
        """
        read = self.reader(self.codebook(self.encoder(components))[0])
        return self.decode(read, intonation, targets)

    def decode(self, read: Tensor, intonation: Tensor, targets: Tensor) -> Tensor:
        """Returns WORLD rows for what `reader` made of the codes."""
        inputs = torch.cat([read + self.voices(targets)[:, None], intonation], dim=2)
        offsets: Tensor = self.decoder(inputs).unflatten(2, (2, COLUMNS))
        return offsets * offsets.new_tensor(SCALES) + self.means[targets, None, None]


class Losses(nn.Module):
    """The network's training pass, as a module that several processes can share.

    Args:
        network: what is trained.
        batch: the examples in one step, over all processes.
    """

    def __init__(self, network: Network, batch: int) -> None:
        super().__init__()
        self.network, self.batch = network, batch

    def forward(
        self, components: Tensor, intonation: Tensor, targets: Tensor, rows: Tensor
    ) -> dict[str, Tensor]:
        """Returns the losses of rebuilding the components and the true `rows` from the codes."""
        network = self.network
        vectors = network.encoder(components)
        quantized, commitment = network.codebook(vectors)
        network.codebook.update(gather_rows(vectors.detach(), self.batch))
        read = network.reader(quantized)
        content = mse_loss(network.content(read), components)
        # Detached, or the codes would learn to carry the voice.
        errors = network.decode(read.detach(), intonation, targets) - rows
        acoustic = (errors / rows.new_tensor(SCALES))[..., VOICED:].square().sum(dim=-1).mean()
        loss = content + COMMITMENT * commitment + ACOUSTIC * acoustic
        return {"loss": loss, "content": content, "commitment": commitment, "acoustic": acoustic}
