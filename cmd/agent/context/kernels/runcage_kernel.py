"""Runs the cells of a Python context. It needs Python 3.8, and loads IPython only for a cell that uses it."""
from __future__ import annotations

import ast
import builtins
import codeop
import contextlib
import functools
import importlib.machinery
import importlib.util
import io
import linecache
import os
import signal
import sys
import traceback
import types
from typing import Any, Coroutine, Iterator

import runcage_display
import runcage_wire as wire

CELL_PREFIX = "<cell "
CO_COROUTINE = 0x80
STREAMS = (("stdin", os.devnull), ("stdout", f"{wire.DIRECTORY}/stdout"), ("stderr", f"{wire.DIRECTORY}/stderr"))

user_module = types.ModuleType("__main__")
own_pid = os.getpid()

# It remembers what the cells have imported from __future__.
compiler: Any = codeop.Compile()
compiler.flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT


class ImportWatcher:
    """Connects matplotlib and IPython to the cell's results, at the moment when a cell first imports them."""

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name == "matplotlib.pyplot":
            sys.modules["matplotlib"].rcParams["backend"] = "module://runcage_figures"
        spec = importlib.machinery.PathFinder.find_spec(name) if name == "IPython" else None
        if spec and spec.loader:
            setattr(spec.loader, "exec_module", functools.partial(self.load_ipython, spec.loader.exec_module))
        return spec

    @staticmethod
    def load_ipython(execute: Any, module: types.ModuleType) -> None:
        execute(module)
        importlib.import_module("runcage_ipython").start()


def refuse_input(prompt: object = "") -> str:
    raise EOFError("a cell has no standard input, so input() cannot be answered")


def is_usable(stream: Any) -> bool:
    try:
        return not stream.closed
    except (AttributeError, ValueError):
        return False


def open_streams() -> None:
    """Points the standard streams at this cell's pipes, whatever the last cell has done to them."""
    for fd, (name, path) in enumerate(STREAMS):
        opened = os.open(path, os.O_WRONLY if fd else os.O_RDONLY)
        if opened != fd:
            os.dup2(opened, fd)
            os.close(opened)
        os.set_inheritable(fd, True)
        # A cell's own wrapper around the stream closes that when it is dropped, so it has to go first.
        setattr(sys, name, None)
        if not is_usable(getattr(sys, f"__{name}__", None)):
            raw = io.FileIO(fd, "w" if fd else "r", closefd=False)
            setattr(sys, f"__{name}__", io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True))
        setattr(sys, name, getattr(sys, f"__{name}__"))


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


