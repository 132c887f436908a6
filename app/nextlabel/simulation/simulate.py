"""Replaying several strategies and seeds, side by side."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from nextlabel.formats.tables import dict_csv_text
from nextlabel.processes import CONTEXT, tie_to_parent
from nextlabel.progress import Progress
from nextlabel.simulation.figures import draw_picks, draw_results
from nextlabel.simulation.replay import FULL, SHARED, Plan, Replay
from nextlabel.simulation.summary import curves_of, summary_rows
from nextlabel.simulation.world import World

_progress: Any = None  # in a child: one shared number for each run


@dataclass(frozen=True)
class Simulation:
    world: World
    plan: Plan
    out: Path

    def replay(self, strategy: str, seed: int) -> Replay:
        return Replay(self.world, self.plan, strategy, seed, work_folder(self.out) / strategy / str(seed))

    def play(self, strategy: str, seed: int, slot: int) -> None:
        run, only_first_round = self.replay(strategy, seed), strategy in (SHARED, FULL)
        if not only_first_round:
            run.start_from(self.replay(SHARED, seed))
        run.play(0 if only_first_round else self.plan.rounds, lambda done: _progress.__setitem__(slot, done))


def work_folder(out: Path) -> Path:
    return out / ".work"


def run_simulation(
    simulation: Simulation,
    strategies: Sequence[str],
    seeds: Sequence[int],
    jobs: int | None,
    report: Progress,
) -> list[dict[str, Any]]:
    """Write `results.csv`, `summary.csv`, the figures and each run's files, and return the results."""
    runs = [(strategy, seed) for seed in seeds for strategy in strategies]
    shared = [(SHARED, seed) for seed in seeds if set(strategies) != {FULL}]
    weights = [1] * len(shared) + [simulation.plan.rounds + 1] * len(runs)
    cores = torch.get_num_threads()
    jobs = min(jobs or (1 if torch.cuda.is_available() else cores), len(runs))
    progress = CONTEXT.RawArray("d", len(weights))
    # A pool that notices a killed child, and whose children end with this process.
    with ProcessPoolExecutor(jobs, CONTEXT, _start_child, (progress, max(cores // jobs, 1))) as pool:
        try:
            for first_slot, stage in ((0, shared), (len(shared), runs)):
                pending = {pool.submit(simulation.play, *run, slot) for slot, run in enumerate(stage, first_slot)}
                while pending:
                    finished, pending = wait(pending, timeout=0.25)
                    for future in finished:
                        future.result()
                    report(sum(done * weight for done, weight in zip(progress, weights, strict=True)) / sum(weights))
        except BaseException:
            for child in multiprocessing.active_children():
                child.kill()
            raise

    results = []
    for strategy in strategies:
        for seed in seeds:
            replay = simulation.replay(strategy, seed)
            replay.publish(simulation.out / strategy / str(seed))
            results += replay.results()
    (simulation.out / "results.csv").write_text(dict_csv_text(results), encoding="utf-8")
    curves = curves_of(results)
    (simulation.out / "summary.csv").write_text(dict_csv_text(summary_rows(curves)), encoding="utf-8")
    draw_results(curves, simulation.world.classes, simulation.out / "figures")
    if shared:
        # The first model is the only one that all strategies have in common.
        picks = {name: simulation.replay(name, seeds[0]).picked_rows() for name in strategies if name != FULL}
        embeddings = simulation.replay(SHARED, seeds[0]).predictions()["embeddings"]
        draw_picks(embeddings, picks, simulation.out / "figures" / "picks.png")
    return results


def _start_child(progress: Any, threads: int) -> None:
    global _progress
    _progress = progress
    tie_to_parent()
    torch.set_num_threads(threads)
