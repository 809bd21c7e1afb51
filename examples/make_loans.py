"""Write loans.csv: 400 invented loans, with an id, text columns and gaps."""

from pathlib import Path

import numpy as np
import polars as pl

ROWS = 400
PURPOSES = {"car": 0.5, "home": 1.5, "study": 0.0, "travel": -2.0}

rng = np.random.default_rng(0)
income = np.round(rng.lognormal(3.7, 0.4, ROWS), 1)
amount = np.round(rng.lognormal(2.5, 0.6, ROWS), 1)
years_employed = rng.integers(0, 25, ROWS)
purpose = rng.choice(list(PURPOSES), ROWS)
odds = (
    3 * np.log(income / amount / 4)
    + 0.15 * (years_employed - 8)
    + np.array([PURPOSES[name] for name in purpose])
)
pl.DataFrame(
    {
        "loan": [f"L{number:04}" for number in range(1, ROWS + 1)],
        "income": pl.Series(np.where(rng.random(ROWS) < 0.05, np.nan, income), nan_to_null=True),
        "amount": amount,
        "years_employed": years_employed,
        "purpose": purpose,
        "branch": rng.choice(["east", "north", "west"], ROWS),
        "repaid": np.where(odds + rng.logistic(0, 0.6, ROWS) > 0, "yes", "no"),
    }
).write_csv(Path(__file__).with_name("loans.csv"))
