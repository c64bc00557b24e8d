"""Small networks in the styles that labs use. `units` is for the tests: what an analysis should be reading."""

import torch
from torch import nn

WIDTH = 5


class Packaged(nn.Module):
    def __init__(self, inputs, outputs, cell="RNN"):
        super().__init__()
        self.rnn, self.out = getattr(nn, cell)(inputs, WIDTH), nn.Linear(WIDTH, outputs)

    def units(self, x):
        return self.rnn(x)[0]

    def forward(self, x, state=None):
        activity, state = self.rnn(x, state)
        return self.out(activity), state


class Stepped(nn.Module):
    """A loop over `step`. The state is what the readout sees, unless `rates` says otherwise."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.feed, self.out = nn.Linear(inputs, WIDTH), nn.Linear(WIDTH, outputs)

    def rates(self, states):
        return states

    def states(self, x, state=None):
        states = [torch.zeros(x.shape[1], WIDTH) if state is None else state]
        for now in x:
            states.append(self.step(states[-1], self.feed(now)))
        return torch.stack(states[1:])

    def units(self, x):
        return self.rates(self.states(x))

    def forward(self, x, state=None):
        states = self.states(x, state)
        return self.out(self.rates(states)), states[-1]


class Continuous(Stepped):
    """Its state is the currents, and its units are their rates."""

    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)
        self.recur = nn.Linear(WIDTH, WIDTH)

    def rates(self, states):
        return torch.tanh(states)

    def step(self, state, drive):
        return state + 0.3 * (-state + self.recur(torch.tanh(state)) + drive)


class LowRank(Stepped):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)
        left, _, right = torch.linalg.svd(torch.randn(WIDTH, WIDTH))
        self.left, self.right = nn.Parameter(left[:, :2]), nn.Parameter(right[:2])

    def step(self, state, drive):
        return torch.tanh(0.5 * state @ self.left @ self.right + drive)


class Dale(Stepped):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)
        self.weight = nn.Parameter(0.2 * torch.rand(WIDTH, WIDTH))
        self.signs = torch.diag(torch.tensor([1.0, 1, 1, -1, -1]))

    def step(self, state, drive):
        return torch.sigmoid(state @ (self.weight.abs() @ self.signs).T + drive)


class Noisy(Continuous):
    """The noise stays on in evaluation."""

    def rates(self, states):
        return states

    def step(self, state, drive):
        return super().step(state, drive) + 1e-3 * torch.randn_like(state)


class Stateless(Continuous):
    def forward(self, x):
        return self.out(self.units(x))


class Bidirectional(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.rnn, self.out = nn.GRU(inputs, 3, bidirectional=True), nn.Linear(6, outputs)

    def units(self, x):
        return self.rnn(x)[0]

    def forward(self, x):
        return self.out(self.units(x))


class Rotating(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.feed = nn.Parameter(torch.randn(inputs, 3, dtype=torch.cfloat))
        self.turn = nn.Parameter(torch.polar(torch.full((3,), 0.6), torch.rand(3)))
        self.out = nn.Linear(6, outputs)

    def states(self, x, state=None):
        states = [torch.zeros(x.shape[1], 3) if state is None else state]
        for now in x.to(self.feed.dtype) @ self.feed:
            states.append(self.turn * states[-1] + now)
        return torch.stack(states[1:])

    def units(self, x):
        return torch.view_as_real(self.states(x)).flatten(2)

    def forward(self, x, state=None):
        states = self.states(x, state)
        return self.out(torch.view_as_real(states).flatten(2)), states[-1]


class Normed(Packaged):
    """BatchNorm and a dense layer lie between its units and its readout."""

    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs, "GRU")
        self.head = nn.Sequential(nn.BatchNorm1d(WIDTH), nn.Linear(WIDTH, WIDTH), nn.ReLU())

    def forward(self, x, state=None):
        activity, state = self.rnn(x, state)
        return self.out(self.head(activity.flatten(0, 1)).view_as(activity)), state


class Frozen(Packaged):
    def __init__(self, inputs, outputs):
        super().__init__(4, outputs)
        self.encoder = nn.Sequential(nn.Linear(inputs, 4), nn.BatchNorm1d(4)).requires_grad_(False).eval()

    def encoded(self, x):
        return self.encoder(x.flatten(0, 1)).unflatten(0, x.shape[:2])

    def units(self, x):
        return super().units(self.encoded(x))

    def forward(self, x, state=None):
        return super().forward(self.encoded(x), state)


class Tutorial(Packaged):
    def __init__(self, input_size, hidden_size=WIDTH, output_size=7):
        nn.Module.__init__(self)
        self.rnn, self.out = nn.RNN(input_size, hidden_size), nn.Linear(hidden_size, output_size)


class Switching(Packaged):
    gain = 1.0

    def train(self):
        self.gain = 0.5

    def eval(self):
        self.gain = 1.0

    def forward(self, x, state=None):
        return super().forward(self.gain * x, state)


class TwoAreas(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.sensory, self.motor, self.out = nn.RNN(inputs, 4), nn.RNN(4, WIDTH), nn.Linear(WIDTH, outputs)

    def forward(self, x):
        return self.out(self.motor(self.sensory(x)[0])[0])
