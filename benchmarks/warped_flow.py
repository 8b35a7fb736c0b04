"""The peer to beat on densities: a neural spline flow on columns warped towards normal."""

import copy

import numpy as np
import torch
import zuko
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtri

torch.set_num_threads(1)


class ColumnWarp:
    """A monotone cubic through 2 n^0.33 normal scores, continued by arcsinh tails."""

    def __init__(self, values):
        count = int(2 * len(values) ** 0.33)
        edge = ndtri(1 - 2 / len(values))
        scores = np.linspace(-edge, edge, count)
        levels = torch.special.ndtr(torch.tensor(scores)).numpy()
        self.knots, first = np.unique(np.quantile(values, levels), return_index=True)
        self.curve = PchipInterpolator(self.knots, scores[first])
        secants = np.diff(scores[first]) / np.diff(self.knots)
        self.tail_slopes = secants[[0, -1]]
        self.grid = np.linspace(self.knots[0], self.knots[-1], 4096)

    def forward(self, x):
        inside = np.clip(x, self.knots[0], self.knots[-1])
        slope = np.where(x < inside, *self.tail_slopes)
        beyond = slope * (x - inside)
        derivative = np.where(x == inside, self.curve(inside, 1), slope / np.hypot(1, beyond))
        return self.curve(inside) + np.arcsinh(beyond), np.log(np.maximum(derivative, 1e-12))

    def inverse(self, z):
        return np.interp(z, self.curve(self.grid), self.grid)


class WarpedFlow:
    def fit(self, train, validation, seed=0):
        torch.manual_seed(seed)
        self.warps = [ColumnWarp(column) for column in train.T]
        train, validation = self._warp(train)[0], self._warp(validation)[0]
        self.flow = zuko.flows.NSF(train.shape[1], transforms=3, hidden_features=(64, 64), bins=8)
        optimiser = torch.optim.Adam(self.flow.parameters(), lr=3e-3)
        best, stale, cuts = -np.inf, 0, 0
        while cuts < 3:
            for batch in torch.randperm(len(train)).split(256):
                optimiser.zero_grad()
                (-self.flow().log_prob(train[batch]).mean()).backward()
                torch.nn.utils.clip_grad_norm_(self.flow.parameters(), 5)
                optimiser.step()
            with torch.no_grad():
                score = self.flow().log_prob(validation).mean().item()
            stale += 1
            if score > best:
                best, stale, weights = score, 0, copy.deepcopy(self.flow.state_dict())
            elif stale == 6:
                stale, cuts = 0, cuts + 1
                optimiser.param_groups[0]["lr"] *= 0.3
        self.flow.load_state_dict(weights)
        return self

    def _warp(self, X):
        z, log_slopes = zip(
            *(w.forward(x) for w, x in zip(self.warps, X.T, strict=True)), strict=True
        )
        return torch.tensor(np.stack(z, 1), dtype=torch.float32), np.sum(log_slopes, 0)

    def _unwarp(self, z):
        return np.stack([w.inverse(c) for w, c in zip(self.warps, z.numpy().T, strict=True)], 1)

    @staticmethod
    @torch.no_grad()
    def _batched(function, rows):
        # Batches of this size stay in cache, which is the flow's fastest setting.
        return torch.cat([function(batch) for batch in rows.split(2048)])

    def score_samples(self, X):
        z, log_slope = self._warp(X)
        return self._batched(self.flow().log_prob, z).numpy() + log_slope

    def transform(self, X):
        return self._batched(self.flow().transform, self._warp(X)[0]).numpy()

    def inverse_transform(self, code):
        code = torch.tensor(code, dtype=torch.float32)
        return self._unwarp(self._batched(self.flow().transform.inv, code))

    def sample(self, n):
        return self.inverse_transform(torch.randn(n, len(self.warps)).numpy())
