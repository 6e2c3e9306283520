import ast
from pathlib import Path

import acm_lite

PACKAGE = Path(acm_lite.__file__).parent
LAYERS = [
    {"density", "attention", "localization", "metrics", "devices", "files"},
    {"models", "data", "plots", "drawing", "results", "photos"},
    {"inference"},
    {"evaluation"},
    {"training"},
    {"course"},
    {"cli", "__init__", "__main__"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_go_one_way():
    for path in PACKAGE.rglob("*.py"):
        home = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for package, *rest in imports(path):
            assert package != "ipywidgets" or home == "course", path
            if package == "acm_lite":  # a public name, such as `train`, may come from high up
                assert HEIGHT.get(rest[0], HEIGHT["training"]) <= HEIGHT[home], (path, rest)
