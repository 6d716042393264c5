"""Gaussian process regression: how did the air's CO2 at Mauna Loa go on after 1990, given the years before?

The data are Keeling and Whorf's weekly measurements, which statsmodels ships. The kernel's scales are fitted by the
gradient of the marginal likelihood, through a Cholesky factorisation.
"""

import argparse
import math

from matplotlib.figure import Figure
from statsmodels.datasets import co2

import ctensor as ct

STEPS = 150
LAST_KNOWN_YEAR = 1990
# Sizes are in ppm, and lengths in years.
FIRST_GUESS = {
    "trend size": 50,
    "trend length": 50,
    "season size": 3,
    "season width": 1,
    "wiggle size": 0.5,
    "wiggle length": 1,
    "noise": 0.3,
}


def load():
    """Return the middle of every other month, in years, and that month's mean concentration."""
    months = co2.load_pandas().data["co2"].resample("MS").mean().dropna()[::2]
    years = months.index.year + (months.index.month - 0.5) / 12
    return ct.tensor(years.to_numpy()), ct.tensor(months.to_numpy())


def covariance(s, t, scales):
    """A slow trend, a yearly cycle, and wiggles."""
    trend_size, trend_length, season_size, season_width, wiggle_size, wiggle_length, _ = scales
    gaps = ct.cdist(s[:, None], t[:, None])
    return (
        trend_size**2 * ct.exp(-((gaps / trend_length) ** 2) / 2)
        + season_size**2 * ct.exp(-2 * (ct.sin(math.pi * gaps) / season_width) ** 2)
        + wiggle_size**2 * ct.exp(-gaps / wiggle_length)
    )


def factorise(t, y, scales):
    """Return the Cholesky factor L of the data's covariance, and the centred data whitened by it."""
    lower = ct.linalg.cholesky(covariance(t, t, scales) + scales[-1] ** 2 * ct.eye(len(t), dtype=t.dtype))
    return lower, ct.linalg.solve_triangular(lower, (y - y.mean())[:, None], upper=False)[:, 0]


def log_likelihood(t, y, scales):
    lower, whitened = factorise(t, y, scales)
    return -whitened.square().sum() / 2 - lower.diagonal().log().sum() - len(t) / 2 * math.log(2 * math.pi)


def fit(t, y):
    logarithms = ct.tensor(list(FIRST_GUESS.values()), dtype=t.dtype).log().requires_grad_()
    optimizer = ct.optim.Adam([logarithms], lr=0.1)
    for step in range(STEPS + 1):
        loss = -log_likelihood(t, y, logarithms.exp())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 50 == 0:
            print(f"step {step:3}/{STEPS}  log likelihood {-loss:.3f}")
    return logarithms.detach().exp()


def predict(t, y, scales, times):
    """Return the mean and the standard deviation of a measurement at each of `times`."""
    lower, whitened = factorise(t, y, scales)
    cross = ct.linalg.solve_triangular(lower, covariance(t, times, scales), upper=False)
    prior = covariance(times[:1], times[:1], scales)[0] + scales[-1] ** 2
    return y.mean() + whitened @ cross, (prior - cross.square().sum(0)).sqrt()


def main(path):
    t, y = load()
    known = t < LAST_KNOWN_YEAR + 1
    scales = fit(t[known], y[known])
    for name, scale in zip(FIRST_GUESS, scales, strict=True):
        print(f"{name:14}{scale:8.3f}")

    times = ct.linspace(1980, 2002, 500, dtype=t.dtype)
    mean, deviation = predict(t[known], y[known], scales, times)
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots(
        subplot_kw={"xlabel": "year", "ylabel": "CO2 (ppm)", "xlim": (1980, 2002), "ylim": (330, 385)}
    )
    axes.fill_between(times, mean - 2 * deviation, mean + 2 * deviation, alpha=0.25, label="2 standard deviations")
    axes.plot(times, mean, linewidth=1, label="prediction")
    axes.plot(t[known], y[known], "k.", markersize=4, label="fitted")
    axes.plot(t[~known], y[~known], "r.", markersize=4, label="held out")
    axes.set_xticks(range(1980, 2003, 2))
    axes.legend()
    figure.savefig(path)
    print(f"wrote {path}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Fit a Gaussian process to CO2 measurements, and plot its forecast.")
    parser.add_argument("--plot", default="gaussian_process.png", help="the file to write")
    main(parser.parse_args().plot)
