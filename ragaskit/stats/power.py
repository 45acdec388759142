"""How many questions it takes to see a gain, four times in five."""

import math
from dataclasses import dataclass

from scipy import special

from ragaskit.stats import Z

_REACH = Z + 0.8416212335729143  # standard errors between no effect and one found 80% of the time
_FEWEST_QUESTIONS = 20  # below this the formula was not found to hold


@dataclass(frozen=True)
class Spread:
    """The variance of one question's difference between two configurations."""

    between_questions: float  # the part that replays cannot shrink
    between_replays: float = 0.0  # both sides' judge noise, in one replay
    all_or_nothing: bool = False

    def variance(self, gain: float, replays: int) -> float:
        # With scores of 0 or 1, a gain can come only from that share of questions jumping.
        least = gain * (1 - gain) if self.all_or_nothing else 0.0
        return max(self.between_questions + self.between_replays / replays, least)

    def detectable(self, questions: int, replays: int = 1) -> float:
        gain = _REACH * math.sqrt(questions * self.variance(0, replays) + 2) / questions
        if self.all_or_nothing:
            # The same equation with the least variance, gain·(1 − gain), is a quadratic.
            c = _REACH**2
            root = math.sqrt(c**2 + 8 * c * (1 + c / questions))
            gain = max(gain, (c + root) / (2 * (questions + c)))
        return min(gain, 1.0)

    def questions_needed(self, gain: float, replays: int = 1) -> int:
        c, v = _REACH**2, self.variance(gain, replays)
        needed = (c * v + math.sqrt((c * v) ** 2 + 8 * c * gain**2)) / (2 * gain**2)
        return max(math.ceil(needed), _FEWEST_QUESTIONS)

    def power(self, gain: float, questions: int, replays: int = 1) -> float:
        error = math.sqrt(questions * self.variance(gain, replays) + 2) / questions
        return float(special.ndtr(gain / error - Z))
