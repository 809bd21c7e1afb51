"""Write three-models.csv: a simulated pilot of three language models, with tokens.

No model was asked. Each question has a difficulty, which each model feels with a quirk of its own,
and one tempting wrong answer. Larger models, harder questions and wrong answers take more tokens.
"""

import csv
from pathlib import Path

import numpy as np

QUESTIONS, VOTES = 200, 16
MODELS = {"small": (4.6, 250), "medium": (5.2, 400), "large": (5.8, 600)}  # ability, usual tokens

rng = np.random.default_rng(0)
with Path(__file__).with_name("three-models.csv").open("w", newline="") as file:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["item", "model", "answer", "truth", "tokens"])
    for item in range(QUESTIONS):
        difficulty, truth = rng.normal(0, 4), rng.integers(10, 90)
        for model, (ability, usual) in MODELS.items():
            chance = 1 / (1 + np.exp(difficulty + rng.normal(0, 0.7) - ability))
            right = rng.random(VOTES) < chance
            slips = np.where(rng.random(VOTES) < 0.3, 1, rng.integers(2, 10, VOTES))
            tokens = usual * np.exp(rng.normal(0.08 * difficulty + 0.3 * ~right, 0.3))
            for answer, length in zip(truth + slips * ~right, tokens, strict=True):
                writer.writerow([item, model, answer, truth, round(length)])
