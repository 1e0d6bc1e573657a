from dataclasses import replace

import msgspec
import numpy as np
import pytest

from ctgen.common.errors import InputError
from ctgen.model.store import encode_model
from ctgen.trainer.ct import fine_tuning
from ctgen.trainer.ct.config import PAPER, SMALL, CtTrainingConfig
from ctgen.trainer.ct.scoring import score_detector
from ctgen.trainer.ct.training import train_detector

QUICK = replace(SMALL, steps=900, windows=2000, training=replace(SMALL.training, epochs=6, batch_size=48))


def test_a_short_run_learns_to_detect_and_compensate(events):
    trained = train_detector(events[:450], replace(QUICK, false_alarms=0.1), seed=0)
    results = trained.model.run_float(events[450:].samples)
    scores = score_detector(events[450:], results["saturation"], results["compensated"])
    assert scores.heavy_recall > 0.45
    assert scores.residual < 0.8 * scores.uncompensated
    assert trained.history.validation_loss[-1] < trained.history.validation_loss[0]
    assert [item.encoder.output_count for item in trained.autoencoders] == list(SMALL.hidden)


def test_a_seed_gives_the_same_file_and_the_file_its_recipe(events):
    config = replace(QUICK, steps=6)
    first, repeated = (train_detector(events[:60], config, seed=1).model for _ in range(2))
    assert encode_model(first) == encode_model(repeated)
    assert msgspec.convert(first.training["recipe"], CtTrainingConfig) == config


@pytest.mark.parametrize("config", [QUICK, replace(PAPER, hidden=(12, 6), windows=500)])
def test_without_fine_tuning_the_encoders_are_frozen(events, config):
    trained = train_detector(events[:60], replace(config.replace_steps(6), fine_tune=False), seed=1)
    assert np.array_equal(trained.model.layers[1].weights, trained.autoencoders[1].encoder.weights)


def test_the_papers_recipe_has_the_papers_shape(events):
    trained = train_detector(events[:60], replace(PAPER.replace_steps(3), windows=500), seed=0)
    assert [layer.weights.shape for layer in trained.model.layers] == [(100, 64), (50, 100), (3, 50)]
    assert [item.decoder.activation for item in trained.autoencoders] == ["linear", "sigmoid"]
    assert (trained.windows.min(), trained.windows.max()) == pytest.approx((-1, 1), abs=1e-5)


def test_healthy_events_alone_are_refused(events):
    with pytest.raises(InputError, match="no training event saturates"):
        train_detector(events[events.healthy], QUICK, seed=0)


def test_a_diverged_epoch_is_rolled_back(events, monkeypatch):
    run_epoch, rates = fine_tuning._BpttTrainer.run_epoch, []

    def corrupt_weights(trainer, steps, rate):
        metrics = run_epoch(trainer, steps, rate)
        rates.append(rate)
        if len(rates) == 2:
            trainer._network.parameters *= -3
        return metrics

    monkeypatch.setattr(fine_tuning._BpttTrainer, "run_epoch", corrupt_weights)
    config = replace(QUICK, steps=90, training=replace(QUICK.training, epochs=3, schedule="constant"))
    first, corrupted, last = train_detector(events[:100], config, seed=0).history.validation_loss
    assert corrupted > 2 * first > 2 * last
    assert rates[2] == rates[0] / 2
