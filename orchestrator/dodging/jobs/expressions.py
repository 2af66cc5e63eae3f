"""The value of a condition or a sum in C's notation, as the shell and GitHub write them, where it can be known."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

_AS_PYTHON = {"&&": " and ", "||": " or ", "!": " not "}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.BitOr: operator.or_,
}
# Python's parser runs out of stack on a long enough chain of operators.
_LONGEST = 1000


def evaluate(expression: str, names: Mapping[str, Any]) -> Any:
    """None if it depends on something that `names` lacks. `false && x` is false all the same."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(constant):
                return constant
            case ast.UnaryOp(ast.Not(), operand):
                return None if (inner := value(operand)) is None else not inner
            case ast.BoolOp(kind, operands):
                values, decides = list(map(value, operands)), isinstance(kind, ast.Or)
                decisive = (each for each in values if each is not None and bool(each) is decides)
                return next(decisive, None if None in values else not decides)
            case ast.Compare(left, [sign], [right]) | ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                sides = value(left), value(right)
                return None if None in sides else _OPERATORS[type(sign)](*sides)
        return names.get(ast.unparse(node))

    python = " ".join(re.sub(r"&&|\|\||!(?!=)", lambda sign: _AS_PYTHON[sign[0]], expression).split())
    try:
        return value(ast.parse(python, mode="eval").body) if len(python) < _LONGEST else None
    except (SyntaxError, ValueError, TypeError, RecursionError):
        return None
