"""The SQL that reads an attribute path."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from collector.model.paths import Path, dotted, key_sequences, places
from collector.query.language.tree import Attribute
from collector.query.sql.dialect import Dialect


@dataclass(frozen=True)
class AttributeSql:
    """Writes the SQL that reads a row's attributes.

    It tries only the keys that the catalog lists.
    """

    dialect: Dialect
    row: str
    keys: frozenset[str]
    columns: Mapping[str, str]
    """The keys whose text lives in a column."""

    def read(self, node: Attribute) -> str:
        reading = "text" if node.reading == "searchable" else node.reading
        if node.holder != "attributes":
            return self._first(list(self._in_json(f"{self.row}.{node.holder}", node.path, reading)))
        values = list(self._values(node.path, reading))
        below = self._below(node.path, reading)
        if node.reading == "searchable" and values and below:
            return self.dialect.render("lines", self._first(values), below)
        return self._first([*values, below] if below else values, reading)

    def may_equal(self, node: Attribute, word: str) -> str | None:
        """A quick test that holds wherever the attribute is `word`, and mostly spares parsing JSON.

        JSON can hide the word's letters only in `\\u` escapes. None if the test would not help.
        """
        keys = [(k, rest) for k, rest in places(node.path) if k in self.keys or k in self.columns]
        is_in_json_column = keys and all(rest and key in self.columns for key, rest in keys)
        if node.holder != "attributes" or not is_in_json_column or self._below(node.path, "text"):
            return None
        tests = [
            self.dialect.render("holds", f"{self._column(key)}", self.dialect.text(text))
            for key, _ in keys
            for text in (word, "\\u")
        ]
        return self.dialect.render("or", *tests)

    def _first(self, options: list[str], reading: str = "text") -> str:
        if not options:
            return self.dialect.render(f"no_{reading}")
        return options[0] if len(options) == 1 else self.dialect.render("coalesce", *options)

    def own_text(self, path: Path) -> str:
        """The value at the path itself, whatever keys continue it."""
        return self._first(list(self._values(path, "text")))

    def _column(self, key: str) -> str | None:
        return f"{self.row}.{self.columns[key]}" if key in self.columns else None

    def _values(self, path: Path, reading: str) -> Iterator[str]:
        render = self.dialect.render
        for key, rest in places(path):
            column = self._column(key)
            if key not in self.keys and not column:
                continue
            text = column or render("attribute_text", self.row, self.dialect.text(key))
            if rest:
                yield from self._in_json(render("json_document", text), rest, reading)
            elif reading == "text":
                yield text
            else:
                letter = render("attribute_letter", self.row, self.dialect.text(key))
                yield render(f"attribute_{reading}", text, letter)

    def _in_json(self, document: str, path: Path, reading: str) -> Iterator[str]:
        for keys in key_sequences(path):
            yield self.dialect.in_json(reading, document, keys)

    def _below(self, path: Path, reading: str) -> str | None:
        """The flat keys that continue the path, read as one value."""
        prefix = f"{dotted(path)}." if path else ""
        if not any(key.startswith(prefix) for key in self.keys):
            return None
        render, bound = self.dialect.render, self.dialect.text(prefix)
        if reading != "text":
            return render(f"subtree_{reading}", self.row, bound)
        columns = [self._column(key) for key in self.columns if key.startswith(prefix)]
        return render("lines", render("subtree_text", self.row, bound), *filter(None, columns))
