"""Figures 4 and 5: items of two kinds, on which accuracy passes its limit and comes back."""

import numpy as np

from votecast import plots
from votecast.paper.exhibit import Exhibit, Value, canvas
from votecast.report.matrix_charts import draw_distribution
from votecast.theory import ItemAccuracies

_ITEMS = ItemAccuracies([0.7, 0.4], item_weights=[0.6, 0.4])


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
        law = _ITEMS.distribution(size, redraw="occurrence", occurrences=100)
        distance = law.normal_distance
        draw_distribution(law, axes).set_title(f"$T$ = {size}, distance {distance:.3f}", pad=22)
        values.append(Value(f"distance from the normal at size {size}", "near 0", distance))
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
    plots.curve(_ITEMS, ax=axes)
    sizes = np.arange(1, 1002, 2)
    accuracy = _ITEMS.accuracy(sizes)
    values = [
        Value("single", "below the limit", _ITEMS.single),
        Value("best size", None, int(sizes[accuracy.argmax()])),
        Value("accuracy at the best size", "above the limit", float(accuracy.max())),
        Value("limit", None, _ITEMS.limit),
    ]
    return Exhibit("figure-5", title, values, figure)
