"""Saving notebooks without widget views, which show "model not found" once their kernel is gone."""

from typing import Any

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


def remove_widget_views(notebook: dict[str, Any]) -> None:
    """Remove widget views and state in place. Each widget's fallback text remains."""
    notebook.get("metadata", {}).pop("widgets", None)
    for cell in notebook.get("cells", []):
        for output in cell.get("outputs", []):
            output.get("data", {}).pop(WIDGET_VIEW, None)


def pre_save_hook(model: dict[str, Any], **kwargs: Any) -> None:
    """Jupyter Server's `ContentsManager.pre_save_hook`, which `acm-lite lab` installs."""
    if model.get("type") == "notebook" and model.get("content"):
        remove_widget_views(model["content"])
