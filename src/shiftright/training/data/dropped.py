"""The examples that a run or a test leaves out: how many for each reason, and where they are."""

from dataclasses import dataclass, field

_MAX_PLACES = 20  # that are kept for each reason


@dataclass
class Dropped:
    counts: dict[str, int] = field(default_factory=dict)  # by reason, such as "with an empty side"
    places: dict[str, list[str]] = field(default_factory=dict)  # of the first, such as "line 7"

    def add(self, reason: str, place: str) -> None:
        self.counts[reason] = self.counts.get(reason, 0) + 1
        places = self.places.setdefault(reason, [])
        if place and place not in places and len(places) < _MAX_PLACES:
            places.append(place)

    def located(self) -> dict[str, int]:
        """Return the counts by reason and place, as in "with an empty side, at lines 7, 12"."""
        return {reason + self._where(reason): count for reason, count in self.counts.items()}

    def _where(self, reason: str) -> str:
        if not (places := self.places.get(reason)):
            return ""
        unit, numbers = places[0].split()[0], [place.split()[1] for place in places]
        is_cut = len(places) == _MAX_PLACES and self.counts[reason] > _MAX_PLACES
        more = " and more" if is_cut else ""
        return f", at {unit}{'s' * (len(places) > 1)} {', '.join(numbers)}{more}"
