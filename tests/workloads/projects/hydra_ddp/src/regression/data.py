import torch
from torch.utils.data import TensorDataset


def make_dataset(features, samples):
    x = torch.randn(samples, features, generator=torch.Generator().manual_seed(0))
    return TensorDataset(x, x.sin().sum(dim=1, keepdim=True))
