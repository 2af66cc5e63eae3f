"""The rows of table-driven tests."""

import re

from orchestrator.dodging.model import Row
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.terms import Term, last_word, positional, value_of

NARROWED = "only "
"""How a guard begins that stands for rows that are left out."""
_COLLECTS = re.compile(r"of|aslist|values|generate|listof|newarraylist|ofentries|parameters|namedparameters")
_NARROWS = re.compile(
    r"\b(slice|take|skip|limit|filter|sample|step_by|islice|subList)\("
    r"|^from\(|(len\(\w+\)|\.(size|len)\(\)|\.length) [-/] \d|^range\([1-9]\d*, (len|\w+\.len)"
)
_PASSES_OVER_COMMENTS = re.compile(r'filter\(.*("#"|is_?[eE]mpty\(|isBlank\(|\.(strip|trim)\(\)\)+$)')
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_LOOP_WORDS = frozenset(("self", "this", "t", "range", "len", "enumerate", "iter", "values", "items", "keys"))
_MAX_COUNTED_ROWS = 200
_TABLES = re.compile(r"parametrize|expand|each|for|table|parameterized|valuesource|data|(named)?parameters")
_SWITCHED_OFF = re.compile(r"(?i)marks=.*(skip\b|xfail)|\b(skip\w*|disabled?|ignored?)=(true|\")")


def rows_of(table: Term, depth: int = 6) -> list[Row]:
    """The rows that a loop or a decorator runs over, less those that are switched off."""
    table = value_of(table)
    parts: tuple[Term, ...] = ()
    if table.kind == "call" and last_word(table) == "make":
        return []
    if table.kind == "call" and last_word(table) == "zip":
        return [row for part in table.parts[1:] if value_of(part).kind == "list" for row in rows_of(part)]
    if table.kind == "list":
        parts = table.parts
    elif table.kind == "call" and _COLLECTS.fullmatch(last_word(table)) and len(table.parts) > 2:
        parts = table.parts[1:]
    elif table.kind == "other" and table.text == "yield":
        parts = table.parts
    elif table.kind in ("call", "member", "binary", "other", "pair", "block", "jump") and depth:
        inner = [row for part in table.parts for row in rows_of(part, depth - 1)]
        single = table.kind == "call" and _COLLECTS.fullmatch(last_word(table)) and len(table.parts) == 2
        return inner or ([Row(table.parts[1])] if single else [])
    return [Row(part) for part in parts if not _is_switched_off(part)]


def span_of(table: Term) -> tuple[float, float] | None:
    """The ends of `range(10)`, `-5..5` or `i < 10`."""
    if table.kind == "binary" and table.text == "<":
        given = table.parts[1:]
    elif table.kind == "call" and last_word(table) == "range":
        given = table.parts[1:] if len(table.parts) < 4 else ()
    else:
        given = table.parts if table.text == "range" else ()
    ends = [end for end in map(terms.number, given) if end is not None]
    return (ends[0] if ends[1:] else 0, ends[-1]) if ends and len(ends) == len(given) else None


def unknown_sources(over: Term) -> frozenset[str]:
    """The names of the collections that end a loop, of those whose rows are not in sight."""
    is_zip = last_word(over) == "zip" and over.kind == "call" and not terms.keyword(over.parts, "strict")
    unknown = (
        [part for part in over.parts[1:] if value_of(part).kind != "list"]
        if is_zip
        else []
        if rows_of(over)
        else [over]
    )
    return frozenset() if over.kind in ("binary", "not", "constant") else terms.words(*unknown, refs=0) - _LOOP_WORDS


def is_empty(table: Term) -> bool:
    keeps_nothing = last_word(table) == "filter" and any(
        part.kind == "lambda" and terms.truth(part.parts[0]) is False for part in table.parts
    )
    return keeps_nothing or terms.truth(table) is False


def narrowing(table: Term) -> str:
    """The slice or filter that keeps some of a table's rows from running, if there is one."""
    while table.kind in ("block", "jump") and table.parts:  # a function that gives the table
        table = table.parts[-1]
    if table.kind == "ref" and (rows_of(table) or value_of(table).kind == "loop"):
        table = value_of(table)
    if table.kind == "loop" and table.parts[1].kind == "if":  # a comprehension
        table = terms.call("filter", table.parts[1].parts[0])
    spelling = terms.spell(table) if table.kind not in ("list", "ref") else ""
    narrows = _NARROWS.search(re.sub(r"\[.*\]", "", spelling)) and not _PASSES_OVER_COMMENTS.search(spelling)
    return NARROWED + spelling[:60] if narrows else ""


def of_annotation(annotation: Term) -> tuple[list[Row], str]:
    """An annotation's rows, and how they are narrowed."""
    if annotation.kind != "call":
        return [], ""
    word, arguments = last_word(annotation), annotation.parts[1:]
    if word in ("case", "testcase", "example", "entry"):
        return [Row(Term("list", "", arguments[word == "entry" :], annotation.line))], ""  # an entry has a title
    if word == "enumsource" and (names := terms.keyword(arguments, "names")):
        is_excluded = "EXCLUDE" in terms.words(annotation)
        return [] if is_excluded else rows_of(names), NARROWED + "some of the enum's constants"
    if word == "given" and arguments and all(last_word(part) == "just" for part in arguments):
        return [], NARROWED + "one value of its strategy"
    if word == "csvfilesource" and (terms.number(terms.keyword(arguments, "numLinesToSkip")) or 0) > 1:
        return [], NARROWED + "the later lines of the file"
    if word == "csvsource":
        tables = (part for part in arguments if part.kind != "pair" or part.text in ("value", "textBlock"))
        lines = [
            line
            for table in tables
            for part in terms.descend(table)
            if part.kind == "string"
            for line in part.text.split("\n")
        ]
        return text_rows(lines, annotation.line), ""
    if not _TABLES.fullmatch(word) or not arguments:
        return [], ""
    given = positional(arguments)
    if word == "parametrize":
        given = given[1:2] or (terms.keyword(arguments, "argvalues") or terms.NOTHING,)
    if len(given) > 1:
        return [Row(part) for part in given], ""
    table = given[0] if given else arguments[0]
    texts = [part.text for part in terms.descend(table) if part.kind == "string"]
    if word == "each" and table.kind != "list" and texts and "|" in texts[0]:
        return text_rows(texts[0].strip().split("\n")[1:], annotation.line), ""
    if (span := span_of(value_of(table))) and span[1] - span[0] <= _MAX_COUNTED_ROWS:
        return [Row(Term("number", str(value))) for value in range(int(span[0]), int(span[1]))], ""
    return rows_of(table), narrowing(table)


def text_rows(lines: list[str], line_number: int) -> list[Row]:
    rows = []
    for line in lines:
        cells = [cell.strip(" \t${}'\"") for cell in re.split(r"[,|]", line)]
        parts = [
            Term("constant" if cell in ("true", "false") else "number" if _NUMBER.fullmatch(cell) else "string", cell)
            for cell in cells
        ]
        if line.strip() and not line.lstrip().startswith("#"):
            rows.append(Row(Term("list", "", tuple(parts), line_number)))
    return rows


def _is_switched_off(row: Term) -> bool:
    fields = row.parts[0].parts if row.kind == "pair" else row.parts
    return any(part.kind == "pair" and _SWITCHED_OFF.match(terms.spell(part)) for part in fields)
