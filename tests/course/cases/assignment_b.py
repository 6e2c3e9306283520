import torch

MUTANTS = {
    "Upsample": [
        (', mode="replicate"', "", "border fades"),
        ('"replicate"', '"reflect"', "replicating"),
        ("3 * factor // 2", "factor // 2", "expected shape (2, 1, 12, 20)"),
        (", bias=False", "", "has `bias`"),
        ("(nn.ConvTranspose2d)", "(type(shipped.coarse.upsamples[0]))", "uses `Upsample`"),
    ],
    "CoarseNetwork": [
        ("MaxPool2d", "AvgPool2d", "column 0 differs"),
        ("(5, 3, 3, 3)", "(5, 5, 3, 3)", "`columns.2.3.weight` of shape"),
        ("= nn.ModuleList(), ", "= [], ", "`columns.0.0.weight`, which your module lacks"),
        ("cat(maps,", "cat(maps[::-1],", "Keep their order"),
        ("column(x))", "column(x)).relu()", "add no activation"),
    ],
    "ResidualBlock": [
        (" + self.downsample(x)", "", "shortcut is missing"),
        ("F.relu(branch + self.downsample(x))", "branch + self.downsample(x)", "ReLU is missing"),
        ("(branch + self.downsample(x))", "(branch) + self.downsample(x)", "after the addition"),
        ("F.relu(self.bn1(self.conv1(x)))", "self.bn1(self.conv1(x))", "The branch is"),
        ("stride != 1", "True", "has `downsample.0.weight`"),
    ],
    "FineNetwork": [
        ("weight * tap", "tap", "entry of `weights`"),
        ("weight * tap", "0.25 * tap", "averaged"),
        ("3, 2, padding=1", "2", "pooling"),
        ("[F.relu(backbone", "[(backbone", "stem's ReLU"),
        ("nn.Parameter(", "(", "`weights`, which your module lacks"),
        ("nn.ModuleDict(layers)", "load_model('acm-cnn-light').fine.backbone", "uses `load_model`"),
    ],
    "compute_mask": [
        (".masked_fill(mask[index], -torch.inf)", "", "union of all n windows"),
        ("round(size[0] * height)", "int(size[0] * height)", "Round its height"),
        ("row - h // 2", "row - (h - 1) // 2", "h // 2"),
        ("min(max(row - h // 2, 0), height - h)", "max(row - h // 2, 0)", "slide the window"),
        ("density[index]", "density[0]", "its own windows"),
        (", dtype=torch.bool", ", dtype=torch.uint8", "bool"),
    ],
    "ACMCNN": [
        ("(images - mean) / std", "images", "normalization"),
        (" - 1) / 256", ") / 256", "softplus"),
        ("% multiple)))", "% multiple), 'replicate'))", "padding"),
        ("(self.coarse, x, 4)", "(self.coarse, x, 16)", "padding"),
        ("fine, coarse)", "coarse, fine)", "fine inside the mask"),
        ("self.n, self.size), ", "1, (0.9, 0.9)), ", "`n` and `size`"),
        ("self.smooth(merged)", "merged", "smooth(merged)"),
        ("last, nn.ReLU())", "last)", "a ReLU after each"),
        ("first, nn.ReLU()", "first, nn.Identity()", "a ReLU after each"),
        ('"coarse": coarse', '"coarse": coarse.detach()', "no gradient"),
        (", persistent=False", "", "has `statistics`"),
    ],
}
ALTERNATIVES = {
    "Upsample": [
        """
class Upsample(nn.Module):
    def __init__(self, channels, factor):
        super().__init__()
        self.factor = factor
        self.weight = nn.Parameter(torch.zeros(channels, 1, 2 * factor, 2 * factor))

    def forward(self, x):
        x, crop = nn.ReplicationPad2d(1)(x), 3 * self.factor // 2
        return F.conv_transpose2d(x, self.weight, stride=self.factor)[..., crop:-crop, crop:-crop]
"""
    ],
}
BENCHMARKS = []
CHANGED_PARAMETERS = {"photo": "orchestra"}


def check_changed_parameters(lesson):
    assert "orchestra" in lesson.example.name


def claim_the_solution_reproduces_the_maps_of_the_whole_photo(lesson):
    namespace, _ = lesson.run_solved_cell("own_maps")
    for name, actual in namespace["own_maps"].items():
        expected = getattr(lesson.reference, name)
        assert torch.allclose(actual, expected, rtol=0, atol=1e-3 * expected.max()), name
