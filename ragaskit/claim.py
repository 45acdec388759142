"""A published statement about a metric, kept exactly as it was printed."""

import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction

from ragaskit.errors import InputError

_NUMBER = re.compile(r"(\d{0,3})(?:[.,](\d{1,20}))?\s*(%?)")


@dataclass(frozen=True)
class Printed:
    """A number with the precision that its digits state: `0.40` is not `0.4`."""

    text: str
    value: Fraction
    unit: Fraction  # the worth of the last digit

    @classmethod
    def parse(cls, text: str) -> "Printed":
        match = _NUMBER.fullmatch(unicodedata.normalize("NFKC", text).strip())
        if not match or not (match[1] or match[2]):
            raise InputError(f"{text!r} is not a score such as 0.40, 0,40 or 40%")
        whole, decimals, percent = match.groups("")
        unit = Fraction(1, 10 ** len(decimals) * (100 if percent else 1))
        return cls(text.strip(), int(whole + decimals) * unit, unit)


@dataclass(frozen=True)
class Quote:
    """One number of a claim, and whose it is said to be."""

    number: Printed
    label: str | None = None  # the configuration as the author wrote it
    config: str | None = None  # the study's name for it; None when it could not be tied


@dataclass(frozen=True)
class Claim:
    """One quote states a level. Two state a change from the first to the second."""

    text: str
    metric: str  # the study's or the catalogue's name, else the author's
    quotes: tuple[Quote] | tuple[Quote, Quote]
    questions: int | None = None  # the count that the author stated
    source: str | None = None  # such as "README.md:12"
