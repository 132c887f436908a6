"""One strategy and one seed, round by round. Each round is saved, so an interrupted run resumes."""

import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.evaluation.cost import EVIDENCE_COLUMNS, BoxForecast, Evidence, Outcome, Rates
from nextlabel.evaluation.curves import kl_divergence
from nextlabel.evaluation.stopping import StoppingRules
from nextlabel.formats.bundle import Bundle
from nextlabel.formats.predictions import Predictions
from nextlabel.formats.tables import dict_csv_text
from nextlabel.geometry.arrays import Ints
from nextlabel.selection.batch import pick_count
from nextlabel.selection.pool import Metric, Options, Picks, Pool
from nextlabel.selection.registry import find_strategy
from nextlabel.simulation.tile_world import TileWorld

FULL = "full"
SHARED = "random"  # round 0 of every strategy


@dataclass(frozen=True)
class Plan:
    initial: int
    batch: int
    rounds: int
    metric: Metric = Metric.CORRELATION
    steps: int | None = None
    stop: StoppingRules = field(default_factory=StoppingRules)


class Replay:
    """`folder` holds `rounds.json`, which is replaced in one step, and the last round's predictions."""

    def __init__(self, world: TileWorld, plan: Plan, strategy: str, seed: int, folder: Path) -> None:
        self._world, self._plan, self._strategy, self._seed, self._folder = (
            world,
            plan,
            strategy,
            seed,
            folder,
        )
        saved = folder / "rounds.json"
        self._rounds: list[dict[str, Any]] = json.loads(saved.read_text()) if saved.exists() else []

    def start_from(self, shared: "Replay") -> None:
        if not self._rounds:
            shutil.copytree(shared._folder, self._folder, dirs_exist_ok=True)
            self._rounds = list(shared._rounds)

    def play(self, rounds: int, report: Callable[[float], None]) -> None:
        """Until round number `rounds` is done, a stopping rule is met or nothing is left to pick."""
        while len(self._rounds) <= rounds and not self._has_stopped():
            if not self._play_round(lambda done: report((len(self._rounds) + done) / (rounds + 1))):
                break
        report(1)

    def _has_stopped(self) -> bool:
        last = self._rounds[-1]["result"] if self._rounds else None
        return bool(last and self._plan.stop.reason(last["validation_score"], last["round"], last["cost"]))

    def _picked(self) -> Ints:
        return np.array([row for each in self._rounds for row in each["rows"]], np.intp)

    def _model_folder(self, number: int) -> Path:
        return self._folder / f"round-{number}"

    def _play_round(self, report: Callable[[float], None]) -> bool:
        world, number, rates = self._world, len(self._rounds), Rates()
        labelled = np.zeros(world.size, bool)
        labelled[self._picked()] = True
        bundles = [Bundle(self._model_folder(number - 1))] if number else []
        predictions = Predictions([(bundle, part) for bundle in bundles for part in range(len(bundle))])
        shown = predictions.shown() if number else None
        forecast = BoxForecast.fit(
            [
                Outcome(np.reshape(each["evidence"], (-1, EVIDENCE_COLUMNS)), np.array(each["boxes"]))
                for each in self._rounds
            ]
        )
        if self._strategy == FULL:
            picks = Picks(np.arange(world.size), np.zeros(world.size))
        else:
            strategy = find_strategy(self._strategy if number else SHARED)
            inputs = {name: predictions[name] for name in strategy.needs}
            pool = Pool(labelled, shown=shown, classes=len(world.classes), **inputs)
            size = self._plan.batch if number else self._plan.initial
            picks = pick_count(strategy, pool, size, Options(self._plan.metric, self._seed))
        if not len(picks.rows):
            return False
        evidence = Evidence(labelled, shown, predictions["probabilities"] if number else None).of(picks.rows)
        estimate = forecast.estimate(evidence, rates)

        rows = np.concatenate([self._picked(), picks.rows])
        answers = world.answer(rows)
        validation, test = world.retrain(
            answers, self._seed, self._plan.steps, self._model_folder(number), self._strategy != FULL, report
        )
        boxes = int(answers.new_boxes.sum())
        result: dict[str, Any] = {
            "round": number,
            "items": len(rows),
            "boxes": boxes,
            "cost": rates.cost(len(rows), boxes),
        }
        for prefix, score in (("score", test), ("validation_score", validation)):
            result |= {prefix: score.mean} | {
                f"{prefix}_{name}": score.by_class.get(name) for name in world.classes
            }
        result |= {"populated": answers.populated}
        result |= {
            f"count_{name}": int(count)
            for name, count in zip(world.classes, answers.class_counts, strict=True)
        }
        result["kl_uniform"] = kl_divergence(answers.class_counts, np.ones(len(world.classes)))
        result["kl_pool"] = kl_divergence(answers.class_counts, world.pool_class_counts)
        result |= {f"estimated_{name}": asdict(estimate)[name] for name in ("boxes", "cost", "low", "high")}
        self._save(
            {
                "result": result,
                "rows": picks.rows.tolist(),
                "scores": picks.scores.tolist(),
                "evidence": evidence.ravel().tolist(),
                "boxes": answers.new_boxes[-len(picks.rows) :].tolist(),
            }
        )
        return True

    def _save(self, round_: dict[str, Any]) -> None:
        self._rounds.append(round_)
        staging = self._folder / "rounds.partial"
        staging.write_text(json.dumps(self._rounds))
        staging.replace(self._folder / "rounds.json")
        shutil.rmtree(self._model_folder(len(self._rounds) - 2), ignore_errors=True)

    def results(self) -> list[dict[str, Any]]:
        return [{"strategy": self._strategy, "seed": self._seed} | each["result"] for each in self._rounds]

    def publish(self, folder: Path) -> None:
        """What someone needs to check the results: the picks, and the last model's test predictions."""
        folder.mkdir(parents=True, exist_ok=True)
        picks = [
            {"round": number} | place | {"score": score, "new_boxes": boxes}
            for number, each in enumerate(self._rounds)
            for place, score, boxes in zip(
                self._world.describe(np.array(each["rows"])), each["scores"], each["boxes"], strict=True
            )
        ]
        (folder / "picks.csv").write_text(dict_csv_text(picks), encoding="utf-8")
        shutil.copy(self._model_folder(len(self._rounds) - 1) / "predictions.csv", folder)
