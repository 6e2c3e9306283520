import pytest

from acm_lite.course.assignment_c import task

SLOW_EXERCISES = ["recipe"]
CONSTANT_NETWORK = """
class Constant(nn.Module):
    def __init__(self):
        super().__init__()
        self.level = nn.Parameter(torch.tensor(-3.0))

    def forward(self, images):
        return F.softplus(self.level) * torch.ones_like(images[:, :1, ::4, ::4])

recipe = (Constant,"""
LINEAR_NETWORK = "recipe = (lambda: nn.Sequential(nn.Conv2d(3, 1, 4, 4), nn.Softplus(20)),"

MUTANTS = {
    "Network": [
        ("F.softplus(scores - 3)", "scores - 3", "cannot be negative"),
        ("(32, 3, 2)", "(32, 3, 1)", "expected shape (2, 1, 24, 24)"),
        ("(32, 3, 1), (32, 3, 1)", "(128, 3, 1), (128, 3, 1)", "the limit is 60"),
        ("(scores - 3)", "(scores - 3).detach()", "detached"),
        ("self.head =", "self.unused, self.head = nn.Conv2d(1, 1, 1),", "`unused.weight`"),
        ("self.head =", "self.load_state_dict({})\n        self.head =", "uses `load_state_dict`"),
    ],
    "compute_loss": [
        (" + 1e-6", "", "not finite"),
        (".mean()", ".mean().item()", "Python number"),
        (".mean()", "", "expected a scalar"),
        (".mean()", ".mean().detach()", "detached"),
        ("predicted - target *", "-target *", "overcounting"),
        ("return ", "return (predicted - target).mean()  # ", "undercounting"),
        ("return ", "return (predicted.sum() - target.sum()) ** 2  # ", "wrong position"),
    ],
    "train_model": [
        ("optimizer.zero_grad()", "pass", "zero_grad"),
        ("loss.backward()", "pass", "without a gradient"),
        ("model.train()", "pass", "model.train()"),
        ("loss.item()", "loss", "loss.item()"),
        ("model(images), targets", "targets, model(images)", "in that order"),
        ("in batches:", "in list(batches)[:10]:", "per batch: 20, got 10"),
        ("0.01", "0.0", "do not change"),
    ],
    "recipe": [
        ("recipe = (Network,", CONSTANT_NETWORK, "nearly constant"),
        ("recipe = (Network,", LINEAR_NETWORK, "the target is 8"),
        ("(Network,", "(Network(),", "not an instance"),
        ("train_model)", "lambda *arguments: [])", "never trained"),
        (
            "(Network, compute_loss, train_model)",
            "(lambda: nn.Sequential(nn.Conv2d(3, 1, 4, 4), nn.Softplus()), compute_loss, "
            "lambda *arguments: train_model(*arguments) + train_model(*arguments))",
            "the limit is 300 steps",
        ),
    ],
}
ALTERNATIVES = {
    "compute_loss": [
        "compute_loss = F.mse_loss",
        "compute_loss = lambda p, t: F.l1_loss(p, t) + (p - t).sum((1, 2, 3)).abs().mean()",
    ],
    "train_model": [
        """
def train_model(model, compute_loss, batches):
    optimizer, losses = torch.optim.SGD(model.train().parameters(), 0.01, momentum=0.9), []
    for images, targets in batches:
        loss = compute_loss(model(images.flip(3)), targets.flip(3))
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
        model.zero_grad()
        losses.append(float(loss.detach()))
    return losses
"""
    ],
    # Another design: 3 x 3 convolutions with pooling, and the squared error.
    "recipe": [
        """
def build_network():
    def build_block(inputs, outputs):
        return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]

    head = nn.Conv2d(32, 1, 1)
    nn.init.constant_(head.bias, -3)
    return nn.Sequential(
        *build_block(3, 16), nn.MaxPool2d(2), *build_block(16, 24), nn.MaxPool2d(2),
        *build_block(24, 32), *build_block(32, 32), head, nn.Softplus(),
    )

recipe = (build_network, F.mse_loss, train_model)
"""
    ],
}
BENCHMARKS = []
CHANGED_PARAMETERS = {"seed": 3}


def check_changed_parameters(lesson):
    assert not lesson.validation.images.equal(task.load_validation_scenes(0).images)
    namespace, outputs = lesson.run_solved_cell("explore.plot_trial")
    assert namespace["trial"].validation is lesson.validation and len(outputs) == 2
    assert namespace["trial"].mae < task.TARGET_MAE


def claim_no_constant_comes_near_the_goal(lesson):
    counts = lesson.validation.counts
    lowest_mae = min((counts - constant).abs().mean() for constant in range(81))
    assert lowest_mae == pytest.approx(lesson.baseline_mae, abs=1e-3)
    assert lowest_mae > 2.5 * task.TARGET_MAE


def claim_the_stated_rules_are_those_of_the_task(lesson):
    batches = task.create_batches()
    images, targets = next(iter(batches))
    assert (len(batches), images.shape, targets.shape) == (300, (8, 3, 64, 64), (8, 1, 16, 16))
    assert (task.TARGET_MAE, task.MAX_MEGAFLOPS) == (8, 60)
    assert lesson.validation.images.shape == (48, 3, 96, 96)
    assert lesson.validation.counts[[0, -1]].tolist() == pytest.approx([0, 80], abs=1e-3)
    assert len(task.load_training_scenes().images) == 96
