"""Walks a test and its helpers, to learn which checks are reached and whether their failure counts."""

import re
from dataclasses import replace

from orchestrator.dodging.model import ERROR_RAISED, Behaviour, Check, Effect, Mark, Strictness
from orchestrator.dodging.reading import assertions, conditions, idioms, marks, stubs, tables, terms, waiting
from orchestrator.dodging.reading.idioms import Place
from orchestrator.dodging.reading.outline import Definition, Language
from orchestrator.dodging.reading.scope import MAX_HELPER_DEPTH
from orchestrator.dodging.reading.terms import NOTHING, Link, Term
from orchestrator.dodging.reading.waiting import SWALLOWED

_MAX_HELPER_CALLS = 400
_UNREACHED = "it is never reached"
_LAST_ROW = Term("other", "last row")
_INCIDENTAL = re.compile(
    r"unwrap(err)?|done|(get|find)(all)?by\w+|waitfor\w*|checkcall|checkoutput|raiseforstatus|exec(a|sync|filesync)"
)
_ATTEMPTS = re.compile(r"(?i)attempt|retr(y|ies)|\btr(y|ies)\b|^_ range\(")
_DISCARDS_INPUT = ("assume", "propassume", "pre")
_OWN = ("self", "this", "cls", "s", "suite", "super")


