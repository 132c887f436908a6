"""CoreGCN, VAAL and TA-VAAL: small networks that learn to tell labelled frames from the rest of the pool.

Their papers run them on pixels or on a trained backbone. Here they read the frozen features. Once trained,
each can score frames that arrive later.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid, normalize

from nextlabel.models.backbone import STAGE_WIDTHS
from nextlabel.models.frame_head import EMBEDDING_WIDTH

_STEPS = 200
_FRAMES_PER_STEP = 64
_LATENT_WIDTH = 32


class GraphSampler(nn.Module):
    """Caramalau et al. (2021). Edges are cosine similarities, so the adjacency matrix is never built."""

    gram: Tensor
    total: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.output = (
            nn.Linear(EMBEDDING_WIDTH, EMBEDDING_WIDTH),
            nn.Linear(EMBEDDING_WIDTH, 1, bias=False),
        )
        self.register_buffer("gram", torch.zeros(EMBEDDING_WIDTH, EMBEDDING_WIDTH))
        self.register_buffer("total", torch.zeros(EMBEDDING_WIDTH))

    def _spread(self, nodes: Tensor, values: Tensor, summed: Tensor) -> Tensor:
        """(I + D⁻¹(S - I)) values, where S = nodes nodesᵀ and `summed` = nodesᵀ values over the graph."""
        degrees = (nodes @ self.total - 1).clamp(min=1)[:, None]
        return values + (nodes @ summed - values) / degrees

    def forward(self, embeddings: Tensor) -> Tensor:
        nodes = normalize(embeddings)
        return torch.relu(self.hidden(self._spread(nodes, nodes, self.gram)))

    def fit(self, embeddings: Tensor, labelled: Tensor) -> None:
        nodes = normalize(embeddings)
        self.gram.copy_(nodes.T @ nodes)
        self.total.copy_(nodes.sum(dim=0))
        spread = self._spread(nodes, nodes, self.gram)
        weights = torch.where(labelled, 1 / labelled.sum().clamp(min=1), 1.2 / (~labelled).sum().clamp(min=1))
        optimiser = torch.optim.Adam(self.parameters(), 1e-3, weight_decay=5e-4, fused=True)
        for _ in range(_STEPS):
            values = self.output(nn.functional.dropout(self.hidden(spread).relu(), 0.3))
            logits = self._spread(nodes, values, nodes.T @ values)[:, 0]
            _descend(optimiser, -logsigmoid(torch.where(labelled, logits, -logits)) @ weights)


class AdversarialSampler(nn.Module):
    """VAAL (Sinha et al., 2019). TA-VAAL (Kim et al., 2021) also shows the predicted loss to its decoder and critic."""

    def __init__(self, *, task_aware: bool) -> None:
        super().__init__()
        self._task_aware = task_aware
        self.encoder = _perceptron(STAGE_WIDTHS[-1], 2 * _LATENT_WIDTH)
        self.decoder = _perceptron(_LATENT_WIDTH + task_aware, STAGE_WIDTHS[-1])
        self.critic = _perceptron(_LATENT_WIDTH + task_aware, 1)

    def _with_rank(self, latent: Tensor, losses: Tensor) -> Tensor:
        return torch.cat([latent, losses.sigmoid()[:, None]], dim=1) if self._task_aware else latent

    def forward(self, features: Tensor, losses: Tensor) -> Tensor:
        """The critic's probability that each frame is unlabelled."""
        return torch.sigmoid(-self.critic(self._with_rank(self.encoder(features)[:, :_LATENT_WIDTH], losses))[:, 0])

    def fit(self, features: Tensor, losses: Tensor, labelled: Tensor) -> None:
        groups = [torch.nonzero(labelled)[:, 0], torch.nonzero(~labelled)[:, 0]]
        if not all(map(len, groups)):
            return
        autoencoder = torch.optim.Adam([*self.encoder.parameters(), *self.decoder.parameters()], 1e-3, fused=True)
        critic = torch.optim.Adam(self.critic.parameters(), 1e-3, fused=True)
        for _ in range(_STEPS):
            batch = torch.cat([rows[torch.randint(len(rows), (_FRAMES_PER_STEP,))] for rows in groups])
            mean, log_variance = self.encoder(features[batch]).chunk(2, dim=1)
            sample = mean + torch.randn_like(mean) * (log_variance / 2).exp()
            error = (self.decoder(self._with_rank(sample, losses[batch])) - features[batch]).square().mean()
            divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(dim=1).mean() / 2
            code = self._with_rank(mean, losses[batch])
            fooling = -logsigmoid(self.critic(code)).mean()
            _descend(autoencoder, error + divergence / features.shape[1] + fooling)
            _descend(
                critic, binary_cross_entropy_with_logits(self.critic(code.detach())[:, 0], labelled[batch].float())
            )


def _perceptron(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, outputs))


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()  # type: ignore[no-untyped-call]
    optimiser.step()
