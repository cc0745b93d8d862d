"""Read rows in DataLoader workers, and print each start method that passes."""

import pytest
import torch

from gaussstream import Generator
from gaussstream.torch import take_rows
from gaussstream_client.errors import ForkError


class NoiseDataset:
    def __init__(self, generators):
        self.generators = generators

    def __len__(self):
        return len(self.generators)

    def __getitem__(self, index):
        return take_rows(self.generators[index], index)


if __name__ == "__main__":
    unseeded = Generator(shape=3)
    dataset = NoiseDataset([Generator(1, shape=3), unseeded.child(0), unseeded.at(0), unseeded])
    expected = [dataset[index] for index in range(4)]  # A forked worker inherits the handles that this creates.
    for start_method in "fork", "spawn":
        rows = iter(torch.utils.data.DataLoader(dataset, None, num_workers=1, multiprocessing_context=start_method))
        for expected_row in expected[:3]:
            assert torch.equal(next(rows), expected_row)
        with pytest.raises(ForkError, match="unseeded Generator"):
            next(rows)
        print(start_method)
