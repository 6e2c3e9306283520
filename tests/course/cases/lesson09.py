import json

import numpy as np
import pytest

from acm_lite import count, load_model

MUTANTS = {
    "epoch_count": [
        ("/ 270", "/ 300", "all 300 images"),
        (" * 8", "", "whole batch"),
        (" / 270", "", "images seen"),
        ("/ 270", "/ 30", "size of the training split"),
    ],
    "crop_and_flip": [
        ("size - x", "size - 1 - x", "one pixel too low"),
        ("size - x", "x", "its points are not"),
        ("size - x", "image.shape[2] - x", "do not land"),
        ("[size - x, y]", "[y, size - x]", "do not land"),
        ("patch.flip(2)", "patch", "not mirrored"),
        ("patch.flip(2)", "patch.flip(1)", "upside down"),
        ("image[:, top", "image.flip(2)[:, top", "wrong pixels"),
        ("[left, top]", "[top, left]", "points in the patch"),
        ("points < size", "points <= size", "points in the patch"),
        ("points >= 0", "points > 0", "points in the patch"),
        ("points = points - ", "points -= ", "modified in place"),
    ],
    "create_checkpoint": [
        ("deepcopy(network.state_dict())", "network.state_dict()", "saved weights changed"),
        ("deepcopy(network.state_dict())", "network.state_dict().copy()", "saved weights changed"),
        ("network.state_dict()", "dict(network.named_parameters())", "buffers included"),
        ("deepcopy(optimizer.state_dict())", "dict(optimizer.state_dict())", "nested dicts"),
        ("deepcopy(optimizer.state_dict())", "deepcopy(optimizer)", "optimizer's `state_dict()`"),
    ],
    "train_early_stopping": [
        ("network.train()", "pass", "evaluation mode"),
        ("network.eval()", "pass", "call `eval()`"),
        ("optimizer.zero_grad()", "pass", "weights are wrong"),
        ("F.mse_loss", "F.l1_loss", "weights are wrong"),
        ("range(max_epochs)", "range(1, max_epochs)", "stopped too early"),
        (">= max_bad_epochs", "> max_bad_epochs", "stop after exactly"),
        (">= max_bad_epochs", ">= 2", "stopped too early"),
        ("< best_score", "<= best_score", "no improvement"),
        ("< best_score", "< ([best_score] + scores)[-2]", "not the previous one"),
        ("scores[-1], 0", "scores[-1], bad_epochs", "resets the count"),
        ("deepcopy(network.state_dict())", "network.state_dict()", "its last weights"),
        ("network.load_state_dict(best_state)", "pass", "its last weights"),
        ("return scores", "return best_score", "return a list"),
    ],
}
ALTERNATIVES = {
    "epoch_count": ["epoch_count = 2700 / 34", "epoch_count = 80"],
    "crop_and_flip": [
        """
def crop_and_flip(image, points, top, left, size):
    kept = [(left + size - x, y - top) for x, y in points.tolist()
            if left <= x < left + size and top <= y < top + size]
    patch = image.narrow(1, top, size).narrow(2, left, size).float()
    return [torch.flip(patch, [-1]), torch.tensor(kept).reshape(-1, 2)]
"""
    ],
    "create_checkpoint": [
        """
def create_checkpoint(network, optimizer):
    weights = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    return weights, deepcopy(optimizer).state_dict()
"""
    ],
    "train_early_stopping": [
        """
def train_early_stopping(network, optimizer, batches, validate, max_epochs, max_bad_epochs):
    scores, copies, best = [], [], 0
    while len(scores) < max_epochs and len(scores) - 1 - best < max_bad_epochs:
        for inputs, targets in batches:
            (network.train()(inputs) - targets).square().mean().backward()
            optimizer.step()
            network.zero_grad()
        copies.append(deepcopy(network).eval())
        with torch.no_grad():
            scores.append(validate(copies[-1]))
        best = scores.index(min(scores))
    network.load_state_dict(copies[best].state_dict())
    return scores
"""
    ],
}
BENCHMARKS = []
CHANGED_PARAMETERS = {
    "steps": 2,
    "out": "run",
    "loss": "mse",
    "batch": 1,
    "learning_rate": 0.002,
    "seed": 3,
    "dilations": [1, 1, 2],
    "validation_images": 1,
}


def check_changed_parameters(lesson):
    results = json.loads((lesson.run_directory / "run/results.json").read_text())
    assert (results["steps"], results["loss"], results["rehearsal"]) == (2, "mse", False)
    assert (results["options"]["dilations"], results["validation"]["images"]) == ([1, 1, 2], 1)
    info = lesson.trained.info
    assert (info["seed"], info["recipe"]["batch"], info["recipe"]["learning_rate"]) == (3, 1, 0.002)


def claim_only_the_trained_map_has_structure(lesson):
    untrained, trained = lesson.opening_maps.values()
    assert trained.std() > 20 * untrained.std()


def claim_the_middle_learning_rate_wins(lesson):
    low, middle, high = lesson.rate_scores.values()
    assert middle["loss"] < 0.7 * min(low["loss"], high["loss"])
    assert middle["mae"] < min(low["mae"], high["mae"], lesson.scene_baseline)


def claim_the_network_overfits_without_augmentation(lesson):
    early, last = lesson.plain_history[5], lesson.plain_history[-1]
    assert last["training"]["loss"] < 0.6 * early["training"]["loss"]
    assert last["training"]["loss"] < 0.1 * last["validation"]["loss"]
    assert last["validation"]["loss"] > 0.9 * early["validation"]["loss"]
    weight_count = sum(weight.numel() for weight in last["network"].parameters())
    assert weight_count > lesson.training_batch[1].numel()


def claim_augmentation_trades_training_loss_for_validation_loss(lesson):
    plain, augmented = lesson.histories.values()
    assert augmented[-1]["training"]["loss"] > plain[-1]["training"]["loss"]
    assert augmented[-1]["validation"]["loss"] < min(row["validation"]["loss"] for row in plain)
    assert augmented[-1]["validation"]["loss"] > augmented[-1]["training"]["loss"]


def claim_the_tuned_recipe_reaches_the_lower_error(lesson):
    paper, tuned = (
        [row["mae"] for row in lesson.recipe_rows if row["recipe"] == name]
        for name in ("paper", "tuned")
    )
    assert min(tuned) < min(paper)


def claim_the_rehearsal_beats_every_constant(lesson):
    counts = np.array(lesson.validation_split.counts)
    best_constant_mae = np.abs(counts - np.median(counts)).mean()
    assert lesson.results["validation"]["mae"] < best_constant_mae <= lesson.baseline_mae
    assert lesson.results["rehearsal"] and "This was a rehearsal" in lesson.output_text


def claim_the_run_directory_works_as_a_model(lesson):
    directory = lesson.namespace["run_directory"]
    results = json.loads((directory / "results.json").read_text())
    keys = "model dataset recipe loss rehearsal steps seconds device options validation"
    assert set(results) == set(keys.split())
    errors = [
        count(s.image, load_model(directory)).count - s.people for s in lesson.validation_split
    ]
    assert results["validation"]["mae"] == pytest.approx(np.abs(errors).mean(), rel=1e-3)
