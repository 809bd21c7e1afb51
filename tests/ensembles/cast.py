"""Reading back who voted for what."""


def cast(votes):
    """{(item, voter): answer}"""
    record = votes._record
    table, tally = record.table, record.tally
    items, voters = record.ids.gather(table.items), record.voters.names.gather(table.voters)
    answers = tally.spellings.gather(tally.labels[table.answers])
    assert (table.answers >= 0).all(), "a member's vote is never a blank"
    return dict(zip(zip(items, voters, strict=True), answers, strict=True))


def truths(votes):
    return dict(zip(votes._record.ids, votes._record.truths, strict=True))


def notes(votes):
    return "\n".join(votes.notes)
