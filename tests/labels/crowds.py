"""Simulated crowds, and the model of skill written plainly with a full table for each voter."""

import numpy as np

import votecast as vc


def crowd(skills, items=400, classes=2, seed=0):
    """Items x voters answers with independent errors, and the truths."""
    rng = np.random.default_rng(seed)
    truths, shape = rng.integers(classes, size=items), (items, len(skills))
    wrong = (truths[:, None] + rng.integers(1, classes, shape)) % classes
    return np.where(rng.random(shape) < skills, truths[:, None], wrong), truths


def named(answers, truths=None, known=None, **options):
    """The first `known` items have their truth."""
    if truths is not None and known is not None:
        truths = [*truths[:known], *[None] * (len(truths) - known)]
    voters = [f"w{voter}" for voter in range(np.shape(answers)[1])]
    return vc.Votes(answers, truths, voters=voters, **options)


def accuracy(table, truths, start=0):
    return np.mean((table["answer"].to_numpy() == truths.astype(str))[start:])


def plain_posterior(answers, classes, truths):
    """`truths` belong to the first items."""
    said, eye, known = np.eye(classes)[answers], np.eye(classes), len(truths)
    beliefs, weights = said.mean(axis=1), np.where(np.arange(len(answers)) < known, 5, 1)
    for _ in range(200):
        beliefs[:known] = eye[truths]
        counts = np.einsum("i,ivs,it->vst", weights, said, beliefs)
        right, votes = np.einsum("vss->v", counts), counts.sum(axis=(1, 2))
        above = right - (counts.sum(axis=2) * counts.sum(axis=1)).sum(axis=1) / votes
        room = votes - (counts.sum(axis=1) ** 2).sum(axis=1) / votes
        parts = np.clip(2 * above / room / (above.sum() / room.sum()), 0.01, 1)
        shares = np.average(said, axis=1, weights=parts)
        skill = ((right + 2 * right.sum() / votes.sum()) / (votes + 2))[:, None, None]
        counts += 2 * (skill * eye + (1 - skill) * (1 - eye) / (classes - 1))
        logs = np.log(counts / counts.sum(axis=1, keepdims=True))
        posterior = np.exp(np.einsum("ivs,vst->it", said, logs)) * (beliefs.sum(axis=0) + 1)
        posterior /= posterior.sum(axis=1, keepdims=True)
        beliefs = (shares + posterior) / 2
    return posterior
