"""The exact test behind `pass_rate_drop` and `unsupported_claims`, and the interval around a pass rate."""

import math


def mcnemar_p(*, worse: int, better: int) -> float:
    """One-sided and exact: the chance of so many flips for the worse, were each flip a fair coin."""
    flips = worse + better
    log_all = math.lgamma(flips + 1) - flips * math.log(2)
    ways = (math.exp(log_all - math.lgamma(k + 1) - math.lgamma(flips - k + 1)) for k in range(better + 1))
    return min(1.0, math.fsum(ways))


def wilson_interval(passed: int, total: int, z: float = 1.96) -> tuple[float, float]:
    """A 95% interval by default. Unlike the textbook one, it holds up at 0%, at 100% and on few queries."""
    if not total:
        return 0.0, 1.0
    centre = (passed + z * z / 2) / (total + z * z)
    reach = z * math.sqrt(passed * (total - passed) / total + z * z / 4) / (total + z * z)
    return max(0.0, centre - reach), min(1.0, centre + reach)
