"""Tables of what the test of pass rates finds and costs, over simulated nights."""

import argparse
from collections.abc import Iterable, Sequence
from statistics import mean

from tests.support.nights import NOISES, Namespace, named_share, quiet_nights, staying_and_mending


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |")


def percent(shares: Iterable[float]) -> str:
    return f"{mean(shares):.1%}"


def falls(seeds: Sequence[int]) -> None:
    row("Wrong at random", "Named in five nights, falling to 50% wrong", "To 70%", "To 100%, on the first night")
    for name, noise in NOISES.items():
        cells = (
            percent(named_share(Namespace.locked(noise, f"{to} {seed}"), to=to, nights=nights) for seed in seeds)
            for to, nights in ((0.5, 5), (0.7, 5), (1.0, 1))
        )
        row(name, *cells)


def breaks(seeds: Sequence[int]) -> None:
    sizes = (1, 3, 10, 200)
    row("Broken outright, with one answer a query in the baseline", *(f"{size} queries" for size in sizes))
    for name in ("never", "10% of the time"):
        cells = (
            percent(
                named_share(Namespace.locked(NOISES[name], str(seed), queries=size, answers=1), to=1, nights=1)
                for seed in seeds
            )
            for size in sizes
        )
        row(name, *cells)


def returns(seeds: Sequence[int]) -> None:
    row("Wrong at random", "Fell to", "Stays named, of nights", "Back on the night it is mended")
    for name, to in (("never", 0.5), ("never", 1.0), ("10% of the time", 0.7), ("10% of the time", 1.0)):
        stayed, back = zip(
            *(staying_and_mending(Namespace.locked(NOISES[name], str(seed)), to=to) for seed in seeds), strict=True
        )
        row(name, f"{to:.0%}", percent(stayed), percent(back))


def years(seeds: Sequence[int]) -> None:
    row("Wrong at random", "Queries", "False in a quiet year, by seed", "Calls a query", "On the worst night")
    for name, size in [*((name, 200) for name in NOISES), ("10% of the time", 10)]:
        namespaces = (Namespace.locked(NOISES[name], str(seed), queries=size) for seed in seeds)
        false, calls, worst = zip(*map(quiet_nights, namespaces), strict=True)
        row(name, size, ", ".join(map(str, false)), f"{mean(calls):.2f}", f"{max(worst):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=200, help="the constants were chosen on seeds below 200")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--years", type=int, default=1)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for table in (falls, breaks, returns):
        table(seeds)
        print()
    years(range(options.first_seed, options.first_seed + options.years))


if __name__ == "__main__":
    main()
