"""Short hashes of weights and of code, which name a model in the graph and its compiled file in the cache."""

import ast
import hashlib
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[3]


def fingerprint(path: Path) -> str:
    """A short hash of a file's content, or of all the files in a folder."""
    digest = hashlib.sha256()
    for file in sorted(path.glob("*.*")) if path.is_dir() else [path]:
        with file.open("rb") as content:
            hashlib.file_digest(content, lambda: digest)
    return digest.hexdigest()[:12]


def short_hash(*parts: str) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:12]


@cache
def code_fingerprint(*modules: str) -> str:
    """A short hash of these modules and of the vision modules that they import. It imports none of them."""
    outlines: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        if (module := waiting.pop()) not in outlines:
            tree = ast.parse(ROOT.joinpath(*module.split(".")).with_suffix(".py").read_bytes())
            outlines[module] = outline(tree)
            imported = (node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
            waiting += [name for name in imported if name.startswith("fgkg.vision.")]
    return short_hash(*sorted(outlines.values()))


def outline(node: object) -> str:
    """The code without comments, docstrings or layout. Unlike `ast.dump`, it is the same in every Python."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return ""
    if isinstance(node, ast.AST):
        fields = (f"{name}={text}" for name, value in ast.iter_fields(node) if (text := outline(value)))
        return f"{type(node).__name__}({','.join(fields)})"
    if isinstance(node, list):
        return ",".join(filter(None, map(outline, node)))
    return "" if node is None else repr(node)
