"""An optimiser for weight matrices that needs far fewer steps than Adam on small networks."""

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """Momentum, made orthogonal (Jordan et al. 2024). torch's own works in bfloat16, which is
    slow on most CPUs."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for matrix in self.param_groups[0]["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 0.1)
            matrix -= self.param_groups[0]["lr"] * orthogonal(matrix.grad.lerp(momentum, 0.9))


def orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):  # of the Newton-Schulz iteration
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
