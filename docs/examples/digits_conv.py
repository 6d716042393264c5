"""Train a convolutional classifier on scikit-learn's 8x8 handwritten digits, and score it on an unseen quarter."""

from sklearn.datasets import load_digits

import ctensor as ct
from ctensor import nn
from ctensor.utils.data import DataLoader, TensorDataset, random_split

EPOCHS = 15


def main():
    ct.manual_seed(0)
    data = load_digits()
    digits = TensorDataset(ct.tensor(data.images / 16, dtype=ct.float32).unsqueeze(1), ct.tensor(data.target))
    training, held_out = random_split(digits, [0.75, 0.25])
    batches = DataLoader(training, batch_size=32, shuffle=True)

    model = nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(32, 32, 3, stride=2, padding=1),  # 8x8 to 4x4
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(0.3),
        nn.Linear(32 * 4 * 4, 10),
    )
    optimizer = ct.optim.AdamW(model.parameters(), lr=5e-3)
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
