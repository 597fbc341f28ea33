import torch
from torch.utils.data import Dataset


class Progressions(Dataset):
    """Arithmetic progressions, modulo the size of the vocabulary."""

    def __init__(self, vocab_size, samples, length, seed):
        generator = torch.Generator().manual_seed(seed)
        start = torch.randint(vocab_size, (samples, 1), generator=generator)
        stride = torch.randint(1, 4, (samples, 1), generator=generator)
        self.tokens = (start + stride * torch.arange(length)) % vocab_size

    def __len__(self):
        return len(self.tokens)

    def __getitem__(self, index):
        return {"input_ids": self.tokens[index], "labels": self.tokens[index]}
