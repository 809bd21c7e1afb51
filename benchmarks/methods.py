"""Scores and tokens

Gains are points over the plain vote, with our weights scored on held-out items. scorio runs at its
defaults on 60 draws an item (noise about 0.4), with scores as probabilities. **The verifier is
simulated** (independent normal scores, AUC 0.87, on real GPQA votes), which flatters every method.
Useless scores are noise on real votes; the recommended method is then scored on new noise, at its
worst of 4, 16 and 64 votes. Sampling error uses weights so steep that exact best-of-n is the
answer.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import log_expit, ndtri
from scorio import aggregate

import votecast as vc
from benchmarks.harness import DATA, Row, best_seconds, duration
from votecast.analysis.combine.curves import weighted_blocks
from votecast.analysis.combine.learn import Learned
from votecast.analysis.combine.rows import Rows
from votecast.analysis.combine.study import MethodStudy, study_methods
from votecast.analysis.combine.weighting import Weighting
from votecast.base.text import points, points_span
from votecast.votes.votes import record_of

RUNS, DRAWS, SIZE = 100, 60, 16
PEERS = {
    "best-of-n": aggregate.best_of_n,
    "sum": aggregate.weighted_majority_vote,
    "softmax": aggregate.softmax_weighted_vote,
    "rank": aggregate.rank_weighted_vote,
    "filtered": aggregate.filtered_vote,
}


def frame_of(name: str) -> pl.DataFrame:
    texts = dict.fromkeys(("item", "answer", "truth"), pl.String)
    return pl.read_csv(DATA / "tokens" / f"{name}.csv", schema_overrides=texts)


def votes_of(frame: pl.DataFrame, scores: np.ndarray | pl.Series) -> vc.Votes:
    return vc.read(frame.select("item", "answer", "truth", score=scores), score="score")


def study_of(votes: vc.Votes) -> MethodStudy:
    return study_methods(record_of(votes), draw="fresh", ties="split")


def weighted_curve(votes: vc.Votes, weighting: Weighting, sizes: np.ndarray) -> np.ndarray:
    rows = Rows.scored(record_of(votes), "weighted")
    learned = Learned(weighting, np.full(len(rows.items), weighting.slope))
    blocks = weighted_blocks(rows, learned, sizes, "fresh", "split")
    return np.concatenate([chances for _, chances in blocks]).mean(axis=0)


def sampling_error(frame: pl.DataFrame) -> float:
    ranks = frame.select(pl.col("tokens").rank("ordinal").over("item"))["tokens"]
    votes = votes_of(frame, ranks)
    exact = vc.curve(votes, combine="best")
    sampled = weighted_curve(votes, Weighting("score", 1.0), exact["size"].to_numpy())
    return 100 * float(np.abs(sampled - exact["accuracy"].to_numpy()).max())


def useless_losses(frame: pl.DataFrame, seed: int) -> tuple[float, float]:
    """What the recommended method loses, and what always taking the best score would."""
    first, second = np.random.default_rng(seed).normal(size=(2, len(frame)))
    study, votes = study_of(votes_of(frame, first)), votes_of(frame, second)
    sizes = np.array([4, 16, 64])
    curves = {c: vc.curve(votes, combine=c, sizes=sizes)["accuracy"] for c in ("vote", "best")}
    if study.winner == "weighted":
        curves["weighted"] = pl.Series(weighted_curve(votes, study.weighting, sizes))
    return tuple(100 * (curves["vote"] - curves[name]).max() for name in (study.winner, "best"))


def beside_scorio(frame: pl.DataFrame) -> str:
    """The frame's scores are logarithms."""
    study = study_of(votes_of(frame, frame["score"]))
    ours = {name: points(curve["gain"][SIZE - 1]) for name, curve in study.curves.items()}
    rng, answers, scores, truths = np.random.default_rng(0), [], [], []
    for item in frame.drop_nulls("score").partition_by("item"):
        drawn = rng.random((DRAWS, len(item))).argsort(axis=1)[:, :SIZE]
        answers.append(item["answer"].to_numpy()[drawn])
        scores.append(item["score"].exp().to_numpy()[drawn])
        truths += [item["truth"][0]] * DRAWS
    answers, scores = np.vstack(answers), np.vstack(scores)
    vote = np.mean(aggregate.majority_vote(answers) == truths)
    theirs = (
        f"{name} {points(np.mean(peer(answers, scores) == truths) - vote)}"
        for name, peer in PEERS.items()
    )
    return (
        f"recommended ({study.winner}) {ours[study.winner]}; best {ours['best']}, weighted "
        f"{ours['weighted']}; scorio: {', '.join(theirs)}"
    )


def run() -> Iterator[Row]:
    llama, qwen, aime = map(frame_of, ("gpqa-llama3", "gpqa-qwen2.5", "aime2024-qwen3"))
    models = aime.partition_by("model", as_dict=True)
    votes = votes_of(llama, llama["score"])
    best, vote = best_seconds(
        lambda: vc.curve(votes, combine="best"), lambda: vc.curve(votes), repeats=20
    )
    what = f"Best-of-n curve, {len(votes)} items x 64 votes: time over the vote's"
    yield Row(what, f"{best / vote:.2f} ({duration(best)})", "at most 3", best <= 3 * vote)
    error = max(map(sampling_error, (llama, qwen, *models.values())))
    yield Row(
        "Largest error of a sampled curve", f"{error:.2f} points", "at most 0.3", error <= 0.3
    )

    frames = (llama, qwen, models["1.7B",], models["8B",])
    ours, always = np.array([useless_losses(frames[run % 4], run) for run in range(RUNS)]).T
    yield Row(
        f"Useless scores, {RUNS} runs: mean and worst loss of the recommended method",
        f"{ours.mean():.2f}, {ours.max():.2f} (always best-of-n: {always.mean():.1f}, "
        f"{always.max():.1f})",
        "at most 0.05, 0.5",
        bool(ours.mean() <= 0.05 and ours.max() <= 0.5),
    )

    right = (qwen["answer"] == qwen["truth"]).fill_null(False).to_numpy()
    verifier = np.sqrt(2) * ndtri(0.87) * right + np.random.default_rng(0).normal(size=len(right))
    for name, frame in {
        "Llama 3's log-probability": llama,
        "Qwen 2.5's log-probability": qwen,
        "a simulated verifier": qwen.with_columns(score=log_expit(verifier - 0.8)),
    }.items():
        yield Row(f"Gain at {SIZE} votes from {name}", beside_scorio(frame))

    at_four = (
        f"{model} {points(study_of(vc.read(frame, tokens='tokens')).curves['weighted']['gain'][3])}"
        for (model,), frame in models.items()
    )
    yield Row("Gain from length at 4 votes, Qwen3 on AIME 2024", ", ".join(at_four))
    pooled = aime.with_columns(question="item", item=pl.col("model") + pl.col("item")).drop("model")
    study = study_of(vc.read(pooled, tokens="tokens", cluster="question"))
    yield Row(
        "The four models together, clustered by question: mean gain over 2 to 32 votes",
        f"{points_span(study.contest.entries['weighted'].gain)}; 4 votes are worth "
        f"{study.curves['weighted']['worth'][3]}",
    )
