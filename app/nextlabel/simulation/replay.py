"""One strategy and one seed, round by round. Each round is saved, so an interrupted run resumes."""

import json
import shutil
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.choices import Metric, Scenario
from nextlabel.evaluation.advice import advise
from nextlabel.evaluation.cost import EVIDENCE_COLUMNS, Estimate, Outcome, Rates
from nextlabel.evaluation.curves import kl_divergence
from nextlabel.evaluation.score import Score
from nextlabel.evaluation.stopping import StoppingRules
from nextlabel.formats.bundle import Bundle
from nextlabel.formats.predictions import Predictions
from nextlabel.formats.tables import dict_csv_text
from nextlabel.planning import Outlook
from nextlabel.progress import Progress
from nextlabel.selection.one_pass import Quota
from nextlabel.selection.pool import INPUTS, Options, Picks
from nextlabel.selection.registry import find_strategy
from nextlabel.simulation.world import Answers, Training, World

FULL = "full"
_FULL_EFFORT = 2.0  # it is the yardstick, and an undertrained one would flatter every strategy
SHARED = "shared"  # round 0 of every strategy


@dataclass(frozen=True)
class Plan:
    initial: Quota
    batch: Quota  # a share is of the current drive, or of the pool of tiles
    rounds: int
    metric: Metric = Metric.CORRELATION
    scenario: Scenario | None = None
    shuffle_drives: bool = False
    steps: int | None = None
    ensemble: int = 1
    stop: StoppingRules = field(default_factory=StoppingRules)


