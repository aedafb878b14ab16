"""What each folder may import."""

import ast

import pytest

ORDER = [
    "parsing", "matching", "scoring", "blocking", "clustering", "linking", "tables", "report", "flows", "serving",
    "evaluation", "training",
]  # fmt: skip
HOMES = {"ray": "flows", "torch": "training", "transformers": "training", "fastapi": "serving"}


def imports(folder):
    for node in (
        node for file in folder.glob("*.py") for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
    ):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from ((prefix + alias.name).removeprefix("address_align.").split(".")[0] for alias in node.names)


@pytest.mark.parametrize("folder", [".", *ORDER])
def test_a_folder_imports_only_those_before_it_and_its_own_libraries(root, folder):
    later = ORDER[ORDER.index(folder) + 1 :] if folder in ORDER else []
    found = set(imports(root / "pipeline/address_align" / folder))
    assert found and {name for name in found if name in later or HOMES.get(name, folder) != folder} == set()
