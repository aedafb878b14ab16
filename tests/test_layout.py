"""What each folder and each module at the package's root may import."""

import ast
import tomllib

import pytest

# Each may import only those before it.
ORDER = [
    "errors", "arrays", "strings", "onnx_runtime", "fingerprints", "s3", "location", "settings", "summary",
    "parsing", "matching", "stages", "inputs", "store", "report", "engine", "register", "commands",
    "comparison", "explanation", "result", "api", "serving", "evaluation", "training", "cli",
]  # fmt: skip
HOMES = {"ray": "engine", "torch": "training", "transformers": "training", "fastapi": "serving"}


@pytest.fixture
def package(root):
    return root / "pipeline/address_align"


def imports(package, name):
    """The libraries, and the names in ORDER, that it imports anywhere."""
    files = (package / name).rglob("*.py") if (package / name).is_dir() else [package / f"{name}.py"]
    for file in files:
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((prefix + alias.name).removeprefix("address_align.").split(".")[0] for alias in node.names)


def test_the_order_is_complete(package):
    found = {path.relative_to(package).parts[0].removesuffix(".py") for path in package.rglob("*.py")}
    assert found == {*ORDER, "__init__"}


@pytest.mark.parametrize("name", ORDER)
def test_imports_go_one_way_and_libraries_stay_at_home(package, name):
    later = ORDER[ORDER.index(name) + 1 :]
    assert {other for other in imports(package, name) if other in later or HOMES.get(other, name) != name} == set()


def test_the_slim_install_has_every_dependency(root):
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for_a_cpu = [each.partition(";")[0] for each in project["dependencies"] if "-gpu" not in each]
    assert (root / "requirements-cpu.txt").read_text(encoding="utf-8").splitlines()[1:] == for_a_cpu


def test_stages_touch_no_files(package):
    assert not {"location", "pathlib"} & set(imports(package, "stages"))
