"""Plant one fault at a time in gametools/proofs/, and list those that the quick tests miss. See mutants.md.

The faults are mutmut's, and the dropping of one operand or statement. mutmut's own runner passes over decorated
functions and starts pytest for each mutant, so here a fork swaps the function's code and calls the tests.
"""

import argparse
import csv
import gc
import inspect
import os
import signal
import sys
import time
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import libcst as cst
import pytest
from libcst.metadata import MetadataWrapper, WhitespaceInclusivePositionProvider
from mutmut.mutation.mutators import mutation_operators

from gametools.proofs.convex.bound import _TRAININGS

ROOT = Path(__file__).parents[1]
PROOFS, JUDGED = ROOT / "gametools/proofs", ROOT / "tests/proofs/survivors.tsv"
# The others change messages, or put None where it can only crash.
KINDS = {"number", "name", "assignment.augmented", "operator", "operator.unary", "keyword", "if_expression"}
CPU_SECONDS = 5


def changes(node):
    for node_type, kind, operator in mutation_operators:
        if kind in KINDS and isinstance(node, node_type):
            yield from operator(node)
    if isinstance(node, cst.BinaryOperation | cst.BooleanOperation):
        is_ordered = isinstance(node.operator, cst.Divide | cst.FloorDivide | cst.Power | cst.Modulo | cst.Subtract)
        for kept in [node.left] if is_ordered else [node.left, node.right]:
            yield kept.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    if isinstance(node, cst.AugAssign | cst.Raise) or (isinstance(node, cst.Expr) and isinstance(node.value, cst.Call)):
        yield cst.Pass()


def descendants(node):
    if not isinstance(node, cst.Annotation | cst.FormattedString | cst.Assert):
        yield node
        for child in [] if isinstance(node, cst.Raise) else node.children:
            yield from descendants(child)


def functions(body, prefix=""):
    for node in body:
        if isinstance(node, cst.FunctionDef):
            yield prefix + node.name.value, node
        elif isinstance(node, cst.ClassDef):
            yield from functions(node.body.body, f"{node.name.value}.")


def mutants(path):
    """Each one's function, the change in its context, and the file's new text."""
    text = path.read_text()
    wrapper, lines = MetadataWrapper(cst.parse_module(text)), text.splitlines(keepends=True)
    places = wrapper.resolve(WhitespaceInclusivePositionProvider)
    for name, function in functions(wrapper.module.body):
        for node in descendants(function.body):
            for changed in changes(node):
                ends = places[node].start, places[node].end
                start, end = (sum(map(len, lines[: each.line - 1])) + each.column for each in ends)
                new = wrapper.module.code_for_node(changed)
                before, after = text[:start].rpartition("\n")[2][-16:], text[end:].partition("\n")[0][:10]
                change = " ".join(f"{before}«{text[start:end]} → {new}»{after}".split())
                yield name, change, text[:start] + new + text[end:]


def code_named(code, name):
    inner = (code_named(each, name) for each in code.co_consts if inspect.iscode(each))
    return code if code.co_qualname == name else next(filter(None, inner), None)


class QuickTests:
    """A pytest plugin that collects those without fixtures, which can simply be called."""

    def pytest_collection_finish(self, session):
        tests = [(item.obj, item.callspec.params if hasattr(item, "callspec") else {}) for item in session.items]
        self.tests = [(test, given) for test, given in tests if set(inspect.signature(test).parameters) == set(given)]

    def by_function(self):
        """The tests that reach each function, quickest first. They must pass."""
        reaching, timed = defaultdict(list), []
        for test, arguments in self.tests:
            called, start = set(), time.process_time()
            sys.settrace(lambda frame, *_, called=called: called.add(frame.f_code))
            test(**arguments)
            sys.settrace(None)
            timed.append((time.process_time() - start, called, (test, arguments)))
        for _, called, test in sorted(timed, key=lambda each: each[0]):
            for code in called:
                reaching[code.co_filename, code.co_qualname].append(test)
        return reaching


def survives(function, code, tests):
    """The test that kills it moves to the front, as it is likely to kill the next one too."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            function.__code__ = code
            for test, arguments in tests:
                signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
                test(**arguments)
                os.write(writer, b".")
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as progress:
        passed = len(progress.read())
    os.waitpid(child, 0)
    if passed < len(tests):
        tests.insert(0, tests.pop(passed))
    return passed == len(tests)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=["**/*"], help="patterns such as riccati or 'convex/*'")
    paths = [path for pattern in parser.parse_args().files for path in sorted(PROOFS.glob(f"{pattern}.py"))]
    if not paths:
        parser.error("no file of gametools/proofs/ has that name")
    quick = QuickTests()
    if pytest.main(["--collect-only", "-qqqq", "--assert=plain", "-m", "not slow", str(JUDGED.parent)], [quick]):
        return 2
    warnings.simplefilter("ignore")  # a warning alone is no kill
    reaching, unsettled = quick.by_function(), 0
    gc.unfreeze()  # tests/conftest.py froze the imported functions, which hides them from get_objects
    live = {(f.__code__.co_filename, f.__code__.co_qualname): f for f in gc.get_objects() if inspect.isfunction(f)}
    _TRAININGS.clear()  # or a mutant would be handed what the true code worked out
    gc.freeze()
    with JUDGED.open() as rows:
        judged = {tuple(key): verdict for verdict, *key in csv.reader(rows, "excel-tab", quoting=csv.QUOTE_NONE)}
    for path in paths:
        counts, file = Counter(), path.relative_to(PROOFS).with_suffix("").as_posix()
        for name, change, text in mutants(path):
            key, verdict = (str(path), name), "killed"
            if key not in reaching or survives(live[key], code_named(compile(text, path, "exec"), name), reaching[key]):
                verdict = judged.get((file, name, change), "unjudged")
            if verdict in ("unjudged", "weakening"):
                print(verdict, file, name, change, sep="\t", flush=True)
                unsettled += 1
            counts[verdict] += 1
        print(f"{file}: {counts.total()} mutants", *(f"{n} {verdict}" for verdict, n in counts.items()), sep=", ")
    return int(unsettled > 0)


if __name__ == "__main__":
    sys.exit(main())
