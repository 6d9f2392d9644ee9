"""Check each step of a document, side by side, and settle which proofs rest only on what is itself proved."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from queue import LifoQueue

from gametools.base.errors import InputError, require_at_most
from gametools.base.progress import announce
from gametools.formulas.printing import latex
from gametools.latex.displays import read_document
from gametools.latex.document import MAX_GIVENS, Unposed, steps_in
from gametools.latex.sources import Project
from gametools.latex.statements import Statement
from gametools.latex.tokens import Unreadable, file_of, place
from gametools.prover.questions import as_texts, checked_timeout
from gametools.prover.steps.attempts import Finding
from gametools.prover.steps.result import RESTS_ON_CLAIMS, Source, Step, Steps
from gametools.prover.worker import Stopped, run_within, stop_workers

_PATIENCE = 20  # the limit is on CPU time, so that a busy machine changes no verdict
_STEPS_PER_LANE, _MAX_LANES = 8, 8
_SLIPS = ("refuted", "suspect")


def check_steps(
    text: Project | str, given: str | Iterable[str] | None, timeout: float, only: Collection[str] = ()
) -> Steps:
    """The verdict on each step in ``text``, or in ``only`` those files, with ``timeout`` seconds for each."""
    givens, seconds = as_texts(given, 'A given must be text, as in "x > 0"'), checked_timeout(timeout)
    require_at_most(len(givens), MAX_GIVENS, "The number of givens", "Keep those that the steps need.")
    document = read_document(text)
    unposed = steps_in(document, givens)
    missing = (piece for piece in document.pieces if piece.kind == "missing")
    notes = tuple(f"The file {piece.text!r}, named at {place(piece.line)}, was not opened." for piece in missing)
    files = {_file_named(name, document.files) for name in only}
    wanted = [number for number, each in enumerate(unposed) if not files or file_of(each.line) in files]
    if not wanted:
        raise InputError(" ".join([r"There is no step to check: no display, such as \[ … \], has a relation.", *notes]))
    steps = check_some(unposed, wanted, seconds)
    claims = {step.verdict for step in steps} - {"assumed"}
    verdict = "refuted" if "refuted" in claims else "proved" if claims == {"proved"} else "unknown"
    return Steps(verdict=verdict, steps=steps, notes=notes)


def _file_named(name: str, files: list[str]) -> str:
    """The one of the document's ``files`` that ``name`` means, from the main file's folder or from any above it."""
    path = os.path.normpath(name).replace(os.sep, "/")
    spellings = (path, f"{path}.tex")
    found = [file for file in files if file in spellings]
    found = found or [f for f in files if any(f"/{s}".endswith(f"/{f}") or f.endswith(f"/{s}") for s in spellings)]
    if not found:
        raise InputError(f"The document does not include {name!r}. Its files are {', '.join(files[:30])}.")
    return max(found, key=len)


def check_some(unposed: list[Unposed], wanted: list[int], seconds: float) -> tuple[Step, ...]:
    """The ``wanted`` steps. All are tried at once with every earlier claim, and again if one of those is a slip."""
    findings: dict[int, Finding] = {}
    waiting = [number for number in wanted if unposed[number].role != "definition"]
    stage = "Checking steps"
    bridges: dict[int, Finding] = {}
    while waiting:
        findings |= _examined({number: unposed[number] for number in waiting}, seconds, stage)
        proved, waiting, stage = _proved(findings), [], "Checking steps again without the slips"
        slips = {number for number, finding in findings.items() if finding.verdict in _SLIPS}
        spans = {k: span for k in slips - bridges.keys() if (span := _bridge(unposed[k : k + 2]))}
        bridges |= _examined(spans, seconds, "Checking chains without their slips")
        sound = {k for k, found in bridges.items() if found.verdict == "holds" and slips.isdisjoint(_rests_on(found))}
        for number, finding in findings.items():
            step = unposed[number]
            barred = [each for each in _claims(step) if _is_copy(each, step, proved) or _has_slip(each, slips, sound)]
            if step.setting and {each.number for each in barred} & finding.offered:
                kept = tuple(each for each in step.setting.in_force if each not in barred)
                unposed[number] = replace(step, setting=step.setting._replace(in_force=kept))
                waiting.append(number)
    proved = _proved(findings)
    decided = proved | {number for number, finding in findings.items() if finding.verdict in _SLIPS}
    for number, finding in findings.items():
        if not decided.issuperset(finding.pending):
            reason = "it fails as it was read, but earlier claims that are not proved may bear on it"
            weaker = replace(finding, verdict="unknown", reason=reason, counterexample=None, uses=(), givens=())
            findings[number] = replace(finding, verdict="suspect") if finding.correction else weaker
    return tuple(_step(unposed[number], findings.get(number), number in proved) for number in wanted)


def _claims(step: Unposed) -> list[Statement]:
    return [each for each in step.setting.in_force if each.role == "claim"] if step.setting else []


def _rests_on(finding: Finding) -> set[int]:
    return {number for each in finding.uses for number in each.steps}


def _is_copy(claim: Statement, step: Unposed, proved: set[int]) -> bool:
    """A step does not follow from an unproved copy of itself."""
    return claim.text == step.source and len(claim.steps) < 2 and not proved & {*claim.steps}


def _has_slip(claim: Statement, slips: set[int], bridged: set[int]) -> bool:
    """A slip serves no proof. But a chain's ends stay related if it holds without the faulty side."""
    spanned = {each for k in bridged if {k, k + 1} <= {*claim.steps} for each in (k, k + 1)}
    return not (slips - spanned).isdisjoint(claim.steps)


