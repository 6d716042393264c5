"""Fit a Cox proportional hazards model: how does the risk of death after a heart transplant depend on age?

The data are the 69 Stanford patients of Miller (1976), which statsmodels ships.
"""

from statsmodels.datasets import heart

import ctensor as ct

STEPS = 300


def load():
    """Return the covariates, the days of follow-up, and whether that ended in death."""
    table = heart.load_pandas().data
    age, days, died = (ct.tensor(table[name].to_numpy(float)) for name in ("age", "survival", "censors"))
    decades = (age - 45) / 10
    return ct.stack([decades, decades.square()], 1), days, died == 1


def fit(x, days, died):
    """Maximise the partial likelihood, with Breslow's rule for ties."""
    days, order = days.sort()
    x, died = x[order], died[order]
    # Those at risk on a day are all from the first patient with that day onwards, so tied patients share a risk set.
    first_of_day = ct.searchsorted(days, days)

    beta = ct.zeros(x.size(1), dtype=ct.float64, requires_grad=True)
    optimizer = ct.optim.SGD([beta], lr=0.1, momentum=0.8)
    for step in range(STEPS + 1):
        log_hazard = x @ beta
        log_at_risk = log_hazard.logcumsumexp(0, reverse=True)[first_of_day]
        loss = (log_at_risk - log_hazard)[died].mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 50 == 0:
            print(f"step {step:3}/{STEPS}  loss {loss:.8f}  gradient {beta.grad.norm():.1e}")
    return beta.detach()


if __name__ == "__main__":
    for name, coefficient in zip(("decades over 45", "their square"), fit(*load()), strict=True):
        print(f"{name:16} coefficient {coefficient:.5f}  hazard ratio {coefficient.exp():.3f}")
