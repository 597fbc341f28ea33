from torch import nn


class MLP(nn.Sequential):
    def __init__(self, features, hidden):
        super().__init__(nn.Linear(features, hidden), nn.Tanh(), nn.Linear(hidden, 1))
