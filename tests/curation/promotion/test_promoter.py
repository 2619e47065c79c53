import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from spanmill import RequestError
from tests.curation.promotion.conftest import ticket
from tests.support.otlp import request, span

KEY = "sk-proj-" + "a1B2" * 10
CORRECTION = "annotations['correction'].label"


def test_accounts_for_every_span_and_a_repeat_changes_nothing(bench):
    first = ticket('{"a": 1, "b": "x  y"}')
    hidden = ticket("__REDACTED__")
    bench.send(first, ticket('{"b":"x y","a":1}', at=1), ticket("other", at=2), span(), hidden)
    preview = bench.promote(dry_run=True)
    assert preview["dataset_id"] is None
    done = bench.promote()
    assert done["examples"] == preview["examples"]
    assert (done["added"], done["duplicate"], done["empty"]) == (2, 1, 2)
    merged = bench.examples()[0]
    assert (merged["source"]["span_id"], merged["span_count"]) == (first.span_id.hex(), 2)

    again = bench.promote()
    assert (again["already_present"], again["version_id"]) == (3, done["version_id"])
    assert bench.counts(where=f"not in_dataset({bench.name!r})") == {"empty": 2}
    assert bench.counts(dataset=f"{bench.name}-all", dedupe=False) == {"added": 3, "empty": 2}


def test_simultaneous_promotions_add_each_span_once(bench):
    bench.send(*(ticket(f"t{n}") for n in range(50)))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: bench.promote(dedupe=False), range(4)))
    assert sorted(result["added"] for result in results) == [0, 0, 0, 50]


def test_a_label_from_the_phoenix_client_survives_and_a_rejection_holds(bench, phoenix):
    bench.send(ticket("a", error="boom"), ticket("b", error="boom", at=1))
    bench.promote()
    kept, rejected = phoenix.datasets.get_dataset(dataset=bench.name).examples
    assert kept["id"] != kept["node_id"]
    labelled = {**kept, "output": {"queue": "billing"}}
    phoenix.datasets.add_examples_to_dataset(dataset=bench.name, examples=[labelled])
    bench.client.datasets.remove(bench.name, rejected["id"])
    bench.send(ticket("a"), ticket("b"))
    assert bench.counts() == {"already_present": 1, "duplicate": 1, "removed": 2}
    [example] = bench.examples()
    assert (example["id"], example["output"]) == (kept["id"], {"queue": "billing"})


def test_failed_and_disliked_spans_need_review(bench):
    verdicts = {
        "disliked": {"label": "Thumbs-Down"},
        "low": {"score": 0},
        "factual": {"label": "factual", "score": 0},
        "liked": {"score": 1},
    }
    spans = {name: ticket(name) for name in verdicts}
    bench.send(ticket("failed", error=TimeoutError("slow")), *spans.values())
    for name, verdict in verdicts.items():
        bench.annotate(spans[name], "feedback", **verdict)
    examples = {example["input"]["input"]: example for example in bench.promote()["examples"]}
    for name in ("failed", "disliked", "low"):
        assert (examples[name]["review"], examples[name]["output"]) == ("needs_review", {})
        assert examples[name]["metadata"]["observed_output"] == {"output": "reply"}
    assert examples["failed"]["metadata"]["error"] == {"type": "TimeoutError", "message": "slow"}
    assert examples["low"]["metadata"]["annotations"]["feedback"][0]["score"] == 0
    reviewed = bench.examples(split="reviewed")
    assert {example["input"]["input"] for example in reviewed} == {"factual", "liked"}


def test_a_correction_is_the_expected_output_of_a_failed_span(bench):
    corrected = ticket("a", error="boom")
    bench.send(corrected, ticket("b", at=1))
    bench.annotate(corrected, "correction", label="billing")
    result = bench.promote(input={"ticket": "input.value"}, output={"queue": CORRECTION})
    assert [(e["input"], e["output"], e["review"]) for e in result["examples"]] == [
        ({"ticket": "a"}, {"queue": "billing"}, None),
        ({"ticket": "b"}, {}, "needs_review"),
    ]


