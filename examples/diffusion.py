"""A diffusion sampler whose samples do not depend on the batch size, the shard count or a restart. It needs PyTorch.

python examples/diffusion.py samples --batch-size 100
python examples/diffusion.py samples --batch-size 64 --shard-index 0 --shard-count 2 --device cuda

Each run generates the samples of its shard that the output directory lacks, so it can be killed and started again.
"""

import argparse
import hashlib
import os
from pathlib import Path

import torch

from gaussstream import Generator
from gaussstream.torch import take_rows

SAMPLE_COUNT, STEP_COUNT, SAMPLE_SHAPE = 1000, 200, (4, 4)
DATA_MEAN, DATA_STD = 2.0, 0.5  # Each value of the training distribution is an independent normal.

BETAS = [0.0005 + 0.1 * step / STEP_COUNT for step in range(STEP_COUNT)]
SIGNAL_FRACTIONS = torch.tensor([1 - beta for beta in BETAS], dtype=torch.float64).cumprod(0).tolist()

NOISE = Generator(seed=2024, shape=SAMPLE_SHAPE, dtype="float32", method="philox")
INITIAL_NOISE = NOISE.child("initial")
STEP_NOISES = [NOISE.child("step", step) for step in range(STEP_COUNT)]  # In each, the row index is the sample's ID.


def compute_score(x: torch.Tensor, signal_fraction: float) -> torch.Tensor:
    """The exact score of the noised distribution, which a trained network would approximate."""
    variance = signal_fraction * DATA_STD**2 + 1 - signal_fraction
    return (signal_fraction**0.5 * DATA_MEAN - x) * (1 / variance)


def generate_samples(sample_ids: torch.Tensor) -> torch.Tensor:
    """Ancestral sampling, as in DDPM, on the device of `sample_ids`."""
    x = take_rows(INITIAL_NOISE, sample_ids)
    for step in reversed(range(STEP_COUNT)):
        beta = BETAS[step]
        mean = (x + beta * compute_score(x, SIGNAL_FRACTIONS[step])) * (1 - beta) ** -0.5
        x = mean + beta**0.5 * take_rows(STEP_NOISES[step], sample_ids)
    return x


def load_samples(output_directory: Path) -> dict[int, torch.Tensor]:
    """Return the saved samples, by ID."""
    batches = [torch.load(path) for path in output_directory.glob("*.pt")]
    return {
        i: sample for sample_ids, samples in batches for i, sample in zip(sample_ids.tolist(), samples, strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--batch-size", type=int, default=250)
    parser.add_argument("--shard-index", type=int, default=0)
    parser.add_argument("--shard-count", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    args.output_directory.mkdir(parents=True, exist_ok=True)

    saved_ids = load_samples(args.output_directory).keys()
    missing_ids = [i for i in range(args.shard_index, SAMPLE_COUNT, args.shard_count) if i not in saved_ids]
    print("generating", len(missing_ids), "samples", flush=True)
    for start in range(0, len(missing_ids), args.batch_size):
        sample_ids = torch.tensor(missing_ids[start : start + args.batch_size])
        temporary_path = args.output_directory / f"{os.getpid()}.part"
        torch.save((sample_ids, generate_samples(sample_ids.to(args.device)).cpu()), temporary_path)
        temporary_path.replace(args.output_directory / f"{missing_ids[start]}.pt")

    samples_by_id = load_samples(args.output_directory)
    if len(samples_by_id) == SAMPLE_COUNT:
        samples = torch.stack([samples_by_id[i] for i in range(SAMPLE_COUNT)]).numpy()
        print(f"mean {samples.mean():.4f} std {samples.std():.4f} digest {hashlib.sha256(samples).hexdigest()[:16]}")


if __name__ == "__main__":
    main()