@contextlib.contextmanager
def variables_set(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def text_after(statement: ast.stmt, code: str) -> bytes:
    """The rest of the statement's last line."""
    return code.encode().splitlines()[(statement.end_lineno or 0) - 1][statement.end_col_offset:]


def parse(code: str, name: str) -> tuple[ast.Module, bool]:
    """Also returns whether a semicolon ends the cell, which in Jupyter keeps the last expression from being shown."""
    linecache.cache[name] = (len(code), None, [line + "\n" for line in code.split("\n")], name)
    try:
        tree = ast.parse(code, name)
        return tree, bool(tree.body) and text_after(tree.body[-1], code).lstrip().startswith(b";")
    except SyntaxError as error:
        mistake = error
    lines = [line.strip() for line in code.split("\n")]
    may_be_ipython = code.lstrip("\n")[:1].isspace() or any(
        line.startswith(("!", "%", "?", ">>>")) or line.endswith("?") or "= !" in line or "= %" in line or "=!" in line
        for line in lines
    )
    if may_be_ipython and importlib.util.find_spec("IPython"):
        importlib.import_module("IPython")
        return ast.parse(sys.modules["runcage_ipython"].translate(code), name), code.rstrip().endswith(";")
    if (mistake.text or "").lstrip().startswith(("!", "%")):
        mistake.msg += " (this is IPython's syntax, and the sandbox has no IPython)"
    raise mistake


@functools.lru_cache(maxsize=None)
def event_loop() -> Any:
    """All cells share one loop, so that what one has opened can be awaited by the next."""
    return importlib.import_module("asyncio").new_event_loop()


def await_cell(coroutine: Coroutine[Any, Any, object]) -> object:
    if event_loop().is_closed():
        event_loop.cache_clear()
    loop = event_loop()
    sys.modules["asyncio"].set_event_loop(loop)
    task = loop.create_task(coroutine)
    try:
        return loop.run_until_complete(task)
    finally:
        if task.cancel():
            with contextlib.suppress(BaseException):
                loop.run_until_complete(task)


def evaluate(compiled: types.CodeType) -> object:
    value = eval(compiled, vars(user_module))
    return await_cell(value) if compiled.co_flags & CO_COROUTINE else value


def execute(cell: wire.Cell) -> None:
    name = f"{CELL_PREFIX}{cell.number}>"
    tree, is_quiet = parse(cell.code, name)
    last = tree.body[-1] if tree.body and not is_quiet else None
    expression = None
    if isinstance(last, ast.Expr):
        tree.body.pop()
        expression = compiler(ast.Expression(last.value), name, "eval")
    evaluate(compiler(tree, name, "exec"))
    value = evaluate(expression) if expression else None
    if value is not None and os.getpid() == own_pid:
        vars(user_module)["_"] = value
        flush_streams()
        runcage_display.publish(runcage_display.describe(value), is_main=True)


def hide_own_frames(report: traceback.TracebackException | None) -> None:
    if report is None:
        return
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(wire.DIRECTORY)]
    for inner in (report.__cause__, report.__context__, *(getattr(report, "exceptions", None) or ())):
        hide_own_frames(inner)


def report_error(error: BaseException) -> None:
    report = traceback.TracebackException.from_exception(error)
    in_cell = [frame.filename.startswith(CELL_PREFIX) for frame in report.stack]
    if any(in_cell) or isinstance(error, (SyntaxError, KeyboardInterrupt)):
        del report.stack[: (in_cell + [True]).index(True)]
    hide_own_frames(report)
    texts = (type(error).__name__, str(report), "".join(report.format()))
    wire.send_fields(zip("NVT", map(wire.encode_text, texts)))


def show_open_figures() -> None:
    if os.getpid() == own_pid and "matplotlib.pyplot" in sys.modules:
        importlib.import_module("runcage_figures").show()


def run(cell: wire.Cell) -> BaseException | None:
    """Returns what has ended the cell early."""
    try:
        try:
            wire.interrupts.is_armed = True
            wire.send(wire.ARMED)
            execute(cell)
        finally:
            try:
                show_open_figures()
            finally:
                wire.interrupts.is_armed = False
    except BaseException as error:
        return None if isinstance(error, SystemExit) and not error.code else error
    return None


def end_forked_child(error: BaseException | None) -> None:
    """A child that a cell has forked gets here too. It must not go on to take the next cell."""
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        os._exit(error.code)
    if error:
        traceback.print_exception(type(error), error, error.__traceback__)
    os._exit(1 if error else 0)


def serve_cell() -> None:
    cell = wire.receive()
    open_streams()
    importlib.invalidate_caches()
    signal.signal(signal.SIGINT, wire.interrupts.handle)
    with variables_set(cell.variables):
        error = run(cell)
    flush_streams()
    if os.getpid() != own_pid:
        end_forked_child(error)
    if error:
        report_error(error)
    wire.send(wire.END)


def main() -> None:
    sys.modules["__main__"] = user_module
    sys.argv = [""]
    sys.path[:] = ["", *(path for path in sys.path if path != wire.DIRECTORY), wire.DIRECTORY]
    sys.meta_path.insert(0, ImportWatcher())
    vars(builtins).update(input=refuse_input, display=runcage_display.display)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[attr-defined]
    while True:
        serve_cell()


main()