class Replay:
    """`folder` holds `rounds.json`, which is replaced in one step, and the last round's model and predictions."""

    def __init__(self, world: World, plan: Plan, strategy: str, seed: int, folder: Path) -> None:
        self._world, self._plan, self._strategy, self._seed, self._folder = (world, plan, strategy, seed, folder)
        saved = folder / "rounds.json"
        self._rounds: list[dict[str, Any]] = json.loads(saved.read_text()) if saved.exists() else []
        self._drives = world.drives
        if world.drives is not None and plan.shuffle_drives:
            self._drives = np.append(0, 1 + np.random.default_rng(seed).permutation(world.drives.max()))[world.drives]

    def _scenario(self) -> Scenario:
        """By default, as in the stream paper: in one pass if the strategy can, or else from the drives so far."""
        if self._drives is None or self._strategy == FULL:
            return Scenario.POOL
        return self._plan.scenario or (
            Scenario.STREAM_BATCH if find_strategy(self._strategy).method else Scenario.POOL_STREAM
        )

    def _outputs(self) -> Collection[str]:
        if self._strategy in (FULL, SHARED):
            return INPUTS if self._strategy == SHARED else ()
        return find_strategy(self._strategy).given(INPUTS).needs

    def start_from(self, shared: "Replay") -> None:
        if not self._rounds:
            shutil.copytree(shared._folder, self._folder, dirs_exist_ok=True)
            self._rounds = list(shared._rounds)

    def play(self, rounds: int, report: Progress) -> None:
        """Until round number `rounds` is done, a stopping rule is met or nothing is left to pick."""
        while len(self._rounds) <= rounds and not self._has_stopped():
            if not self._play_round(lambda done: report((len(self._rounds) + done) / (rounds + 1))):
                break
        report(1)

    def _has_stopped(self) -> bool:
        last = self._rounds[-1]["result"] if self._rounds else None
        return bool(last and self._plan.stop.reason(last["validation_score"], last["round"], last["cost"]))

    def _model_folder(self, number: int) -> Path:
        return self._folder / f"round-{number}"

    def _play_round(self, report: Progress) -> bool:
        world, number = self._world, len(self._rounds)
        earlier = np.array([row for each in self._rounds for row in each["rows"]], np.intp)
        outlook = Outlook(
            np.isin(np.arange(world.size), earlier),
            self._drives,
            len(world.classes),
            self.predictions(),
            self._history() if world.clouds else None,
            Rates(),
            world.clouds,
        )
        picks = self._later_picks(outlook) if number else self._first_picks(outlook)
        if not len(picks.rows):
            return False
        evidence = outlook.evidence.of(picks.rows)
        estimate = outlook.forecast.estimate(evidence, Rates())

        rows, plan = np.concatenate([earlier, picks.rows]), self._plan
        answers, folders = world.answer(rows), (self._model_folder(number), self._model_folder(number - 1))
        effort = _FULL_EFFORT if self._strategy == FULL else 1
        scores = world.retrain(
            rows, Training(self._seed, plan.steps, effort, plan.ensemble, self._outputs(), *folders, report)
        )
        self._save(
            {
                "result": self._result(answers, *scores, estimate),
                "rows": picks.rows.tolist(),
                "scores": picks.scores.tolist(),
                "evidence": evidence.ravel().tolist(),
                "boxes": answers.new_boxes[len(earlier) :].tolist(),
            }
        )
        return True

    def predictions(self) -> Predictions:
        """The latest model's, for the pool."""
        return Predictions.of(Bundle(self._model_folder(len(self._rounds) - 1))) if self._rounds else Predictions([])

    def _first_picks(self, outlook: Outlook) -> Picks:
        if self._strategy == FULL:
            rows = np.arange(self._world.size)
        elif self._drives is not None:
            rows = np.flatnonzero(self._drives == 0)
        else:
            random, size = find_strategy("random"), self._plan.initial.after(self._world.size)
            return outlook.pick(random, outlook.pool_for(random), size, Options(seed=self._seed))
        return Picks(rows, np.zeros(len(rows)))

    def _later_picks(self, outlook: Outlook) -> Picks:
        number, scenario = len(self._rounds), self._scenario()
        strategy = find_strategy(self._strategy).given(outlook.available)
        whole = self._world.size if self._drives is None else int(np.count_nonzero(self._drives == number))
        options = Options(self._plan.metric, self._seed * 1000 + number, scenario, fill=False)
        pool = outlook.pool_for(strategy).seen_in(scenario, number)
        return outlook.pick(strategy, pool, self._plan.batch.after(whole), options)

    def _history(self) -> list[Outcome]:
        return [
            Outcome(np.reshape(each["evidence"], (-1, EVIDENCE_COLUMNS)), np.array(each["boxes"]))
            for each in self._rounds
        ]

    def picked_rows(self) -> list[list[int]]:
        return [each["rows"] for each in self._rounds]

    def _result(self, answers: Answers, validation: Score, test: Score, estimate: Estimate) -> dict[str, Any]:
        classes, items, boxes = self._world.classes, len(answers.new_boxes), int(answers.new_boxes.sum())
        result: dict[str, Any] = {
            "round": len(self._rounds),
            "items": items,
            "boxes": boxes,
            "cost": Rates().cost(items, boxes),
        }
        for prefix, score in (("score", test), ("validation_score", validation)):
            result |= {prefix: score.mean} | {f"{prefix}_{name}": score.by_class.get(name) for name in classes}
        result["populated_items"] = answers.populated
        result |= {f"count_{name}": int(count) for name, count in zip(classes, answers.class_counts, strict=True)}
        result["kl_to_uniform"] = kl_divergence(answers.class_counts, np.ones(len(classes)))
        result["kl_to_pool"] = kl_divergence(answers.class_counts, self._world.pool_class_counts)
        return result | {f"estimated_{name}": asdict(estimate)[name] for name in ("boxes", "cost", "low", "high")}

    def _save(self, round_: dict[str, Any]) -> None:
        self._rounds.append(round_)
        staging = self._folder / "rounds.partial"
        staging.write_text(json.dumps(self._rounds))
        staging.replace(self._folder / "rounds.json")
        shutil.rmtree(self._model_folder(len(self._rounds) - 2), ignore_errors=True)

    def results(self) -> list[dict[str, Any]]:
        names = {"strategy": self._strategy, "seed": self._seed}
        results = [names | each["result"] | {"scenario": str(self._scenario())} for each in self._rounds]
        columns = ("boxes" if self._world.clouds else "items", "cost", "validation_score")
        for number, result in enumerate(results, start=1):
            scored = [each for each in results[:number] if each["validation_score"] is not None]
            advice = advise(*([each[column] for each in scored] for column in columns))
            result |= {"advice_gain": advice and advice.gain, "advice_stop": advice and int(advice.stop)}
        return results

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
