"""A normal distribution that is fitted in closed form."""

import torch
from torch import Tensor, nn

_FARTHEST = 2.5


class Gaussian(nn.Module):
    """Over `length` numbers, with at most `rank` principal components. Its mean may depend linearly on `causes`."""

    mean: Tensor
    components: Tensor
    usual_causes: Tensor
    slopes: Tensor

    def __init__(self, length: int, rank: int, causes: int = 0) -> None:
        super().__init__()
        shapes = {"mean": [length], "components": [rank, length], "usual_causes": [causes], "slopes": [causes, length]}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    def fit(self, rows: Tensor, causes: Tensor | None = None) -> None:
        self.mean.copy_(rows.mean(0))
        rows = (rows - self.mean).double()
        if causes is not None:
            self.usual_causes.copy_(causes.mean(0))
            causes = (causes - self.usual_causes).double()
            ridge = torch.eye(causes.shape[1]) * (1e-4 * len(causes))
            self.slopes.copy_(torch.linalg.solve(causes.T @ causes + ridge, causes.T @ rows))
            rows = rows - causes @ self.slopes.double()
        _, spreads, directions = torch.linalg.svd(rows / len(rows) ** 0.5, full_matrices=False)
        kept = (spreads[:, None] * directions)[: len(self.components)]
        self.components.zero_()[: len(kept)] = kept

    def forward(self, normal: Tensor, causes: Tensor | None = None) -> Tensor:
        drawn = self.mean + normal.clamp(-_FARTHEST, _FARTHEST) @ self.components
        return drawn if causes is None else drawn + (causes - self.usual_causes) @ self.slopes