def test_roots(bench):
    root, entry = ticket("run"), ticket("entry", parent_span_id=b"remote!!", flags=0x301, at=1)
    failures = [span(parent=parent, error="boom") for parent in (root, root, entry, ticket("late"))]
    bench.send(root, entry, *failures)
    options = {"where": "status_code == 'ERROR'", "root": True}
    assert bench.counts(**options) == {"added": 2, "duplicate": 1, "no_root": 1}
    found = [(example["input"]["input"], example["review"]) for example in bench.examples()]
    assert found == [("run", "needs_review"), ("entry", "needs_review")]
    assert bench.counts(**options) == {"already_present": 3, "no_root": 1}


def test_a_sample_is_seeded_and_spreads_over_signatures(bench):
    common = [ticket(f"common {n}", error=f"timeout after {n} ms") for n in range(60)]
    bench.send(*common, ticket("rare", error=KeyError("x")), ticket("rare", error=KeyError("x")))

    def drawn(dataset, **options):
        result = bench.promote(f"{bench.name}-{dataset}", sample=4, **options)
        return {example["input"]["input"] for example in result["examples"]}

    assert "rare" in drawn("a") and drawn("a") == set()
    assert drawn("b") == drawn("c") != drawn("d", seed=1)
    assert "common 7" in drawn("e", sample_by="input.value == 'common 7'")
    mistyped = bench.promote(f"{bench.name}-f", sample=4, sample_by="metadata.tpyo")
    assert "metadata.tpyo" in mistyped["warnings"][-1]
    assert bench.counts(sample=4) == {"added": 4, "duplicate": 1, "sampled_out": 57}


def test_an_input_keeps_its_split(bench):
    bench.send(*(ticket(f"{n} from ann@example.com") for n in range(300)))
    bench.promote(splits={"train": 0.8, "test": 0.2})
    splits = {example["id"]: example["splits"] for example in bench.examples()}
    assert 40 < Counter(split for [split] in splits.values())["test"] < 80
    other = bench.promote(
        f"{bench.name}-2", splits={"test": 0.2, "train": 0.8}, redact="pii", seed=9
    )
    assert all(splits[example["id"]] == example["splits"] for example in other["examples"])


def test_masking_covers_all_that_is_copied(bench):
    attributes = {"input.value": f"use {KEY}", "output.value": KEY, "metadata.key": KEY}
    made = span("step", "CHAIN", attributes, error=f"bad key {KEY}")
    bench.send(made)
    bench.annotate(made, "audit", explanation=f"leaked {KEY}")
    assert bench.promote()["masked_by_kind"] == {"secret": 5}
    assert KEY not in json.dumps(bench.examples())
    assert KEY in json.dumps(bench.promote(f"{bench.name}-raw", redact="none")["examples"])


def test_masking_neither_merges_inputs_nor_hides_a_duplicate(bench):
    bench.send(ticket("ann@example.com"), ticket("bob@example.com"))
    assert bench.counts(redact="pii") == {"added": 2}
    bench.send(ticket("ann@example.com"))
    assert bench.counts(patterns={"name": "ann"}) == {"already_present": 2, "duplicate": 1}


def test_a_large_promotion_keeps_each_text_mask_and_link_with_its_span(bench):
    texts = [f"ticket {n} {KEY}" if n % 97 == 0 else f"ticket {n}" for n in range(700)]
    spans = [ticket(text) for text in texts]
    bench.send(*spans, *(ticket(text, at=1) for text in texts[:300]))

    result = bench.promote()

    assert (result["added"], result["duplicate"], result["masked"]) == (700, 300, 8)
    stored = {
        example["source"]["span_id"]: example["input"]["input"].partition("<SECRET_")[0]
        for example in bench.client.datasets.examples(bench.name)
    }
    assert stored == {
        made.span_id.hex(): text.removesuffix(KEY) for made, text in zip(spans, texts, strict=True)
    }


def test_the_filter_may_name_the_dataset_to_come_and_a_mistyped_path_is_pointed_out(bench):
    bench.send(ticket("a"))
    output = {"right": "output.value", "wrong": "output.valeu"}
    result = bench.promote(where=f"not in_dataset({bench.name!r})", output=output)
    assert result["added"] == 1
    assert result["warnings"] == ["No span has a value for the output key 'wrong'. Check its path."]


