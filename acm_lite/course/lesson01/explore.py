"""Sliders for the kernel width: geometry-adaptive beside fixed."""

from PIL import ImageDraw

from acm_lite.course.explorer import Explorer, Frame, Slider
from acm_lite.course.panels import compose_panels, compute_panel_size
from acm_lite.data import Sample
from acm_lite.data.images import to_pil
from acm_lite.density import adaptive_sigmas, density_map
from acm_lite.plots import HIGHLIGHT_COLOR, colorize, compute_vmax, format_count


def create_kernel_explorer(sample: Sample, beta: float, k: int, sigma: float) -> Explorer:
    points, shape = sample.points, (sample.image.shape[1], sample.image.shape[2])
    thumbnail = to_pil(sample.image).resize(compute_panel_size(shape, column_count=3))
    scale = thumbnail.width / shape[1]
    # One colour scale for all frames; otherwise a wider Gaussian would not look lower.
    vmax = compute_vmax(density_map(points, shape))

    def draw(beta: float, k: int, sigma: float) -> Frame:
        sigmas = adaptive_sigmas(points, beta, k)
        adaptive, fixed = density_map(points, shape, sigmas), density_map(points, shape, sigma)

        annotated = thumbnail.copy()
        canvas = ImageDraw.Draw(annotated)
        for center, radius in zip(
            (points * scale).tolist(), (sigmas * scale).tolist(), strict=True
        ):
            canvas.circle(center, radius, outline=HIGHLIGHT_COLOR)
        panels = {
            "adaptive sigma, drawn as a radius": annotated,
            f"beta {beta:g}, k {k}: {format_count(adaptive.sum())}": colorize(adaptive, vmax),
            f"fixed sigma {sigma:g}: {format_count(fixed.sum())}": colorize(fixed, vmax),
        }
        readouts = {
            "adaptive sigmas": f"{sigmas.min():.1f} to {sigmas.max():.1f} px"
            if len(points)
            else "",
            "adaptive peak": f"{adaptive.max():.3f} people per pixel",
            "fixed peak": f"{fixed.max():.3f} people per pixel",
        }
        return Frame(compose_panels(panels), readouts)

    return Explorer(
        draw,
        beta=Slider("beta", [tenths / 10 for tenths in range(1, 11)], beta),
        k=Slider("k", range(1, 11), k),
        sigma=Slider("fixed sigma", [1, 2, 3, 4, 6, 8, 11, 15, 20, 30], sigma),
    )
