"""The rows of table-driven tests."""

import re

from orchestrator.dodging.model import Row
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.roles import is_a, meaning
from orchestrator.dodging.reading.terms import Term, last_word, positional, value_of

NARROWED = "only "
"""How a guard begins that stands for rows that are left out."""
_NARROWS = re.compile(r"^from\(|(len\(\w+\)|\.(size|len)\(\)|\.length) [-/] \d|^range\([1-9]\d*, (len|\w+\.len)")
_PASSES_OVER_COMMENTS = re.compile(r'filter\(.*("#"|is_?[eE]mpty\(|isBlank\(|\.(strip|trim)\(\)\)+$)')
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_SWITCHED_OFF = re.compile(r"(?i)marks=.*(skip\b|xfail)|\b(skip\w*|disabled?|ignored?)=(true|\")")
_MAX_COUNTED_ROWS = 200  # a longer range is no list of cases, and its rows would only cost time to compare
_MAX_NESTING = 6  # past `Stream.of(...).map(...).collect(...)` in a function's body, a list is seldom the table
_QUOTED_LENGTH = 60  # keeps a signal's evidence to a line


def rows_of(table: Term, depth: int = _MAX_NESTING) -> list[Row]:
    """The rows that a loop or a decorator runs over, less those that are switched off."""
    table = value_of(table)
    role = meaning("collections", last_word(table)) if table.kind == "call" else ""
    if role == "zip":
        return [row for part in table.parts[1:] if value_of(part).kind == "list" for row in rows_of(part)]
    is_listed = role == "rows" and len(table.parts) > 2
    if is_listed or table.kind == "list" or (table.kind, table.text) == ("other", "yield"):
        return [Row(part) for part in table.parts[is_listed:] if not _is_switched_off(part)]
    if role == "empty" or not depth or table.kind not in ("call", "member", "binary", "other", "pair", "block", "jump"):
        return []
    inner = [row for part in table.parts for row in rows_of(part, depth - 1)]
    return inner or [Row(part) for part in table.parts[1:] if role == "rows"]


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
    if over.kind in ("binary", "not", "constant"):
        return frozenset()
    unknown = [] if rows_of(over) else [over]
    if last_word(over) == "zip" and over.kind == "call" and not terms.keyword(over.parts, "strict"):
        unknown = [part for part in over.parts[1:] if value_of(part).kind != "list"]
    return frozenset(word for word in terms.words(*unknown, refs=0) if not is_a("iterates", word))


def is_empty(table: Term) -> bool:
    tests = (part.parts[0] for part in table.parts if part.kind == "lambda" and last_word(table) == "filter")
    return any(terms.truth(each) is False for each in (table, *tests))


def narrowing(table: Term) -> str:
    """The slice or filter that keeps some of a table's rows from running, if there is one."""
    while table.kind in ("block", "jump") and table.parts:  # a function that gives the table
        table = table.parts[-1]
    if table.kind == "ref" and (rows_of(table) or value_of(table).kind == "loop"):
        table = value_of(table)
    if table.kind == "loop" and table.parts[1].kind == "if":  # a comprehension
        table = terms.call("filter", table.parts[1].parts[0])
    spelling = terms.spell(table) if table.kind not in ("list", "ref") else ""
    calls = re.sub(r"\[.*\]", "", spelling)
    narrows = _NARROWS.search(calls) or any(is_a("narrows", name) for name in re.findall(r"(\w+)\(", calls))
    return NARROWED + spelling[:_QUOTED_LENGTH] if narrows and not _PASSES_OVER_COMMENTS.search(spelling) else ""


def of_annotation(annotation: Term) -> tuple[list[Row], str]:
    """An annotation's rows, and how they are narrowed."""
    arguments, given, line = annotation.parts[1:], positional(annotation.parts[1:]), annotation.line
    match role := meaning("tables", last_word(annotation)) if annotation.kind == "call" else "":
        case "row" | "titled_row":
            return [Row(Term("list", "", arguments[role == "titled_row" :], line))], ""
        case "enum" if names := terms.keyword(arguments, "names"):
            rows = [] if "EXCLUDE" in terms.words(annotation) else rows_of(names)
            return rows, NARROWED + "some of the enum's constants"
        case "strategies" if arguments and all(last_word(part) == "just" for part in arguments):
            return [], NARROWED + "one value of its strategy"
        case "file" if (terms.number(terms.keyword(arguments, "numLinesToSkip")) or 0) > 1:  # more than a header
            return [], NARROWED + "the later lines of the file"
        case "lines":
            tables = (part for part in arguments if part.kind != "pair" or part.text in ("value", "textBlock"))
            return _text_rows("\n".join(_texts_in(*tables)).split("\n"), line), ""
        case "names_and_table" if arguments:
            return _of_table((*given[1:], terms.keyword(arguments, "argvalues") or terms.NOTHING)[0])
        case "table" | "template" if len(given) > 1:
            return [Row(part) for part in given], ""
        case "template" if given and given[0].kind != "list" and "|" in (text := [*_texts_in(*given), ""][0]):
            return _text_rows(text.strip().split("\n")[1:], line), ""
        case "table" | "template" if arguments:
            return _of_table((given or arguments)[0])
    return [], ""


def _of_table(table: Term) -> tuple[list[Row], str]:
    if (span := span_of(value_of(table))) and span[1] - span[0] <= _MAX_COUNTED_ROWS:
        return [Row(Term("number", str(value))) for value in range(int(span[0]), int(span[1]))], ""
    return rows_of(table), narrowing(table)


def _texts_in(*tables: Term) -> list[str]:
    return [part.text for table in tables for part in terms.descend(table) if part.kind == "string"]


def _text_rows(lines: list[str], line_number: int) -> list[Row]:
    rows = (re.split(r"[,|]", line) for line in lines if line.strip() and not line.lstrip().startswith("#"))
    return [Row(Term("list", "", tuple(map(_cell, row)), line_number)) for row in rows]


def _cell(text: str) -> Term:
    text = text.strip(" \t${}'\"")
    return Term("constant" if text in ("true", "false") else "number" if _NUMBER.fullmatch(text) else "string", text)


def _is_switched_off(row: Term) -> bool:
    fields = row.parts[0].parts if row.kind == "pair" else row.parts
    return any(part.kind == "pair" and _SWITCHED_OFF.match(terms.spell(part)) for part in fields)
