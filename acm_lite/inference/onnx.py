"""Export to ONNX: the model's own code, traced for any batch size and image size."""

from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from acm_lite.density import resize_density
from acm_lite.files import write_atomic
from acm_lite.models import DensityModel, Model, resolve_model
from acm_lite.models.loading import weights_path
from acm_lite.models.user_module import evaluation_mode
from acm_lite.photos import load_photo

AXES = {0: "batch", 2: "height", 3: "width"}
VERIFIED_SHAPES = [(1, 1), (7, 34), (128, 192)]
TOLERANCE = 0.01  # of the count; rounding can move one block across the attention's threshold


class ExportedModel(nn.Module):
    """The model's `forward` without cropped windows, whose shapes would depend on the pixels."""

    def __init__(self, model: DensityModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        # With `blank`, the fine network already reads the whole image, masked.
        output = self.model.maps(images, everywhere=not self.model.config.blank)
        return resize_density(output.final, (height, width), self.model.stride)


def export_onnx(model: Model, path: str | Path, overwrite: bool = False) -> None:
    """Write a graph from float32 RGB `images` (B, 3, H, W) in [0, 1] to `density` (B, 1, H, W).

    Where onnxruntime is installed, a graph that does not reproduce the model is not written.
    """
    path = Path(path).expanduser()
    _check_output_path(path, model, overwrite)
    if not find_spec("onnxscript"):
        raise OSError("ONNX export needs onnxscript: run `pip install onnxscript`")
    module = ExportedModel(resolve_model(model, "cpu"))
    photo = load_photo("football-stand").image[None] / 255
    with evaluation_mode(module), torch.no_grad():
        # Before tracing, which must not be the first call: it would cache symbolic constants.
        crops = [photo[..., -height:, -width:] for height, width in VERIFIED_SHAPES]
        examples = [(images, module(images)) for images in crops]
        graph = _trace_graph(module)
    if find_spec("onnxruntime"):
        _verify_graph(graph, examples)
    write_atomic(path, graph)


def _check_output_path(path: Path, model: Model, overwrite: bool) -> None:
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise ValueError(f"expected the output to be a file whose name ends in .onnx, got {path}")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"expected an existing directory for the output, got {path.parent}")
    if path.exists() and isinstance(model, str | Path) and path.samefile(weights_path(model)):
        raise ValueError(f"expected an output other than the model's own weights file, got {path}")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists: choose another name, or pass --overwrite")


def _trace_graph(module: ExportedModel) -> bytes:
    from onnxscript import ir

    from acm_lite.inference.onnx_operators import OPSET, TRANSLATIONS

    try:
        program = torch.onnx.export(
            module,
            (torch.zeros(2, 3, 203, 269),),  # no size is 1, which tracing would make a constant
            input_names=["images"],
            output_names=["density"],
            dynamic_shapes=[AXES],
            opset_version=OPSET,
            custom_translation_table=TRANSLATIONS,
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ValueError(f"torch cannot export {module.model.name} to ONNX: {reason}") from error
    assert program is not None
    program.model.graph.outputs[0].shape = ir.Shape([AXES[0], 1, AXES[2], AXES[3]])
    # Each node holds a stack trace, with the paths of the exporting machine.
    ir.passes.common.ClearMetadataAndDocStringPass()(program.model)
    return program.model_proto.SerializeToString()


def _verify_graph(graph: bytes, examples: list[tuple[Tensor, Tensor]]) -> None:
    """Tracing records one branch of each `if`, so a graph can be wrong at other image sizes."""
    from onnxruntime import InferenceSession

    for images, expected in examples:
        failure = f"the exported graph is wrong for images of shape {tuple(images.shape)}"
        try:
            session = InferenceSession(graph, providers=["CPUExecutionProvider"])
            actual = torch.from_numpy(session.run(None, {"images": images.numpy()})[0])
        except Exception as error:  # onnxruntime's errors have no common base class
            raise ValueError(f"{failure}: {' '.join(str(error).split())}") from error
        limit = TOLERANCE * expected.abs().sum() + 1e-4
        if actual.shape != expected.shape or not (actual - expected).abs().sum() <= limit:
            raise ValueError(
                f"{failure}: expected a density map {tuple(expected.shape)} that sums to "
                f"{expected.sum():.4g}, got {tuple(actual.shape)} and {actual.sum():.4g}"
            )
