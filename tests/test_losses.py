"""Each loss against a case worked by hand."""

from math import exp, log

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from acm_lite import build_model
from acm_lite.training import LOSSES, RECIPES
from acm_lite.training.losses import bayesian_loss, dm_count_loss, mse_loss, poisson_loss
from acm_lite.training.objective import Objective, call_loss, list_parameters
from acm_lite.training.targets import Batch


def make_row(*values):
    return torch.tensor([[[values]]], dtype=torch.float32, requires_grad=True)


def test_mse_by_hand():
    assert mse_loss(make_row(1, 0), make_row(0, 2)).item() == (1 + 4) / 2


def test_poisson_by_hand():
    # Deviance: (2 - 1 - ln 2) + 0.5. Each of three block sizes adds half the count error of 1.5.
    expected = 1 - log(2) + 0.5 + 3 * 0.75
    assert poisson_loss(make_row(2, 0.5), make_row(1, 0)).item() == pytest.approx(
        expected, rel=1e-5
    )


def test_bayesian_by_hand():
    # Two heads, 8 pixels apart, each at a cell's centre. A cell's own head has logit 0, the other
    # -8^2 / (2 x 8^2), and the background -38^2 / (2 x 8^2).
    own, other, background = 1, exp(-0.5), exp(-(38**2) / 128)
    total = own + other + background
    expected = abs(3 * own / total - 1) + abs(3 * other / total - 1) + 3 * background / total
    points = [torch.tensor([[0.5, 0.5], [1.5, 0.5]])]
    assert bayesian_loss(make_row(3, 0), None, points).item() == pytest.approx(expected, rel=1e-5)


def test_bayesian_assigns_distant_density_to_the_background():
    predicted = make_row(1, *[0] * 10, 0.5)
    loss = bayesian_loss(predicted, None, [torch.tensor([[0.5, 0.5]])])
    assert loss.item() == pytest.approx(0.5, abs=1e-4)


def test_dm_count_by_hand():
    # The count is 1 too high. Half the mass moves 8 pixels, and the two distributions differ by 1.
    predicted = make_row(1, 1)
    loss = dm_count_loss(predicted, None, [torch.tensor([[0.5, 0.5]])])
    assert loss.item() == pytest.approx(1 + 0.1 * 0.5 * 64 + 0.01 * 1 * 1, rel=1e-4)
    # With p = b / (a + b), the last two terms are (6.4 + 0.02) p, and dp = (-1/4, 1/4).
    loss.backward()
    assert predicted.grad.flatten().tolist() == pytest.approx([1 - 1.605, 1 + 1.605], rel=1e-3)


@pytest.mark.parametrize("name", LOSSES)
@given(
    counts=st.lists(st.integers(0, 5), min_size=1, max_size=3), stride=st.sampled_from([2, 8, 32])
)
def test_a_batchs_loss_is_the_mean_of_its_images(name, counts, stride):
    torch.manual_seed(0)
    predicted, target = torch.rand(2, len(counts), 1, 6, 7).unbind()
    points = [6 * torch.rand(count, 2) for count in counts]
    arguments = (LOSSES[name], list_parameters(LOSSES[name]))
    singles = [
        call_loss(*arguments, p[None], t[None], [heads], stride)
        for p, t, heads in zip(predicted, target, points, strict=True)
    ]
    loss = call_loss(*arguments, predicted.requires_grad_(), target, points, stride)
    assert loss.item() == pytest.approx(torch.stack(singles).mean().item(), rel=1e-3)
    assert torch.autograd.grad(loss, predicted)[0].isfinite().all()


def test_the_papers_loss_covers_both_maps_inside_the_region(monkeypatch):
    monkeypatch.setenv("ACM_LITE_PRECISION", "fp32")
    model, images = build_model("acm-cnn-light", pretrained=False).eval(), torch.rand(2, 3, 32, 32)
    model.smooth[2].weight.data *= 2
    roi = (torch.rand(2, 1, 32, 32) > 0.5).float()
    output, target = model.maps(images), torch.rand(2, 1, 32, 32) * roi / 100
    expected = sum(((m - target) * roi).square().sum() for m in (output.final, output.merged)) / 4
    loss = Objective(model, RECIPES["paper"])(Batch(images, target, roi, []))
    torch.testing.assert_close(loss, expected)


@pytest.mark.parametrize("recipe", RECIPES)
def test_an_images_weight_multiplies_its_gradient_once(recipe):
    model, images = build_model("crowdnet-shallow"), torch.rand(1, 3, 32, 32)
    gradients = []
    for weight in 1.0, 8.0:
        batch = Batch(
            images, torch.zeros(1, 1, 4, 4), torch.ones(1, 1, 4, 4), [], torch.tensor(weight)
        )
        loss = Objective(model, RECIPES[recipe])(batch)
        gradients.append(torch.autograd.grad(loss, model.network.fuse.bias)[0].item())
    assert gradients[1] == pytest.approx(8 * gradients[0], rel=1e-4)
