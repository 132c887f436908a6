"""Reporting how much of a long piece of work is done."""

from collections.abc import Callable

Progress = Callable[[float], None]  # takes the share that is done


def counting(total: float, report: Progress) -> Callable[[float], None]:
    """A function to call with each amount of the `total` as it is finished."""
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done
        done += amount
        report(min(done / total, 1))

    return advance
