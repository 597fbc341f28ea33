import lightning as L
import torch
from torch.utils.data import DataLoader, TensorDataset


class Blobs(L.LightningDataModule):
    """Noisy points around one center for each class."""

    def __init__(self, features, classes, train_size, test_size, batch_size):
        super().__init__()
        self.batch_size = batch_size
        generator = torch.Generator().manual_seed(0)
        centers = torch.randn(classes, features, generator=generator)
        y = torch.randint(classes, (train_size + test_size,), generator=generator)
        x = centers[y] + 2 * torch.randn(len(y), features, generator=generator)
        self.train_set = TensorDataset(x[:train_size], y[:train_size])
        self.test_set = TensorDataset(x[train_size:], y[train_size:])

    def train_dataloader(self):
        return DataLoader(self.train_set, self.batch_size, shuffle=True)

    def test_dataloader(self):
        return DataLoader(self.test_set, self.batch_size)
