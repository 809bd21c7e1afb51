"""Notes on a source that every result drawn from it must carry."""

from votecast.votes.record import Record


def source_cautions(record: Record) -> list[str]:
    notes = []
    if record.marks_only:
        notes.append(
            "There are only right/wrong marks, so all wrong votes count as one answer. Beyond "
            "one vote every accuracy is a lower bound: wrong answers that differ split their vote."
        )
    if record.stopped_early:
        notes.append(
            "These votes were stopped early, so the curve is biased: an item's votes ended when "
            "they happened to agree. For a curve, sample a fixed size."
        )
    return notes
