"""An optimiser for weight matrices that needs far fewer steps than Adam on small networks."""

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """An optimiser for weight matrices, which steps along the momentum made orthogonal.

    It follows Jordan et al. (2024). torch's own works in bfloat16, which is slow on most CPUs.

    Args:
        params: two-dimensional parameters only. Give the others to Adam.
        defaults: the learning rate, as in `{"lr": 0.03}`.
    """

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Updates each matrix that has a gradient."""
        for group in self.param_groups:
            for matrix in group["params"]:
                if matrix.grad is None:
                    continue
                momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                momentum.lerp_(matrix.grad, 0.1)
                matrix -= group["lr"] * orthogonal(matrix.grad.lerp(momentum, 0.9))


def orthogonal(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near to 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):  # of the Newton-Schulz iteration
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
