"""Write crowd.csv: 20 simulated workers sort 600 invented tickets, five workers to a ticket.

Workers differ in care and tickets in difficulty. Four workers guess and two always give one answer.
A random 150 of the tickets have their truth.
"""

from pathlib import Path

import numpy as np
import polars as pl

TICKETS, VOTES, TRUTHS = 600, 5, 150
TOPICS = np.array(["billing", "delivery", "refund", "account"])
CARE = np.array([3.5] * 4 + [2.2] * 5 + [1.3] * 5 + [0.0] * 6)

rng = np.random.default_rng(0)
truths = rng.choice(len(TOPICS), TICKETS, p=[0.35, 0.3, 0.2, 0.15])
ease = rng.lognormal(0, 0.35, TICKETS)
tickets = np.repeat(np.arange(TICKETS), VOTES)
workers = np.argsort(rng.random((TICKETS, len(CARE))), axis=1)[:, :VOTES].ravel()

appeal = rng.gumbel(size=(len(tickets), len(TOPICS)))
appeal[np.arange(len(tickets)), truths[tickets]] += CARE[workers] * ease[tickets]
answers = np.where(workers >= len(CARE) - 2, 0, appeal.argmax(axis=1))
known = rng.permutation(TICKETS) < TRUTHS
names = rng.permutation(len(CARE)) + 1

pl.DataFrame(
    {
        "item": [f"t{ticket + 1:03}" for ticket in tickets],
        "worker": [f"w{name:02}" for name in names[workers]],
        "answer": TOPICS[answers],
        "truth": np.where(known[tickets], TOPICS[truths[tickets]], ""),
    }
).with_columns(pl.col("truth").replace("", None)).write_csv(Path(__file__).with_name("crowd.csv"))
