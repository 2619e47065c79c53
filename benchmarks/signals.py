"""How well the built-in signals find labelled failures: `python -m benchmarks.signals FOLDER`.

The folder holds the labelled sets and `traffic.py`, which lays them out as spans. Its README gives
their sources. `--misses` prints each span that was judged wrongly. `--catch-up 100000` measures
instead how long signals take for so many airline spans that were stored without them.
"""

import argparse
import importlib.util
import itertools
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import spanmill
from tests.support.server import Server

_INTERVAL = "SPANMILL_FOLLOW__INTERVAL_SECONDS"

EXPECTED = {
    "ok": None,
    "wrong": "bad_feedback",
    "empty": "empty_answer",
    "repeat": "repeated_question",
    "angry": "frustration",
    **dict.fromkeys(("timeout", "rate_limit", "keyerror"), "exception"),
}
"""From a fault planted in `week` to its signal, where the two names differ."""


class Quality:
    def __init__(self, folder: Path, server: Server, client: spanmill.Client, misses: bool):
        sys.dont_write_bytecode = True
        spec = importlib.util.spec_from_file_location("traffic", folder / "traffic.py")
        self.traffic = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.traffic)
        self.server, self.client, self.misses = server, client, misses

    def spans(self, project, bodies, *values):
        """Send the requests, and read each span's signals and these values, oldest first."""
        for body in bodies:
            self.server.send(body)
        while "yet" in " ".join(self.client.spans.failures(project=project)["warnings"]):
            pass
        select = ["trace_id", "start_time", "span_kind", "signals", *values]
        with self.client.spans.stream(project, select=select) as stream:
            rows = [dict(zip(select, row, strict=True)) for row in stream.rows()]
        rows = [row | {"signals": set((row["signals"] or "").split(",")) - {""}} for row in rows]
        return sorted(rows, key=lambda row: row["start_time"])

    def miss(self, *words):
        if self.misses:
            print("   ", *(repr(word)[:300] for word in words))

    def week(self):
        truth = self.traffic.load("week")
        for body in self.traffic.week("week"):
            self.server.send(body)
        feedback = {"data": self.traffic.feedback(truth)}
        self.server.http.post("/v1/span_annotations", json=feedback).raise_for_status()
        found = defaultdict(set)
        for row in self.spans("week", []):
            found[row["trace_id"]] |= row["signals"]
        right, total, extra = Counter(), Counter(), 0
        for row in truth:
            expected, signals = EXPECTED.get(row["kind"], row["kind"]), found[row["trace_id"]]
            total[bool(expected)] += 1
            right[bool(expected)] += expected in signals if expected else not signals
            extra += bool(expected and signals - {expected})
            if signals != {expected} - {None}:
                self.miss(row["kind"], signals, row["trace_id"])
        print(f"week: {_share(right[True], total[True])} bad traces found and rightly named")
        print(f"week: {extra} of them have a further signal")
        print(f"week: {_share(total[False] - right[False], total[False])} good traces flagged")

    def airline(self):
        chats = self.traffic.load("airline")
        bodies = self.traffic.conversations("airline", chats)
        rows = self.spans("airline", bodies, "output.value", "session.id")
        judged = Counter()
        for row in rows:
            is_error = row["span_kind"] == "TOOL" and (row["output.value"] or "").startswith(
                "Error"
            )
            judged[is_error, "tool_error" in row["signals"]] += 1
        errors = judged[True, True] + judged[True, False]
        print(f"airline: {judged[True, True]} of {errors} tool errors, {judged[False, True]} false")
        counts = Counter(name for row in rows for name in row["signals"])
        print(f"airline: {len(rows):,} spans have {dict(counts.most_common())}")
        flagged = {row["session.id"] for row in rows if row["signals"]}
        for solved in (True, False):
            own = [chat["session"] in flagged for chat in chats if bool(chat["solved"]) == solved]
            state = "solved" if solved else "unsolved"
            print(f"airline: {_share(sum(own), len(own))} {state} conversations have a signal")

    def refusals(self):
        labelled = self.traffic.load("refusals")
        rows = self.spans("refusals", [self.traffic.replies("refusals", labelled)])
        pairs = [
            (bool(is_refusal), "refusal" in row["signals"], reply)
            for (_, reply, is_refusal), row in zip(labelled, rows, strict=True)
        ]
        for label, flagged, reply in pairs:
            if label != flagged:
                self.miss(label, reply)
        judged = Counter(pair[:2] for pair in pairs)
        hits, false, missed = judged[True, True], judged[False, True], judged[True, False]
        f1 = 2 * hits / (2 * hits + false + missed)
        print(f"refusals: F1 {f1:.3f} ({hits} found, {missed} missed, {false} false)")

    def banking(self):
        texts = [text for text, _ in self.traffic.banking()]
        rows = self.spans("banking", [self.traffic.questions("banking", texts)], "input.value")
        flagged = [row for row in rows if row["signals"]]
        for row in flagged:
            self.miss(row["signals"], row["input.value"])
        print(f"banking: {_share(len(flagged), len(rows))} opening questions have a signal")

    def store_airline(self, count):
        chats, sent = self.traffic.load("airline"), 0
        for number, chat in enumerate(itertools.cycle(chats)):
            if sent >= count:
                break
            start = time.time_ns() - 10**9 * (86_400 - number % 80_000)
            export = self.traffic.conversation("airline", str(number), chat["messages"], start)
            self.server.send(export.request)
            sent += len(export.spans)
        return sent


def catch_up(quality, count):
    server = quality.server
    sent = quality.store_airline(count)
    server.stop()
    del server.env[_INTERVAL]
    server.start()
    began_at = time.monotonic()
    while server.http.get("/v1/status").json()["data"]["follower_lag_seconds"]["signals"]:
        time.sleep(0.25)
    print(f"Signals caught up on {sent:,} spans in {time.monotonic() - began_at:.1f} s")


def _share(part, whole):
    return f"{part:,} of {whole:,} ({part / whole:.1%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--misses", action="store_true")
    parser.add_argument("--catch-up", type=int, metavar="SPANS")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as place:
        server = Server(Path(place) / "data", env={_INTERVAL: "3600"} if options.catch_up else {})
        try:
            with spanmill.Client(server.url) as client:
                quality = Quality(options.folder, server, client, options.misses)
                if options.catch_up:
                    catch_up(quality, options.catch_up)
                else:
                    for name in ("week", "airline", "refusals", "banking"):
                        getattr(quality, name)()
        finally:
            server.stop()
            if "Traceback" in (log := server.log.read_text()):
                sys.exit(log[-4000:])


if __name__ == "__main__":
    main()
