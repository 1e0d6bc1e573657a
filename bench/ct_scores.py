"""Scores CT models' generated C on unseen simulated events, and the tuned third-difference baseline.

python bench/ct_scores.py [MODEL ...] [--core CORE] [--mix paper] [--events N] [--trade-off]
"""

import argparse

from ctgen.api.load import load
from ctgen.cli.train_ct import format_score_table
from ctgen.codegen.execution.host import load_host_runner
from ctgen.model.model import Model
from ctgen.model.results.metrics import CtScores
from ctgen.tasks.ct.events import Events
from ctgen.trainer.ct import third_difference
from ctgen.trainer.ct.scoring import score_detector, score_detector_by
from ctgen.trainer.ct.training import raise_evidence_threshold
from ctgen.trainer.simulation.simulator import Simulation, simulate_events

# No training or tuning run uses these seeds.
TEST_SEED, BASELINE_SEED = 900_001, 900_002


def score_thresholds(model: Model, events: Events) -> dict[str, CtScores]:
    scores = {}
    for logits in (1, 0, -1, -2, -4):
        results = load_host_runner(raise_evidence_threshold(model, logits)).run(events.samples)
        scores[f"threshold {logits:+}"] = score_detector(
            events, results["saturation"], results["compensated"]
        )
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="*", default=["ct", "ct-small"], help="model names or files (default: ct ct-small)"
    )
    parser.add_argument(
        "--core", action="append", default=[], help="core model to simulate; repeatable (default: all)"
    )
    parser.add_argument("--mix", default="wide", help="event mix: wide or paper (default: wide)")
    parser.add_argument("--events", type=int, default=6000, help="number of events (default: 6000)")
    parser.add_argument("--trade-off", action="store_true", help="also score at other evidence thresholds")
    options = parser.parse_args()
    simulation = Simulation(options.mix, cores=tuple(options.core))
    events = simulate_events(options.events, TEST_SEED, simulation)
    for name in options.models:
        model = load(name)
        results = load_host_runner(model).run(events.samples)
        predictions = results["saturation"], results["compensated"]
        overall = score_detector(events, *predictions)
        group_scores = score_detector_by(events.kind, events, *predictions) | score_detector_by(
            events.core, events, *predictions
        )
        matches = model.run_float(events.samples)["saturation"] == results["saturation"]
        print(name, *format_score_table({"all": overall} | group_scores), sep="\n")
        print(
            f"  same as float {matches[events.scored].mean():.3%}; uncompensated {overall.uncompensated:.1%}"
        )
        if options.trade_off:
            print(*format_score_table(score_thresholds(model, events)), sep="\n")
    baseline = third_difference.tune_parameters(
        simulate_events(third_difference.MAX_TUNING_EVENTS, BASELINE_SEED, simulation)
    )
    baseline_classes = {
        "third difference": baseline.classify_samples(events.samples, events.samples_per_cycle),
        "never flag": 0 * events.samples,
    }
    print(
        baseline,
        *format_score_table(
            {name: score_detector(events, classes) for name, classes in baseline_classes.items()}
        ),
        sep="\n",
    )


if __name__ == "__main__":
    main()
