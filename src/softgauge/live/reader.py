"""The service reads every message with one feed, which outlives any sensor. These keep it in step."""

from collections.abc import Iterable

from softgauge.tables import Events, Feed


def widened(feed: Feed, newcomer: Feed, tags: Iterable[str], targets: Iterable[str]) -> Feed:
    """The feed after a swap. Senders need not change, and columns that are new are read the `newcomer`'s way."""
    wider, known = feed.model_copy(deep=True), {*feed.tags, *feed.targets}
    wider.tags, wider.targets = list(dict.fromkeys(tags)), list(dict.fromkeys(targets))
    wider.delays |= newcomer.delays
    for ours, theirs in ((wider.history, newcomer.history), (wider.labs, newcomer.labs)):
        ours.sentinels = theirs.sentinels | ours.sentinels
        ours.detection_limits = theirs.detection_limits | ours.detection_limits
        for habit in ("switches", "held", "carried"):
            setattr(ours, habit, sorted({*getattr(ours, habit), *set(getattr(theirs, habit)) - known}))
    return wider


def set_back(feed: Feed, after: int, to: int) -> Feed:
    """The feed once the rows later than `after` are withdrawn. Values held from them must not outrank newer ones."""
    earlier = feed.model_copy(deep=True)
    for series in (*earlier.memory.held.values(), *earlier.memory.carried.values()):
        series.update({name: (to, value) for name, (time, value) in series.items() if time > after})
    return earlier


def carried_until(feed: Feed, events: Events) -> dict[tuple[str, str], int]:
    """For each unit and target whose last result is repeated in every row like these, the time of the latest row."""
    carried = (feed.history if events.readings.height else feed.labs).carried
    return {
        (unit, name): last[name][0] for name in carried for unit, last in feed.memory.carried.items() if name in last
    }
