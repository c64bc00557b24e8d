"""Networks and datasets as people write them, with no mention of modelsys."""

import numpy as np
import torch
from torch import nn


class GRUNet(nn.Module):
    def __init__(self, inputs, outputs, hidden=8, cell="GRU", batch_first=False, layers=1):
        super().__init__()
        self.rnn = getattr(nn, cell)(inputs, hidden, layers, batch_first=batch_first)
        self.out = nn.Linear(hidden, outputs)

    def forward(self, x, state=None):
        activity, state = self.rnn(x, state)
        return self.out(activity), state


class Leaky(nn.Module):
    def __init__(self, inputs, hidden):
        super().__init__()
        self.feed, self.loop = nn.Linear(inputs, hidden), nn.Linear(hidden, hidden)

    def forward(self, x):
        states = [x.new_zeros(x.shape[1], self.loop.in_features)]
        for now in x:
            states.append(0.5 * states[-1] + 0.5 * torch.relu(self.feed(now) + self.loop(states[-1])))
        return torch.stack(states[1:]), states[-1]


class Looped(nn.Module):
    """It returns its activity, and cannot go on from a state."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.core, self.out = Leaky(inputs, 6), nn.Linear(6, outputs)

    def forward(self, x):
        activity, _ = self.core(x)
        return self.out(activity), activity


class Normed(nn.Module):
    """Batch first, with channels before time in one layer, and with flattened rows in another."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.conv, self.norm, self.out = nn.Conv1d(inputs, 5, 1), nn.BatchNorm1d(5), nn.LazyLinear(outputs)
        self.register_buffer("offset", torch.tensor(np.random.rand(5)).float(), persistent=False)

    def forward(self, x):
        rows = self.conv(x.mT).mT.reshape(-1, 5)
        return self.out(self.norm(rows) + self.offset).view(*x.shape[:2], -1)


def mlp(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, outputs))


class Sums(torch.utils.data.Dataset):
    """Is the sum of a noisy sequence positive? Items are drawn as they are asked for."""

    def __init__(self, count=200):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        x = torch.randn(np.random.randint(3, 7), 1) + (-1) ** index
        return x, int(x.sum() > 0), {"side": "left" if index % 2 else "right"}


class FromText(torch.utils.data.TensorDataset):
    def __init__(self, path):
        rows = torch.from_numpy(np.loadtxt(path)).float()
        super().__init__(rows[:, :-1], rows[:, -1].long())
