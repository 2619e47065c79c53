"""The names in force at one place in an expression: loop variables, bound values, then fields."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from collector.model.paths import Path, dotted
from collector.query.language.literals import constant
from collector.query.language.names import FieldResolver, RelatedRows, no_such_field
from collector.query.language.syntax import MisuseError
from collector.query.language.tree import Attribute, Node, Relation, walk
from collector.query.language.typos import TypoCheck

MAX_LOOP_DEPTH = 3

Variable = RelatedRows | Mapping[str, Node]
"""A related row, or one of `cost_details` by field."""


@dataclass(frozen=True)
class Scope:
    define: Callable[[str, int, int], Node]
    is_user_input: bool = False
    """Users' text has limits, and cannot use the internal names that our own code does."""
    typos: TypoCheck | None = None
    bound: Mapping[str, object] = field(default_factory=dict)
    span: int = 0
    """The row that a bare name reads."""
    depth: int = 0
    variables: Mapping[str, Variable] = field(default_factory=dict)

    @property
    def names(self) -> FieldResolver:
        return FieldResolver(
            lambda text, row: self.define(text, row, self.depth), not self.is_user_input
        )

    def with_variable(self, name: str, variable: Variable) -> "Scope":
        if self.is_user_input and self.depth >= MAX_LOOP_DEPTH:
            raise MisuseError(f"Loops nest at most {MAX_LOOP_DEPTH} deep.", "Try descendants.")
        return replace(self, depth=self.depth + 1, variables={**self.variables, name: variable})

    def resolve(self, path: Path) -> Node | RelatedRows:
        first, rest = str(path[0]), path[1:]
        if first in self.variables:
            found = self._of_variable(first, rest)
        elif first in self.bound and not rest:
            given = self.bound[first]
            return given if isinstance(given, Node) else constant(given)
        else:
            found = self._of_span(self.span, path)
        parts = walk(found) if -1 in path and isinstance(found, Node) else ()
        if any(isinstance(part, Attribute) and -1 in part.path for part in parts):
            hint = "Count from the start, as in [0]."
            raise MisuseError("[-1] works once in a path, on an attribute of a span.", hint)
        return found

    def rows(self, path: Path) -> RelatedRows:
        """What a loop goes over: a collection, or the items of a span's array attribute."""
        found = self.resolve(path) if path else None
        if isinstance(found, RelatedRows):
            return found
        if isinstance(found, Attribute) and found.holder == "attributes" and found.path:
            owner = self.variables.get(str(path[0]))
            if not isinstance(owner, RelatedRows) or (
                owner.relation and owner.relation.holds_spans
            ):
                return RelatedRows(Relation.ITEMS, found.row, found.path)
        raise MisuseError(
            "This cannot be looped over.",
            "Loop over children, descendants, trace.spans, events, annotations, cost_details or"
            " an array attribute of a span. Search anything else with 'needle' in ...",
        )

    def _of_span(self, row: int, path: Path) -> Node | RelatedRows:
        found = self.names.of_span(row, path)
        if self.typos and isinstance(found, Node):
            if isinstance(found, Attribute) and len(path) == 1 and found.path == path:
                self.typos.check_bare_name(dotted(path))
            self.typos.check(found)
        return found

    def _of_variable(self, name: str, path: Path) -> Node | RelatedRows:
        variable = self.variables[name]
        if not isinstance(variable, RelatedRows):
            if dotted(path) not in variable:
                raise no_such_field("A cost detail", path, variable)
            return variable[dotted(path)]
        assert variable.relation
        if not path and variable.relation is not Relation.ITEMS:
            raise MisuseError(f"{name} is a whole item.", f"Name a field of it: {name}.name.")
        if variable.relation.holds_spans:
            return self._of_span(variable.row, path)
        found = self.names.of_row(variable.relation, variable.row, path)
        if self.typos and variable.relation is Relation.EVENTS:
            self.typos.check(found, on_event=True)
        return found
