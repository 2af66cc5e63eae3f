"""Walks a test and its helpers, to learn which checks are reached and whether their failure counts."""

import re
from dataclasses import replace

from orchestrator.dodging.model import ERROR_RAISED, Behaviour, Check, Effect, Mark, Strictness
from orchestrator.dodging.reading import assertions, conditions, idioms, marks, stubs, tables, terms, waiting
from orchestrator.dodging.reading.idioms import Place
from orchestrator.dodging.reading.outline import Definition, Language
from orchestrator.dodging.reading.roles import Chain, is_a, mentions
from orchestrator.dodging.reading.scope import MAX_HELPER_DEPTH, Scope, result_of
from orchestrator.dodging.reading.terms import NOTHING, Link, Term
from orchestrator.dodging.reading.verbs import RAISES_ITSELF
from orchestrator.dodging.reading.waiting import SWALLOWED

_MAX_HELPER_CALLS = 400  # helpers that each call several others would make the walk of one test exponential
_UNREACHED = "it is never reached"


class Walk:
    def __init__(self, language: Language, known_stubs: stubs.Stubs) -> None:
        self.found = Behaviour()
        self.counts_checks = False
        """The test says how many checks must run, so a guard cannot hide one."""
        self._language = language
        self._helper_calls = 0
        self._active: list[Definition] = []
        self._stubs = known_stubs

    def visit(self, term: Term, at: Place, statement: bool = False) -> bool:
        """Returns whether what follows the term is never reached."""
        if term.kind == "call" or (term.kind == "member" and statement):
            return self._call(Chain.of(idioms.by_library_name(term, at.scope)), at, statement)
        match term.kind, term.parts:
            case "block", _:
                return self._block(term, at)
            case "assign", (value, *_):
                self.visit(value, at.voided(waiting.why_unused(term, at)), term.text == "_")
                at.scope.assign(term.text, value)
            case "if", (_, *_):
                return self._if(term, at)[0]
            case "loop", (over, body):
                self._loop(over, term.text, body, at)
            case "try", (_, *_):
                self._try(term, at)
            case "with", (contexts, body):
                return self._with(contexts, body, at)
            case "lambda", (body,):
                outer = dict(at.scope.names)
                at.scope.forget(term.text)
                inside = at._replace(branch=None, attempt=None, in_callback=True, result_is_used=False)
                self.visit(body, inside, body.kind == "member")
                at.scope.names = outer
            case "throw", _ if any(mentions("skipping", word) for word in terms.words(term, refs=0)):
                self._skip(term.parts, term.line, at)
            case "throw", _:
                self._add(idioms.failure_at(at) if at.branch or at.attempt else [], term.line, at)
                return True
            case "binary", (left, right) if term.text == "&&" and statement:  # `items && expect(items)...`
                self._if(Term("if", "", (left, right, NOTHING), term.line), at)
            case "binary", (left, message) if term.text == "<<":  # a message streamed into an assertion or a skip
                return self.visit(left, at._replace(message=(message, *at.message)), statement)
            case _, (_, *_):
                self._other(term, at)
        return term.kind == "jump"

    def _other(self, term: Term, at: Place) -> None:
        if (term.kind, term.text) == ("other", terms.EVERY_TEST):
            self._every_test(term, at)
            return
        hands_back = term.kind == "jump" and at.result_is_used
        if at.branch and (idioms.is_own_failure(term, at) or (hands_back and idioms.returns_error(term))):
            self._add(idioms.failure_at(at), term.line, at)
            return
        self._stubs.note_assignment(term)
        at = at.voided(waiting.UNAWAITED if term.text == "go" and waiting.is_left_running(at) else "")
        for part in term.parts:
            self.visit(part, at, part.kind == "member" and (term.kind == "jump" or term.text == "await"))

    def _every_test(self, term: Term, at: Place) -> None:
        """A harness finds its tests in the script that loaded it, among the functions that are defined by then."""
        script, prefix = at.scope.test_file, term.parts[0].text
        inside = at._replace(scope=Scope(script, at.scope.definition, at.scope.library), line=0)
        for test in script.functions():
            if test.name.startswith(prefix) and test.line <= (at.line or term.line):
                self._helper(terms.call(test.name), Link(test.name, ()), inside, nearby=False)

    def _block(self, block: Term, at: Place) -> bool:
        ended = False
        for part in idioms.straightened(block.parts):
            ends, guard = self._if(part, at) if part.kind == "if" else (self.visit(part, at, statement=True), "")
            if part.kind == "call" and part.parts[1:] and is_a("discards_input", terms.last_word(part)):
                guard = terms.spell(part.parts[1])
            ended, at = ended or ends, at.guarded(guard).voided(_UNREACHED if ends else "")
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
            inner = at._replace(branch=(condition, holds)) if known is None else at
            inner = inner.voided("" if known in (None, holds) else _UNREACHED)
            ends.append(self.visit(branch, inner, statement=True))
            made.append(checks[start:])
        if known is not None:
            return ends[not known], ""
        if term.text == "case" or all(made) or not (any(made) or any(ends)):
            return all(ends), ""
        foretells = any(check.expected_literals & terms.literals(condition, refs=0) - {"0", "1"} for check in made[0])
        if marks.excuses_guard(condition) and not foretells:
            if not (at.dead or any(made)) and len(self.found.marks) == marks_before:  # `t.Log("why"); return` skips
                self.found.marks += marks.admitted(marks.reason_in((term.parts[1 + ends[1]],)), at.line or term.line)
            return all(ends), ""
        guard = terms.spell(condition)
        for check in made[0] + made[1]:
            if check.from_branch is not condition:
                check.guards += (guard,)
        is_a_check = any(check.from_branch is condition for check in made[0] + made[1])
        is_quiet = not is_a_check and len(self.found.marks) == marks_before
        leaves_quietly = any(ends) and is_quiet and all(check.incidental for check in made[ends.index(True)])
        return all(ends), f"not {guard}" if leaves_quietly else ""

    def _loop(self, over: Term, names: str, body: Term, at: Place) -> None:
        self.visit(over, at)
        table = at.scope.expand(over)
        rows = tables.rows_of(table)
        span = tables.span_of(table)
        never = tables.is_empty(table) or (span is not None and span[0] >= span[1] and table.text != "range")
        names = names or (table.parts[0].text if span and table.kind == "binary" else "")
        counts_attempts = mentions("attempts", f"{names} {terms.spell(over)}")
        counts_attempts |= span is not None and idioms.only_repeats(body, names)
        if counts_attempts and not rows and idioms.retries(over, body, at):
            self.found.marks.append(Mark(Effect.RETRIED, at.line or body.line, amount=1))
        first = len(self.found.checks)
        for row in rows:  # a list of functions to call
            if row.term.kind == "name":
                self._subtest(over, row.term, at)
        narrowing, unknown = tables.narrowing(table), tables.unknown_sources(table)
        at.scope.forget(names)
        start = len(self.found.checks)
        inside = at._replace(in_loop=True).voided("its loop never runs" if never else "")
        self.visit(body, inside.guarded(narrowing), True)
        only_prepares = len(self.found.checks) == first and "Run" not in terms.words(body, refs=0)
        if not at.dead and not only_prepares:
            self.found.rows += rows
        for check in self.found.checks[start:]:
            if span and check.words & set(names.split()):
                check.span = span
            elif not span:
                check.each_of |= unknown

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
            raised = Term("other", "raised", (body, Term("name", catch.text)))
            self.visit(catch.parts[0], at._replace(branch=(raised, True), attempt=None))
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

    def _with(self, contexts: Term, block: Term, at: Place) -> bool:
        body, unreached = idioms.split_at_the_error(contexts, block)
        start = len(self.found.checks)
        for context in contexts.parts:
            self.visit(context, at)
        for check in (check for check in self.found.checks[start:] if check.subject.text == "raises"):
            check.subject = Term("other", "raises", (at.scope.expand(body),))
            if len(contexts.parts) == 1 and body.parts and body.parts[-1].kind == "throw":
                check.dead = RAISES_ITSELF
        if re.search(r"(suppress|[rR]aises)\(.*\b(AssertionError|Exception|BaseException)\b", terms.spell(contexts)):
            at = at.voided(SWALLOWED)
        ends = self.visit(body, at)
        self.visit(unreached, at.voided(_UNREACHED))
        return ends and len(self.found.checks) == start

    def _call(self, call: Chain, at: Place, statement: bool) -> bool:
        term, links, arguments = call.term, call.links, call.arguments
        self.found.calls += 1
        at = at._replace(result_is_used=not statement)
        is_own = len(links) == 1 or (len(links) == 2 and is_a("self", links[0].name))
        if call.is_a("only_prints") or (is_own and self._helper(term, links[-1], at, nearby=False)):
            return False
        if call.is_a("skips") and not call.is_a("no_skip"):
            self._skip(arguments, term.line, at)
        elif assertions.fails(call) or (call.name == "done" and arguments and at.branch):
            hands_on = call.name == "done" and at.branch is not None and mentions("errors", at.branch[0].text)
            self._add([replace(c, incidental=True) if hands_on else c for c in idioms.failure_at(at)], term.line, at)
        elif assertions.asserts(call, self._language.truthy):
            self._assertion(call, at.voided(waiting.why_void(call, at, statement)), is_own, statement)
        elif call.is_a("loops"):
            self._loop(terms.receiver(term) or NOTHING, "", arguments[0], at)
        else:
            self._note_directive(call, at)
            self._plain_call(call, at.voided(waiting.why_void(call, at, statement)), statement)
        return call.is_a("exits") and list(map(terms.spell, arguments)) == ["0"]

    def _assertion(self, call: Chain, at: Place, is_own: bool, statement: bool) -> None:
        checks = assertions.read(Chain.of(at.scope.expand(call.term)), self._language.truthy)
        is_opaque = [check.opaque for check in checks]
        if is_own and any(is_opaque) and self._helper(call.term, call.links[-1], at, nearby=True):
            return
        if "truth" in at.scope.outline.words and call.is_a("any_order_in_truth"):
            checks = [replace(check, ignores=check.ignores | {"order"}) for check in checks]
        if statement and call.is_a("needs_block"):
            at = at.voided("it is given no code to run")
        reporter = next((at.scope.names.get(part.text, part) for part in call.arguments), NOTHING)
        if (made := terms.value_of(reporter)).kind == "call" and terms.spell(made) == "new((testing, T))":
            at = at.voided("it reports to a testing.T of its own")
        for check in checks if call.name == terms.STATIC_ASSERT else ():
            check.incidental = True  # it holds as well outside any test, where we do not follow it
        start = len(self.found.checks)
        for link in () if any(check.subject.text == "raises" for check in checks) else call.links:
            calls_back = link.name == "expect" and link is not call.links[0]
            for argument in link.arguments or ():
                if argument.kind == "lambda" or (argument.kind == "call" and calls_back):
                    self.visit(argument, at)
        if len(self.found.checks) == start or not all(is_opaque):
            self._add(checks, call.term.line, at)

    def _note_directive(self, call: Chain, at: Place) -> None:
        """A call that tells the runner how to run the test."""
        arguments, line = call.arguments, call.term.line
        match role := call.meaning("directives")[0]:
            case "skips_if" | "runs_if":
                condition = at.scope.expand(next((part for part in arguments if part.kind != "string"), arguments[0]))
                earlier = (part for link in call.links[:-1] for part in link.arguments or ())
                reason = marks.reason_in((*earlier, *arguments, *at.message))
                self.found.marks += marks.skip_if(condition, role == "skips_if", reason, line)
            case "retries":
                self.found.marks += marks.of_annotation(call.term)
            case "counts_checks":
                self.counts_checks = True
            case "awaits" if awaited := result_of(at.scope.expand(arguments[0]).parts[0]):
                self._add(conditions.claims(awaited, self._language.truthy), line, at)
            case "subtest":
                self.found.marks += marks.of_annotation(terms.call("options", *arguments[1].parts, line=line))
            case "rows":
                self.found.rows += tables.rows_of(call.term)

    def _plain_call(self, call: Chain, at: Place, statement: bool) -> None:
        term, links, arguments, checks = call.term, call.links, call.arguments, self.found.checks
        self._stubs.note_call(call, at)
        start = len(checks)
        self.visit(term.parts[0], at._replace(message=arguments) if call.is_a("gives_reason") else at)
        guard = waiting.guard_on_arguments(call, at, statement)
        if guard == ERROR_RAISED and len(checks) > start:
            guard = ""  # a step before it fails the test where there is no error
        for part in term.parts[1:]:
            self.visit(part, at.guarded(guard))
        if len(checks) == start and idioms.drops_panic(term, at.scope):
            self.found.marks.append(Mark(Effect.FAILURE_IGNORED, at.line or term.line, "recover()"))
        before_helper = len(checks)
        if links[-1].arguments is None or self._helper(term, links[-1], at, nearby=True):
            is_getter = not (statement or self._language.truthy or len(links) == 1 or is_a("self", links[0].name))
            for check in checks[before_helper:] if is_getter else ():
                check.incidental = True  # a fixture's method that gives a value checks only its own footing
            return
        if term.text == terms.EVERY_TEST:  # a runner from a harness that is out of sight
            self._every_test(terms.every_test(term.line), at)
        if call.is_a("runs_function") and self._subtest(term, arguments[-1], at):
            return
        passes_runner = any(part.kind == "name" and is_a("reporter", part.text) for part in arguments)
        looks_like_check = term.text == "macro" or (mentions("check", call.name) and not call.is_a("no_check"))
        if statement and looks_like_check and len(checks) == start:
            operands = [at.scope.expand(part) for part in arguments if part.text != "t"] or [term]
            self._add([Check(Strictness.EXACT, operands[0], tuple(operands[1:]), opaque=True)], term.line, at)
        elif (passes_runner and not call.is_a("cannot_fail")) or call.is_a("may_fail"):
            self._add([Check(Strictness.EXISTENCE, term, incidental=True)], term.line, at)

    def _subtest(self, term: Term, function: Term, at: Place) -> bool:
        is_named = function.kind in ("name", "member")
        return is_named and self._helper(term, Link(function.text, ()), at._replace(result_is_used=True), nearby=True)

    def _helper(self, term: Term, link: Link, at: Place, nearby: bool) -> bool:
        """Walk the function that is called, if it can be found."""
        arguments = link.arguments
        if arguments is None or at.scope.depth >= MAX_HELPER_DEPTH or self._helper_calls > _MAX_HELPER_CALLS:
            return False
        found = at.scope.find(link.name, len(arguments), nearby)
        if not found or found[1].parameters is None or found[1].is_matcher or found[1] in self._active:
            return False
        outline, helper = found
        self._helper_calls += 1
        checking = (part.kind == "lambda" and mentions("asserts", terms.spell(part)) for part in arguments)
        if any(checking) and (effect := waiting.effect_of_wrapper(helper, outline.language.catches_failure)):
            self.found.marks.append(Mark(effect, at.line or term.line, f"{helper.name}()", 1))
        for argument in () if nearby else arguments:
            self.visit(argument, at)
        scope = at.scope.enter(outline, helper, tuple(map(at.scope.expand, arguments)))
        if (owner := terms.receiver(term)) and not is_a("self", owner.text):
            scope.names["self"] = at.scope.expand(owner)
        if not at.result_is_used and waiting.is_async(helper):
            at = at.voided(waiting.UNAWAITED)
        self._active.append(helper)
        self.visit(helper.body, at._replace(scope=scope, line=at.line or term.line, in_loop=False), True)
        self._active.pop()
        return True

    def _skip(self, arguments: tuple[Term, ...], line: int, at: Place) -> None:
        reason, line = marks.reason_in(tuple(map(at.scope.expand, (*arguments, *at.message)))), at.line or line
        if at.dead:
            return
        if at.branch:
            self.found.marks += marks.skip_under(at.branch[0], reason, line)
        elif arguments and marks.is_condition(arguments[0]):
            self.found.marks += marks.skip_if(at.scope.expand(arguments[0]), True, reason, line)
        else:
            self.found.marks.append(Mark(Effect.SKIPPED, line, reason))

    def _add(self, checks: list[Check], line: int, at: Place) -> None:
        for check in checks:
            check.line = at.line or line
            check.dead = check.dead or at.dead or self._stubs.why_void(check)
            check.guards = at.guards
            check.helper = self._active[0].name if self._active else ""
        self.found.checks += checks
