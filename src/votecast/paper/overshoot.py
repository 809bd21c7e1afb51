"""Figures 4 and 5: items of two kinds, on which accuracy passes its limit and comes back."""

import numpy as np

from votecast.paper.exhibit import BLUE, GREY, INK, ORANGE, Exhibit, Value, canvas, size_axis
from votecast.theory import ItemAccuracies

_ITEMS = ItemAccuracies([0.7, 0.4], item_weights=[0.6, 0.4])
_OCCURRENCES = 100


def figure_4() -> Exhibit:
    title = "Figure 4. The exact distribution of accuracy"
    figure, panels = canvas(
        title,
        "The paper's Figure 4 is equation (10); this draws it, corrected, for 100 of Figure 5's "
        "items. The distance is the total variation. The normal curve fits while many items are "
        "in doubt and fails once few are, however many there are in all.",
        (10.5, 4.2),
        columns=3,
    )
    values = []
    for axes, size in zip(panels, (1, 17, 101), strict=True):
        law = _ITEMS.distribution(size, redraw="occurrence", occurrences=_OCCURRENCES)
        shown = abs(law.values - law.mean) < 4 * law.variance**0.5 + 0.02
        x, distance = law.values[shown], law.normal_distance
        axes.bar(x, law.probabilities[shown], 0.0082, color=BLUE, alpha=0.8, label="exact")
        normal = law.normal_probabilities[shown]
        axes.plot(x, normal, "o-", color=ORANGE, markersize=3, linewidth=1.2, label="normal")
        axes.set(title=f"$T$ = {size}, distance {distance:.3f}", xlabel=r"accuracy $\xi$")
        axes.locator_params(nbins=5)
        values.append(Value(f"distance from the normal at size {size}", "near 0", distance))
    panels[0].set_ylabel(r"$\theta_T(\xi)$")
    panels[-1].legend()
    note = "The paper's claim for 100 items fails when few of them are in doubt."
    return Exhibit("figure-4", title, values, figure, note)


def figure_5() -> Exhibit:
    title = "Figure 5. More votes can be worse"
    figure, axes = canvas(
        title,
        "Reconstructed from the paper's caption: 60% of the items have p = 0.7 and 40% have "
        "p = 0.4. The easy items are won sooner than the hard ones are lost. Odd sizes, exact.",
        (8, 5),
    )
    sizes = np.arange(1, 1002, 2)
    accuracy = _ITEMS.accuracy(sizes)
    best, peak, limit = int(sizes[accuracy.argmax()]), float(accuracy.max()), _ITEMS.limit
    axes.axhline(limit, color=GREY, linestyle="--", linewidth=1)
    axes.plot(sizes, accuracy, color=BLUE)
    axes.plot(
        [1, best], [_ITEMS.single, peak], "o", color=BLUE, markeredgecolor="white", markersize=8
    )
    for text, point, offset, side in (
        (f"one vote, $r$ = {_ITEMS.single:.2f}", (1, _ITEMS.single), (10, -4), "left"),
        (f"peak {peak:.4f} at $T$ = {best}", (best, peak), (0, 9), "center"),
        (rf"limit $\rho_\infty$ = {limit:.1f}", (1001, limit), (0, -15), "right"),
    ):
        axes.annotate(text, point, offset, textcoords="offset points", ha=side, color=INK)
    size_axis(axes, [1, 3, 11, 31, 101, 301, 1001])
    axes.set(ylabel=r"expected accuracy $\mathrm{E}[\rho_T]$", ylim=(0.572, 0.666))
    values = [
        Value("single", "below the limit", _ITEMS.single),
        Value("best size", None, best),
        Value("accuracy at the best size", "above the limit", peak),
        Value("limit", None, limit),
    ]
    return Exhibit("figure-5", title, values, figure)
