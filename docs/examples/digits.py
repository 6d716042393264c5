"""Train a classifier on scikit-learn's 8x8 handwritten digits, and score it on a quarter that it never saw."""

from sklearn.datasets import load_digits

import ctensor as ct
from ctensor import nn
from ctensor.utils.data import DataLoader, TensorDataset, random_split

EPOCHS = 20


def main():
    ct.manual_seed(0)
    pixels, labels = load_digits(return_X_y=True)
    digits = TensorDataset(ct.tensor(pixels / 16, dtype=ct.float32), ct.tensor(labels))
    training, held_out = random_split(digits, [0.75, 0.25])
    batches = DataLoader(training, batch_size=64, shuffle=True)

    model = nn.Sequential(nn.Linear(64, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Dropout(0.2), nn.Linear(128, 10))
    optimizer = ct.optim.AdamW(model.parameters(), lr=1e-2)
    schedule = ct.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)

    for epoch in range(1, EPOCHS + 1):
        total = 0.0
        for x, y in batches:
            loss = nn.functional.cross_entropy(model(x), y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item() * len(y)
        schedule.step()
        print(f"epoch {epoch:2}/{EPOCHS}  loss {total / len(training):.4f}")

    model.eval()
    with ct.no_grad():
        right = sum((model(x).argmax(1) == y).sum().item() for x, y in DataLoader(held_out, batch_size=256))
    print(f"held out: {right} of {len(held_out)} right, {right / len(held_out):.1%}")
    return right / len(held_out)


if __name__ == "__main__":
    main()