def test_a_quick_preview_counts_what_it_did_not_examine(bench):
    bench.send(*(ticket(f"t{n}") for n in range(10)))
    result = bench.promote(dry_run=True, examine=3)
    assert (result["matched"], result["added"], result["unexamined"]) == (10, 3, 7)


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ({"project": "defautl"}, 404, "Did you mean 'default'"),
        ({"span_ids": ["0" * 15 + "1"]}, 404, "no span 0000000000000001"),
        ({"where": "name =="}, 422, "at character"),
        ({"input": {"a": "input.value["}}, 422, "at character"),
        ({"splits": {"a": 0.5}}, 422, "add up to 0.5"),
        ({"splits": {"reviewed": 1}}, 422, "built in"),
        ({"patterns": {"a": "(?=x)"}}, 422, "RE2"),
        ({"filter": "x"}, 422, "filter"),
    ],
)
def test_refusals_name_the_cause_and_leave_nothing(bench, options, status, words):
    bench.send(ticket("a"))
    with pytest.raises(RequestError, match=words) as refusal:
        bench.promote(**options)
    assert refusal.value.status == status
    assert bench.server.http.get(f"/v1/datasets/{bench.name}").status_code == 404


def test_past_the_size_limit_nothing_is_added(start_server, tmp_path):
    """The server has no usable home folder either, where the key scanner keeps its cache."""
    (tmp_path / "file").touch()
    homeless = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "file" / "home"))
    own = start_server(config="[promotion]\nmax_mib = 1", env=homeless)
    own.send(request("p", ticket("x" * 2**20), ticket(KEY, at=1)))
    body = {"project": "p", "dataset": "d"}
    assert own.http.post("/v1/promotions", json=body).status_code == 413
    smaller = own.http.post("/v1/promotions", json=body | {"where": "len(input.value) < 99"})
    assert smaller.json()["data"].items() >= {"version_number": 1, "masked": 1}.items()


def test_command_line(bench):
    bench.send(ticket(f"key {KEY} \x1b[31m", error="boom"), ticket("fine"))
    command = ("promote", "--project", bench.name, "--dataset", bench.name)
    options = ("--where", "status_code == 'ERROR'", "--input", "ticket=input.value")
    preview = bench.server.cli(*command, *options, "--split", "a=0.5,b=0.5", "--dry-run").stdout
    assert "ticket: 'key <SECRET_" in preview and "1 to add" in preview and "\x1b" not in preview
    assert json.loads(bench.server.cli(*command, *options, "--json").stdout)["added"] == 1
    assert bench.server.cli(*command, "--input", "ticket").returncode == 2


def test_examples_that_wait_on_disk_keep_their_texts_masks_and_duplicates(bench):
    """The first 16 MiB of a promotion stay in memory, and these come after them."""
    filler = [ticket(f"{n} {'word ' * 2**18}", at=n) for n in range(20)]
    texts = [f"{name} é🐢 {'more ' * 100}" for name in ("plain", "failed later", KEY)]
    long_answer = {"input.value": "short", "output.value": "answer " * 100}
    bench.send(*filler, *(ticket(text, at=20 + n) for n, text in enumerate(texts)))
    bench.send(span("triage", "AGENT", long_answer, at=25))
    bench.send(ticket(texts[0], at=30), ticket(texts[1], at=31, error="boom"))

    result = bench.promote(preview=0)

    assert (result["added"], result["duplicate"], result["masked"]) == (24, 2, 1)
    plain, failed, masked, answered = bench.examples()[20:]
    assert (plain["input"], plain["span_count"]) == ({"input": texts[0]}, 2)
    assert (failed["input"], failed["review"]) == ({"input": texts[1]}, "needs_review")
    assert masked["input"]["input"].startswith("<SECRET_")
    assert answered["output"] == {"output": "answer " * 100}
    bench.send(span("triage", "AGENT", long_answer, at=40, error="boom"))
    assert bench.promote()["sent_to_review"] == 1