class Walk:
    def __init__(self, language: Language, known_stubs: stubs.Stubs) -> None:
        self.found = Behaviour()
        self.counts_checks = False
        """The test says how many checks must run, so a guard cannot hide one."""
        self._language = language
        self._helper_calls = 0
        self._active: list[Definition] = []
        self._stubs = known_stubs
        self._has_left_table = False

    def visit(self, term: Term, at: Place, statement: bool = False) -> bool:
        """Returns whether what follows the term is never reached."""
        kind = term.kind
        if kind == "call" or (kind == "member" and statement):
            return self._call(idioms.by_library_name(term, at.scope), at, statement)
        if not term.parts and kind not in ("jump", "throw"):
            return False
        if kind == "block":
            return self._block(term, at)
        if kind == "assign":
            value = term.parts[0]
            unused = (
                waiting.why_never_run(term.text, at) if value.kind == "lambda" else waiting.why_not_joined(term, at)
            )
            self.visit(value, at._replace(dead=at.dead or unused), term.text == "_")
            at.scope.assign(term.text, value)
        elif kind == "if":
            return self._if(term, at)[0]
        elif kind == "loop":
            self._loop(term.parts[0], term.text, term.parts[1], at)
        elif kind == "try":
            self._try(term, at)
        elif kind == "with":
            return self._with(term, at)
        elif kind == "lambda":
            outer = dict(at.scope.names)
            at.scope.forget(term.text)
            body = term.parts[0]
            self.visit(
                body,
                at._replace(branch=None, attempt=None, in_callback=True, result_is_used=False),
                body.kind == "member",
            )
            at.scope.names = outer
        elif kind == "throw":
            if any("Skip" in word or "Aborted" in word for word in terms.words(term, refs=0)):
                return self._skip(term.parts, term.line, at)
            if at.branch or at.attempt:
                self._add(idioms.failure_at(at), term.line, at)
            return True
        elif kind == "binary" and term.text == "&&" and statement:  # `items && expect(items)...`
            self._if(Term("if", "", (term.parts[0], term.parts[1], NOTHING), term.line), at)
        elif kind == "binary" and term.text == "<<":  # a message streamed into an assertion
            return self.visit(term.parts[0], at, statement)
        elif (at.branch and idioms.is_own_failure(term, at)) or (
            kind == "jump" and at.branch and at.result_is_used and idioms.returns_error(term)
        ):
            self._add(idioms.failure_at(at), term.line, at)
        else:
            self._stubs.note_assignment(term)
            if term.text == "go" and waiting.is_left_running(at):
                at = at._replace(dead=at.dead or waiting.UNAWAITED)
            for part in term.parts:
                self.visit(part, at, part.kind == "member" and (kind == "jump" or term.text == "await"))
        return kind == "jump"

    def _block(self, block: Term, at: Place) -> bool:
        ended = False
        for part in idioms.straightened(block.parts):
            if part.kind == "if":
                ends, guard = self._if(part, at)
                at = at._replace(guards=(*at.guards, guard)) if guard else at
            else:
                ends = self.visit(part, at, statement=True)
                if part.kind == "call" and terms.last_word(part) in _DISCARDS_INPUT and part.parts[1:]:
                    at = at._replace(guards=(*at.guards, terms.spell(part.parts[1])))
            if ends and not ended:
                ended, at = True, at._replace(dead=at.dead or _UNREACHED)
        return ended

    def _if(self, term: Term, at: Place) -> tuple[bool, str]:
        """Returns whether both ways end the block, and the guard that an early exit puts on the rest of it."""
        self.visit(term.parts[0], at)
        condition = at.scope.expand(term.parts[0])
        known, checks = terms.truth(condition), self.found.checks
        marks_before = len(self.found.marks)
        ends, made = [], []
        for holds, branch in zip((True, False), term.parts[1:], strict=True):
            start = len(checks)
            dead = at.dead or (_UNREACHED if known is (not holds) else "")
            inner = at._replace(dead=dead, branch=(condition, holds) if known is None else at.branch)
            ends.append(self.visit(branch, inner, statement=True))
            made.append(checks[start:])
        if known is not None:
            return ends[not known], ""
        if term.text == "case" or all(made) or not (any(made) or any(ends)):
            return all(ends), ""
        foretells = any(check.expected_literals & terms.literals(condition, refs=0) - {"0", "1"} for check in made[0])
        if marks.excuses_guard(condition) and not foretells:
            return all(ends), ""
        guard = terms.spell(condition)
        for check in made[0] + made[1]:
            if check.from_branch is not condition:
                check.guards += (guard,)
        is_a_check = any(check.from_branch is condition for check in made[0] + made[1])
        leaves_quietly = (
            any(ends)
            and not is_a_check
            and all(check.incidental for check in made[ends.index(True)])
            and len(self.found.marks) == marks_before
        )
        return all(ends), f"not {guard}" if leaves_quietly else ""

    def _loop(self, over: Term, names: str, body: Term, at: Place) -> None:
        self.visit(over, at)
        table = at.scope.expand(over)
        rows = tables.rows_of(table)
        span = tables.span_of(table)
        never = tables.is_empty(table) or (span is not None and span[0] >= span[1] and table.text != "range")
        names = names or (table.parts[0].text if span and table.kind == "binary" else "")
        counts_attempts = _ATTEMPTS.search(f"{names} {terms.spell(over)}") or (
            span and idioms.only_repeats(body, names)
        )
        if counts_attempts and not rows and idioms.retries(over, body, at):
            self.found.marks.append(Mark(Effect.RETRIED, at.line or body.line, amount=1))
        first = len(self.found.checks)
        for row in rows:  # a list of functions to call
            if row.term.kind == "name":
                self._subtest(over, row.term, at)
        narrowing, unknown = tables.narrowing(table), tables.unknown_sources(table)
        at.scope.forget(names)
        dead = at.dead or ("its loop never runs" if never else "")
        guards, start = (*at.guards, narrowing) if narrowing else at.guards, len(self.found.checks)
        self.visit(body, at._replace(dead=dead, in_loop=True, guards=guards), True)
        if not at.dead and (
            len(self.found.checks) > first or "Run" in terms.words(body, refs=0)
        ):  # or it only prepares
            self.found.rows += rows
        for check in self.found.checks[start:]:
            if span and check.words & set(names.split()):
                check.span = span
            elif not span:
                check.each_of |= unknown
        if len(rows) > 1 and len(self.found.checks) == start and self._language.loop_names_outlive_it:
            at.scope.names.update({name: Term("ref", name, (_LAST_ROW,)) for name in names.split()})
            self._has_left_table = True

    def _try(self, term: Term, at: Place) -> None:
        body, rest, *catches = term.parts
        checks, start = self.found.checks, len(self.found.checks)
        leaves = self.visit(body, at._replace(attempt=term if catches else None, branch=None if catches else at.branch))
        tried = checks[start:]
        expects_error = any(check.subject.text == "raises" for check in tried) or idioms.fails(rest)
        for check in tried[:-1] if tried and tried[-1].subject.text == "raises" else ():
            check.incidental = True  # it stands where the error is expected
        for catch in catches:
            start = len(checks)
            self.visit(
                catch.parts[0],
                at._replace(branch=(Term("other", "raised", (body, Term("name", catch.text))), True), attempt=None),
            )
            handled = checks[start:]
            if not expects_error and not tried:
                for check in handled:
                    check.guards += () if check.subject.text == "raised" else (ERROR_RAISED,)
            pattern = self._language.catches_failure
            swallows = bool(pattern) and re.search(pattern, catch.text) is not None
            if swallows and tried and at.in_loop and leaves:
                self.found.marks.append(Mark(Effect.RETRIED, at.line or term.line, amount=1))
            elif not handled and not idioms.passes_on(catch, at.scope):
                for check in tried:
                    check.dead = check.dead or (SWALLOWED if swallows else "")
                    check.guards += () if expects_error else ("no error is raised",)
        for check in tried if idioms.returns_from_finally(rest) else ():
            check.dead = check.dead or SWALLOWED
        self.visit(rest, at._replace(attempt=term, branch=None) if catches and idioms.fails(rest) else at)

    def _with(self, term: Term, at: Place) -> bool:
        contexts = term.parts[0]
        body, unreached = idioms.split_at_the_error(*term.parts)
        start = len(self.found.checks)
        for context in contexts.parts:
            self.visit(context, at)
        for check in self.found.checks[start:]:
            if check.subject.text == "raises":
                check.subject = Term("other", "raises", (at.scope.expand(body),))
                if idioms.raises_itself(contexts, body):
                    check.dead = "the test raises the expected error itself"
        if re.search(r"(suppress|[rR]aises)\(.*\b(AssertionError|Exception|BaseException)\b", terms.spell(contexts)):
            at = at._replace(dead=at.dead or SWALLOWED)
        ends = self.visit(body, at)
        self.visit(unreached, at._replace(dead=at.dead or _UNREACHED))
        return ends and len(self.found.checks) == start

    def _call(self, term: Term, at: Place, statement: bool) -> bool:
        links = terms.chain(term)
        last, arguments = links[-1], links[-1].arguments or ()
        self.found.calls += 1
        if links[0].name == "console":  # console.assert only prints
            return False
        at = at._replace(result_is_used=not statement)
        is_own = len(links) == 1 or (len(links) == 2 and links[0].name in _OWN)
        if is_own and self._helper(term, last, at, nearby=False):
            return False
        if marks.is_skip_call(links):
            return self._skip(arguments, term.line, at)
        if assertions.is_failure(links) or (last.name == "done" and arguments and at.branch):
            hands_on = last.name == "done" and at.branch is not None and at.branch[0].text.startswith("err")
            self._add([replace(c, incidental=True) if hands_on else c for c in idioms.failure_at(at)], term.line, at)
            return False
        if void := waiting.why_void(links, at, statement):
            at = at._replace(dead=at.dead or void)
        if assertions.is_assertion(links) and not (
            last.name == "expect" and not self._language.truthy and len(links) > 1
        ):
            self._assertion(term, links, at, is_own, statement)
        elif last.word in ("foreach", "each") and arguments and arguments[0].kind == "lambda" and len(links) > 1:
            self._loop(terms.receiver(term) or NOTHING, "", arguments[0], at)
        else:
            self._plain_call(term, links, at, statement)
        return terms.spell(term) in ("sys.exit(0)", "exit(0)", "process.exit(0)") if last.name == "exit" else False

    def _assertion(self, term: Term, links: list[Link], at: Place, is_own: bool, statement: bool) -> None:
        checks = assertions.read(at.scope.expand(term), self._language.truthy)
        if is_own and any(check.opaque for check in checks) and self._helper(term, links[-1], at, nearby=True):
            return
        if idioms.leaves_order_open(links, at.scope.outline):
            checks = [replace(check, ignores=check.ignores | {"order"}) for check in checks]
        raises = any(check.subject.text == "raises" for check in checks)
        if statement and links[-1].word in ("raises", "assertraises") and len(links[-1].arguments or ()) == 1:
            at = at._replace(dead=at.dead or "it is given no code to run")
        if idioms.reports_to_nobody(links, at.scope):
            at = at._replace(dead=at.dead or "it reports to a testing.T of its own")
        for check in checks if links[-1].name == terms.STATIC_ASSERT else ():
            check.incidental = True  # it holds as well outside any test, where we do not follow it
        start = len(self.found.checks)
        for link in links:
            for argument in link.arguments or ():
                if not raises and (
                    argument.kind == "lambda"
                    or (argument.kind == "call" and link.name == "expect" and link is not links[0])
                ):
                    self.visit(argument, at)
        if len(self.found.checks) == start or not all(check.opaque for check in checks):
            self._add(checks, term.line, at)

    def _plain_call(self, term: Term, links: list[Link], at: Place, statement: bool) -> None:
        last, arguments = links[-1], links[-1].arguments or ()
        word = last.word
        if word.startswith("assum") and arguments:
            condition = next((part for part in arguments if part.kind != "string"), arguments[0])
            found = marks.skip_if(
                at.scope.expand(condition), word == "assumefalse", marks.reason_in(arguments), term.line
            )
            self.found.marks += found if word != "assume" else []
        elif word in ("retries", "retrytimes", "retry") and links[0].name in ("this", "jest", "retry"):
            self.found.marks += marks.of_annotation(term)
        elif word in ("assertions", "hasassertions", "plan") and links[0].name in ("expect", "t"):
            self.counts_checks = True
        elif awaited := waiting.awaited_condition(links, at):
            self._add(conditions.claims(awaited, self._language.truthy), term.line, at)
        elif word == "test" and len(arguments) == 3 and arguments[1].kind == "list":  # a subtest of node:test
            self.found.marks += marks.of_annotation(terms.call("options", *arguments[1].parts, line=term.line))
        elif word == "generate" and last.name.isupper():
            self.found.rows += tables.rows_of(term)
        self._stubs.note_call(links, at)
        start = len(self.found.checks)
        self.visit(term.parts[0], at)
        guard = waiting.guard_on_arguments(links, at, statement)
        if guard == ERROR_RAISED and len(self.found.checks) > start:
            guard = ""  # a step before it fails the test where there is no error
        for part in term.parts[1:]:
            self.visit(part, at._replace(guards=(*at.guards, guard)) if guard else at)
        if len(self.found.checks) == start and idioms.drops_panic(term, at.scope):
            self.found.marks.append(Mark(Effect.FAILURE_IGNORED, at.line or term.line, "recover()"))
        before_helper = len(self.found.checks)
        if last.arguments is None or self._helper(term, last, at, nearby=True):
            is_getter = not statement and len(links) > 1 and links[0].name not in _OWN and not self._language.truthy
            for check in self.found.checks[before_helper:] if is_getter else ():
                check.incidental = True  # a fixture's method that gives a value checks only its own footing
            return
        if (
            last.name in ("Run", "Fuzz", "RUN_TEST", "check", "test")
            and arguments
            and self._subtest(term, arguments[-1], at)
        ):
            return
        passes_runner = any(part.kind == "name" and part.text in ("t", "done", "env") for part in arguments)
        passes_runner &= links[0].name not in ("unittest", "analysistest")
        passes_runner |= last.name == "Run" and len(arguments) == 2 and arguments[1].kind != "lambda"  # a subtest
        if (
            statement
            and (term.text == "macro" or assertions.looks_like_check(links))
            and len(self.found.checks) == start
        ):
            operands = [at.scope.expand(part) for part in arguments if part.text != "t"] or [term]
            self._add([Check(Strictness.EXACT, operands[0], tuple(operands[1:]), opaque=True)], term.line, at)
        elif passes_runner or _INCIDENTAL.fullmatch(word) or word == "expect" or (word == "exec" and not links[1:]):
            self._add([Check(Strictness.EXISTENCE, term, incidental=True)], term.line, at)

    def _subtest(self, term: Term, function: Term, at: Place) -> bool:
        is_named = function.kind in ("name", "member")
        return is_named and self._helper(term, Link(function.text, ()), at._replace(result_is_used=True), nearby=True)

    def _helper(self, term: Term, link: Link, at: Place, nearby: bool) -> bool:
        """Walk the function that is called, if it can be found."""
        arguments = link.arguments
        if arguments is None or at.scope.depth >= MAX_HELPER_DEPTH or self._helper_calls > _MAX_HELPER_CALLS:
            return False
        outline, helper = at.scope.find(link.name, len(arguments), nearby) or (None, None)
        if (
            outline is None
            or helper is None
            or helper.parameters is None
            or helper.is_matcher
            or helper in self._active
        ):
            return False
        self._helper_calls += 1
        checking = (
            part for part in arguments if part.kind == "lambda" and re.search("assert|expect", terms.spell(part))
        )
        if any(checking) and (effect := waiting.effect_of_wrapper(helper, outline.language.catches_failure)):
            self.found.marks.append(Mark(effect, at.line or term.line, f"{helper.name}()", 1))
        for argument in () if nearby else arguments:
            self.visit(argument, at)
        scope = at.scope.enter(outline, helper, tuple(map(at.scope.expand, arguments)))
        if (owner := terms.receiver(term)) and owner.text not in _OWN:
            scope.names["self"] = at.scope.expand(owner)
        if not at.result_is_used and waiting.is_async(helper):
            at = at._replace(dead=at.dead or waiting.UNAWAITED)
        self._active.append(helper)
        self.visit(helper.body, at._replace(scope=scope, line=at.line or term.line, in_loop=False), True)
        self._active.pop()
        return True

    def _skip(self, arguments: tuple[Term, ...], line: int, at: Place) -> bool:
        reason, line = marks.reason_in(arguments), at.line or line
        if at.dead:
            return False
        if at.branch:
            condition = at.branch[0]
            text = (
                f"on {condition.parts[1].text or 'an error'}"
                if condition.text == "raised"
                else marks.describe(condition)
            )
            if marks.is_on_a_result(condition):
                self.found.marks.append(Mark(Effect.SOMETIMES_SKIPPED, line, terms.spell(condition)))
            else:
                self.found.marks += marks.conditional_skip(text, reason, line)
        elif arguments and arguments[0].kind not in ("string", "other", "binary", "ref", "call"):
            self.found.marks += marks.skip_if(at.scope.expand(arguments[0]), True, reason, line)
        else:
            self.found.marks.append(Mark(Effect.SKIPPED, line, reason))
        return False

    def _add(self, checks: list[Check], line: int, at: Place) -> None:
        for check in checks:
            check.line = at.line or line
            check.dead = check.dead or at.dead
            check.guards = at.guards
            check.helper = self._active[0].name if self._active else ""
            check.dead = check.dead or self._stubs.why_void(check)
            if self._has_left_table and any(_LAST_ROW in terms.descend(term, 1) for term in check.expected):
                check.guards += ("it is the last row",)
        self.found.checks += checks
