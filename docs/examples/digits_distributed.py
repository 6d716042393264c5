"""Train a digits classifier on several processes: `mpiexec -n 2 python digits_distributed.py`.

With `--accumulate 2` and no `mpiexec`, one process adds up the same two half-batches, and prints the same lines.
"""

import argparse
import hashlib

from sklearn.datasets import load_digits

import ctensor as ct
import ctensor.distributed as dist
from ctensor import nn
from ctensor.utils.data import DataLoader, TensorDataset, random_split

EPOCHS = 20


def train(model, batches, shards, own_shards, average):
    """Cut each batch into `shards`, and learn from those that are this process's."""
    optimizer = ct.optim.AdamW(model.parameters(), lr=1e-2)
    schedule = ct.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for _ in range(EPOCHS):
        for x, y in batches:
            optimizer.zero_grad()
            for shard in own_shards:
                nn.functional.cross_entropy(model(x[shard::shards]), y[shard::shards]).backward()
            average(model)
            optimizer.step()
        schedule.step()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accumulate", type=int, metavar="N", help="stand in for N ranks, without MPI")
    shards = parser.parse_args().accumulate
    if not shards:
        dist.init_process_group("mpi")  # first, so that an error in loading ends every rank

    ct.manual_seed(0)  # so every rank has the same weights and the same batches
    pixels, labels = load_digits(return_X_y=True)
    digits = TensorDataset(ct.tensor(pixels / 16, dtype=ct.float32), ct.tensor(labels))
    training, held_out = random_split(digits, [0.75, 0.25])
    batches = DataLoader(training, batch_size=64, shuffle=True, drop_last=True)
    model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))

    if shards:
        train(model, batches, shards, range(shards), lambda model: [p.grad.div_(shards) for p in model.parameters()])
    else:
        train(model, batches, dist.get_world_size(), [dist.get_rank()], dist.average_gradients)

    if shards or dist.get_rank() == 0:
        with ct.no_grad():
            right = sum((model(x).argmax(1) == y).sum().item() for x, y in DataLoader(held_out, batch_size=256))
            weights = ct.cat([p.flatten() for p in model.parameters()])
        print(f"held out: {right} of {len(held_out)} right")
        print(f"SHA-256 of the weights: {hashlib.sha256(weights).hexdigest()}")


if __name__ == "__main__":
    main()
