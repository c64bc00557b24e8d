"""Telling whether a module, by being run, changes code or settings that are not its own."""

import ast
from collections.abc import Iterator

# Calls that change no number. The engine seeds the global generators itself.
HARMLESS = {"sys", "warnings", "logging", "matplotlib", "seaborn", "shutil", "atexit", "faulthandler"}
HARMLESS_CALLS = {"seed", "manual_seed", "manual_seed_all", "register", "makedirs", "set_printoptions"}


def patches_others(tree: ast.Module) -> bool:
    """Whether it assigns into something that it imports, or calls that for nothing but its effect."""
    imported: dict[str, str] = {}  # The name that it goes by -> its top-level module.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                source = getattr(node, "module", None) or alias.name
                imported[(alias.asname or alias.name).partition(".")[0]] = source.partition(".")[0]
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}

    def is_foreign(node: ast.expr) -> bool:
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        return isinstance(node, ast.Name) and node.id in imported and imported[node.id] not in HARMLESS

    def run(statements: list[ast.stmt]) -> Iterator[ast.AST]:
        """What these run at once, with the bodies of the module's functions that they call."""
        pending: list[ast.AST] = list(statements)
        while pending:
            node = pending.pop()
            if isinstance(node, ast.FunctionDef | ast.Lambda) or _is_main_guard(node):
                continue
            yield node
            pending += ast.iter_child_nodes(node)
            if isinstance(node, ast.Call) and (called := functions.pop(getattr(node.func, "id", ""), None)):
                pending += called.body

    for node in run(tree.body):
        match node:
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()) if is_foreign(node):
                return True
            case ast.Expr(ast.Call(ast.Name("setattr"), [target, *_])) if is_foreign(target):
                return True
            case ast.Expr(ast.Call(function)) if is_foreign(function):
                if ast.unparse(function).rpartition(".")[2] not in HARMLESS_CALLS:
                    return True
    return False


def _is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
