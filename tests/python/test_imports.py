"""Which modules of the package may import what. These tests read the source and run none of it."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "python/bsvd"


def import_graph(package):
    """The modules that each one imports anywhere, as in a function or under TYPE_CHECKING."""
    paths = {
        ".".join(x.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): x
        for x in package.rglob("*.py")
    }

    def imported(node, parent):
        if isinstance(node, ast.Import):
            return [x.name for x in node.names]
        if isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), parent)
            return [f"{base}.{x.name}" if f"{base}.{x.name}" in paths else base for x in node.names]
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            name = node.args[0]
            return [resolve_name(name.value, parent)] if isinstance(name, ast.Constant) else []
        return []

    graph = {}
    for name, path in paths.items():
        parent = ".".join(path.parent.relative_to(package.parent).parts)
        nodes = ast.walk(ast.parse(path.read_text()))
        graph[name] = {x for node in nodes for x in imported(node, parent) if x in paths}
    return graph


def test_no_imports_form_a_circle():
    graph = import_graph(PACKAGE)
    assert "bsvd._torch" in graph["bsvd._dispatch"]
    TopologicalSorter(graph).prepare()  # its error names the modules of a circle


@pytest.mark.parametrize(
    "source",
    [
        "from .. import a",
        "from .. import name",
        "def f():\n    import p.a",
        "if TYPE_CHECKING:\n    from ..a import name",
        "import_module('..a', __package__)",
    ],
)
def test_a_circle_is_found(tmp_path, source):
    package = tmp_path / "p"
    (package / "b").mkdir(parents=True)
    (package / "__init__.py").write_text("from .a import name")
    (package / "a.py").write_text("from . import b")
    (package / "b/__init__.py").write_text(source)
    with pytest.raises(CycleError):
        TopologicalSorter(import_graph(package)).prepare()


def private_names(path):
    """The names with one underscore in front that a file imports or takes from another object."""
    found = set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
            found.add(node.attr)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr"):
            found.add(ast.unparse(node.args[1]).strip("'"))
        elif isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and not node.level):
            found.update(re.findall(r"\w+", ast.unparse(node)))
    return {x for x in found if re.match("_[^_]", x)}


def test_one_module_holds_pytorchs_private_names():
    found = {x.name: private_names(x) for x in (PACKAGE / "_torch").glob("*.py")}
    assert {"_C", "_pytree", "_saved_dim"} <= found.pop("private.py")
    assert set().union(*found.values()) <= {"_replace"}  # which is a named tuple's