def _bridge(links: list[Unposed]) -> Unposed | None:
    """The step from the left of the first of two ``links`` to the right of the second, if they are of one chain."""
    first, last = links[0].written, links[-1].written
    signs = {first.relation.text, last.relation.text}
    if not links[0].setting or first is last or last.opens_chain or last.obstacle or len(signs - {"="}) > 1:
        return None
    relation = last.relation if first.relation.text == "=" else first.relation
    return replace(links[0], written=replace(first, relation=relation, right=last.right), via=tuple(first.right))


def _proved(findings: Mapping[int, Finding]) -> set[int]:
    """The steps whose proofs take nothing for granted, and use only claims that are among them."""
    proved: set[int] = set()

    def is_proved(finding: Finding) -> bool:
        claims = (each for each in finding.uses if each.role == "claim")
        is_sure = finding.verdict == "holds" and not finding.granted and not finding.caveats
        return is_sure and all(each.steps and proved.issuperset(each.steps) for each in claims)

    while more := {number for number, finding in findings.items() if number not in proved and is_proved(finding)}:
        proved |= more
    return proved


def _examined(steps: Mapping[int, Unposed], seconds: float, stage: str) -> dict[int, Finding]:
    """Each lane is a process of the solver's. A short derivation needs only one."""
    if not steps:
        return {}
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = max(min(cores, _MAX_LANES, len(steps) // _STEPS_PER_LANE), 1)
    lanes: LifoQueue[int] = LifoQueue()
    for lane in reversed(range(count)):
        lanes.put(lane)

    def examined(step: Unposed) -> Finding:
        lane = lanes.get()
        try:
            return _among_prose(step, seconds, lane) if step.setting else _among_givens(step, seconds, lane)
        finally:
            lanes.put(lane)

    found: dict[int, Finding] = {}
    announce(stage, 0, len(steps))
    with ThreadPoolExecutor(count) as threads:
        futures = {threads.submit(examined, step): number for number, step in steps.items()}
        try:
            for future in as_completed(futures):
                found[futures[future]] = future.result()
                announce(stage, len(found), len(steps))
        except BaseException:
            threads.shutdown(wait=False, cancel_futures=True)
            stop_workers()
            raise
    return found


def _among_prose(step: Unposed, seconds: float, lane: int) -> Finding:
    step.require_readable_givens()
    try:
        return run_within("gametools.prover.steps.attempts.examine", (step, seconds), seconds, _PATIENCE, lane)
    except Stopped as error:
        found: Finding = error.interim or Finding()
        return replace(found, reason=str(error)) if found.verdict == "unknown" else found
    except RuntimeError as error:  # one step's fault must not cost the verdicts on a whole paper
        return Finding(reason=f"of a fault in gametools, which is worth reporting: {error}")


def _among_givens(step: Unposed, seconds: float, lane: int) -> Finding:
    try:
        problems = step.problems()
    except Unreadable as error:
        return Finding(reason=str(error))
    problem = problems[0]
    assert problem.step
    unread = tuple((node.start, node.text) for node in problem.unread)
    found = Finding(reading=latex(problem.step), unread=unread, notes=tuple(step.notes(problem)))
    try:
        decision = run_within("gametools.prover.decision.decide_step", (problems,), seconds, _PATIENCE, lane)
    except Stopped as error:
        return replace(found, reason=str(error))
    found = replace(found, reason=decision.reason, missing=decision.missing, counterexample=decision.counterexample)
    if decision.verdict == "proved":
        return replace(found, verdict="holds", givens=tuple(dict.fromkeys(given.source for given in problem.givens)))
    if decision.verdict == "refuted":
        reason = "the left side is {} and the right side is {}".format(*decision.sides)
        found = replace(found, verdict="refuted", reason=reason, missing=())
        with suppress(Stopped):
            hypothesis = run_within("gametools.prover.hints.missing_hypothesis", (problem,), seconds, _PATIENCE, lane)
            found = replace(found, missing=(hypothesis,) if hypothesis else ())
    return found


def _step(unposed: Unposed, finding: Finding | None, is_proved: bool) -> Step:
    step = Step(file=file_of(unposed.line), line=int(unposed.line), source=unposed.source, verdict="assumed")
    if finding is None:
        return replace(step, reading=unposed.reading())
    verdict = finding.verdict if finding.verdict != "holds" else "proved" if is_proved else "follows"
    uses = [unposed.origins[source] for source in finding.givens if source in unposed.origins]
    uses += [(each.line, each.text) for each in sorted(finding.uses, key=lambda each: each.number)]
    return replace(
        step,
        reading=finding.reading,
        verdict=verdict,
        uses=_sources(uses),
        unread=_sources(finding.unread),
        correction=finding.correction,
        counterexample=finding.counterexample,
        missing_assumptions=(*finding.missing, *finding.granted),
        reason="; ".join(_reservations(finding)) if verdict == "follows" else finding.reason,
        notes=finding.notes,
    )


def _sources(places: Iterable[tuple[int, str]]) -> tuple[Source, ...]:
    return tuple(dict.fromkeys(Source(file_of(line), int(line), text) for line, text in places))


def _reservations(finding: Finding) -> Iterator[str]:
    if claims := dict.fromkeys(place(each.line) for each in finding.uses if each.role == "claim"):
        yield f"{RESTS_ON_CLAIMS} {', '.join(claims)}, not all of which are proved"
    if finding.granted:
        yield "its terms are taken to be defined"
    yield from finding.caveats
