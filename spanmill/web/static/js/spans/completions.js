// What could come next in a filter, judged by the text before the caret.

const MOST = 10;
const quoted = (text) => `'${JSON.stringify(text).slice(1, -1).replaceAll("'", "\\'")}'`;
const STRINGS = /'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"/g;

/** Each has a `label`, a `note`, and the `text` that replaces the last `replaces` characters. */
export function completions(before, names) {
  const [typed, replaces, choices] = context(before, names);
  const wanted = typed.toLowerCase();
  const place = ({ label }) => label.toLowerCase().indexOf(wanted);
  return choices
    .filter((choice) => place(choice) >= 0 && choice.text !== typed)
    .sort((a, b) => Math.sign(place(a)) - Math.sign(place(b)))
    .slice(0, MOST)
    .map((choice) => ({ ...choice, replaces }));
}

function context(before, names) {
  const literals = (texts, note, close) =>
    texts.map((label) => ({ label, note, text: quoted(label) + close }));
  const [lead, opened = "", typed = ""] = splitAtOpenString(before);
  const inString = (choices) => [typed, opened.length + typed.length, choices];

  if (/(annotations|evals)\[\s*$/.test(lead)) return inString(literals(names.annotations, "annotation", "]"));
  if (/attributes\[\s*$/.test(lead)) return inString(literals(names.attributes, "attribute", "]"));
  if (/resource\[\s*$/.test(lead)) return inString(literals(names.resource, "resource attribute", "]"));
  if (/in_dataset\(\s*$/.test(lead)) return inString(literals(names.datasets, "dataset", ")"));
  const compared = lead.match(/(span_kind|status_code|llm\.model_name)\s*[=!]=\s*$/);
  if (compared) return inString(literals(names.values[compared[1]], "", ""));
  if (opened) return inString([]);

  const member = lead.match(/(?:annotations|evals)\[[^\]]*\]\.(\w*)$/);
  if (member) {
    const members = ["label", "score", "explanation"].map((label) => ({ label, note: "", text: label }));
    return [member[1], member[1].length, members];
  }
  const word = lead.match(/[\p{L}_][\p{L}\w.]*$/u)?.[0] ?? "";
  // After a value comes an operator, such as `and`, and no name.
  const rest = lead.slice(0, lead.length - word.length);
  const expectsName = /(^|[(,<>=+*/-]|\b(and|or|not|in|if))\s*$/.test(rest);
  if (!expectsName || (!word && lead.trim()) || word === "not") return ["", 0, []];
  // A loop's variable and `parent_span` have a span's fields.
  const name = word.replace(/^(\w|parent_span)\./, "");
  return [name, name.length, vocabulary(names)];
}

function splitAtOpenString(before) {
  const closed = before.replace(STRINGS, (text) => "_".repeat(text.length));
  const at = closed.search(/['"]/);
  return at < 0 ? [before] : [before.slice(0, at), before[at], before.slice(at + 1)];
}

function vocabulary(names) {
  const keyed = /^(attributes|resource|\w*annotations)$/;
  const plain = /^[a-z_]\w*(\.[a-z_]\w*)*$/i;
  return [
    ...Object.entries(names.fields).map(([label, note]) => ({ label, note, text: keyed.test(label) ? `${label}[` : label })),
    ...names.annotations.map((name) => {
      const label = `annotations[${quoted(name)}]`;
      return { label, note: "annotation", text: `${label}.` };
    }),
    ...names.attributes
      .filter((key) => !Object.hasOwn(names.fields, key))
      .map((label) => ({ label, note: "attribute", text: plain.test(label) ? label : `attributes[${quoted(label)}]` })),
    ...Object.entries(names.functions).map(([label, note]) => ({ label, note, text: `${label}(` })),
  ];
}
