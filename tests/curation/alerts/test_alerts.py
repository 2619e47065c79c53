"""Alerts, from the spans that set them off to a receiver on loopback."""

import json
import re
import time
from contextlib import closing

import pytest
from standardwebhooks import Webhook

import spanmill
from collector.errors import InvalidInputError
from curation.alerts.outbox import BURST_MESSAGES
from curation.alerts.slack import is_slack
from spanmill.server.settings import load_settings
from tests.support.otlp import EPOCH, request, span
from tests.support.receiver import Receiver
from tests.support.stores import STORES

DAY = 86_400


@pytest.fixture
def receiver():
    with closing(Receiver()) as listening:
        yield listening


def ago(seconds):
    return time.time() - EPOCH / 1e9 - seconds


def failed(error, name="step", seconds_ago=1):
    return span(name, "TOOL", {"input.value": "private words"}, at=ago(seconds_ago), error=error)


def fine(count, seconds_ago=1):
    return [span("step", at=ago(seconds_ago)) for _ in range(count)]


def until(read):
    while not (found := read()):
        time.sleep(0.02)
    return found


class Checked:
    """Sends spans, and waits until the project's alerts have looked at them."""

    def __init__(self, server, project):
        self._server, self._project, self._client = server, project, spanmill.Client(server.url)

    def send(self, *spans):
        self._server.send(request(self._project, *spans))
        self.wait()

    def wait(self):
        began_at = time.monotonic()

        def has_caught_up():
            waited = time.monotonic() - began_at
            return self._client.alerts.get(self._project)["lag_seconds"] <= waited

        until(has_caught_up)


@pytest.mark.parametrize("server", STORES, indirect=True)
def test_a_new_failure_is_told_once_signed_and_without_content(server, project, receiver):
    client, traffic = spanmill.Client(server.url), Checked(server, project)
    server.send(request(project, failed(KeyError("known")), *fine(5)))
    made = server.cli(
        "alerts", "create", project, "-p", project, "--on", "new-failure", "--webhook", receiver.url
    )
    (secret,) = re.findall(r"whsec_\S+", made.stdout)

    imported = [failed(ValueError("old"), f"step-{n}", 3 * DAY) for n in range(20)]
    error = PermissionError("denied to ada@example.com with password=hunter2hunter2")
    fresh = [failed(error, "mail eve@example.com") for _ in range(30)]
    traffic.send(failed(KeyError("known")), *imported, *fresh)
    first = receiver.next()
    event = Webhook(secret).verify(first.body, first.headers)["data"]
    (incident,) = event["incidents"]
    assert (incident["exception_type"], incident["value"]) == ("PermissionError", 30)
    assert not re.search(b"private|ada@|eve@|hunter2", first.body)
    assert [server.http.get(url).status_code for url in (event["url"], incident["url"])] == [
        200
    ] * 2

    # Once told, it stays known even when its spans are gone, and the history has lost their text.
    client.admin.erase(project, "exception.type == 'PermissionError'", confirm=True)
    assert "denied" not in json.dumps(client.alerts.history(project))
    traffic.send(failed(error, "mail eve@example.com"), failed(TimeoutError("slow")))
    assert [each["exception_type"] for each in receiver.next().json["data"]["incidents"]] == [
        "TimeoutError"
    ]
    assert len(client.alerts.history(project)) == 2


def test_a_rising_failure_is_told_and_a_steady_one_is_not(server, client, project, receiver):
    past = [
        each
        for hour in range(1, 40)
        for each in (
            *fine(10, hour * 3600),
            *(failed(KeyError(k), "step", hour * 3600) for k in "ab"),
        )
    ]
    server.send(request(project, *past))
    client.alerts.create(project, receiver.url, project=project, on="rising-failure")
    traffic = Checked(server, project)
    for _ in range(2):
        traffic.send(*fine(10), failed(KeyError("a")), *(failed(KeyError("b")) for _ in range(40)))
    (incident,) = receiver.next().json["data"]["incidents"]
    assert (incident["error_pattern"], incident["value"] > 5) == ("'b'", True)
    assert len(client.alerts.history(project)) == 1


@pytest.mark.parametrize(
    ("options", "value"), [({"on": "count", "above": 3}, 4), ({"on": "rate", "above": 0.3}, 0.4)]
)
def test_a_threshold_is_one_incident_while_it_lasts(
    server, client, project, receiver, options, value
):
    where = "status_code == 'ERROR'"
    client.alerts.create(project, receiver.url, project=project, where=where, **options)
    traffic = Checked(server, project)
    traffic.send(*(failed("x") for _ in range(3)), *(failed("x", "s", 3600) for _ in range(50)))
    traffic.send(failed("x"), *fine(6))
    assert receiver.next().json["data"]["incidents"][0]["value"] == value
    traffic.send(*(failed("x") for _ in range(9)))
    assert client.alerts.test(project)["status"] == "delivered"
    assert receiver.next().json["type"] == "alert.test"


def test_a_threshold_fires_again_after_a_calm_window(server, client, project, receiver):
    client.alerts.create(
        project, receiver.url, project=project, on="count", above=0, window_minutes=0.01
    )
    for _ in range(2):
        server.send(
            request(project, *fine(1, -60))
        )  # It ends ahead of now, so a slow check sees it.
        assert receiver.next().json["data"]["title"] == "Over 0 matching spans in 0.01 min"
        time.sleep(0.6)


def test_many_incidents_make_no_flood(server, client, project, receiver):
    client.alerts.create(project, receiver.url, project=project)
    traffic = Checked(server, project)
    for kind in (KeyError, OSError, TypeError, IndexError)[: BURST_MESSAGES + 1]:
        traffic.send(*(failed(kind("x"), f"step-{n}") for n in range(25)))
        if kind is not IndexError:
            event = receiver.next().json["data"]
            assert (event["incident_count"], len(event["incidents"])) == (25, 10)
    time.sleep(0.3)  # The outbox's round
    assert len(client.alerts.history(project)) == BURST_MESSAGES


def test_slack_gets_no_mention_and_no_link_from_users_text(server, client, project, receiver):
    client.alerts.create(project, receiver.url, project=project, format="slack")
    text = "<!channel> @here <https://evil.test|click> www.evil.test &lt;"
    server.send(request(project, failed(ValueError(text), text)))
    body = receiver.next().json
    plain = [block["text"] for block in body["blocks"] if block["type"] == "section"]
    links = [e["text"] for block in body["blocks"] for e in block.get("elements", ())]
    assert {each["type"] for each in plain} == {"plain_text"}
    assert "channel" in plain[1]["text"]
    assert not re.search(r"[<>@&]|://|evil\.test", body["text"] + "".join(p["text"] for p in plain))
    assert all(re.fullmatch(rf"<{server.url}/[^<>|]+\|[\w ]+>", link) for link in links)
    assert len(links) == 2


def test_only_slacks_own_hosts_get_its_form():
    addresses = ["https://HOOKS.slack.com/services/a", "https://hooks.slack.com.example.test/"]
    assert [is_slack(address) for address in addresses] == [True, False]


def test_delivery_follows_no_redirect_and_survives_a_crash(start_server, receiver):
    config = """
        public_url = "https://traces.example.test/"
        [[alerts]]
        name = "news"
        project = "p"
        webhook_env = "HOOK"
    """
    server = start_server(config=config, env={"HOOK": receiver.url})
    client, receiver.status = spanmill.Client(server.url), 307
    server.send(request("p", failed(KeyError("sku"))))
    attempts = [receiver.next(), receiver.next()]
    assert "Redirects are not followed" in client.alerts.get("news")["error"]
    assert any("'news'" in warning for warning in client.admin.status()["warnings"])
    assert server.cli("alerts", "delete", "news").returncode == 2
    server.kill()

    receiver.status = 204
    server.start()
    client = spanmill.Client(server.url)
    (message,) = until(
        lambda: [m for m in client.alerts.history("news") if m["status"] == "delivered"]
    )
    while not receiver.received.empty():
        attempts.append(receiver.next())
    assert {(each.path, each.headers["webhook-id"]) for each in attempts} == {
        ("/hook/T0PSECRET", message["id"])
    }
    assert attempts[-1].json["data"]["url"].startswith("https://traces.example.test/projects/p/")
    assert (len(client.alerts.history("news")), client.alerts.get("news")["status"]) == (
        1,
        "active",
    )
    files = [server.log, *server.data_dir.glob("curation*")]
    assert not any(b"T0PSECRET" in file.read_bytes() for file in files)


def test_only_an_admin_sets_an_address_and_nobody_reads_it(start_server, receiver):
    key = "an-admin-key-of-enough-characters"
    server = start_server(config=f"[access]\nrequire_keys = true\nadmin_key = '{key}'")
    admin = spanmill.Client(server.url, key)
    secret = admin.alerts.create("news", receiver.url)["signing_secret"]
    writer = spanmill.Client(server.url, admin.admin.create_key("writer", ["write"]))
    for attempt in (
        lambda: writer.alerts.create("mine", receiver.url),
        lambda: writer.alerts.set_webhook("news", receiver.url),
        lambda: writer.alerts.signing_secret("news"),
        lambda: writer.alerts.update("news", webhook=receiver.url),
        lambda: admin.alerts.create("other", "ftp://T0PSECRET"),
    ):
        with pytest.raises(spanmill.RequestError) as refusal:
            attempt()
        assert "T0PSECRET" not in str(refusal.value)
    assert admin.alerts.set_webhook("news", receiver.url)["signing_secret"] != secret

    receiver.close()
    ended = server.cli("alerts", "test", "news", env={"SPANMILL_API_KEY": key})
    assert (ended.returncode, "could not be reached" in ended.stderr) == (3, True)
    page = server.http.get("/projects/default/alerts", headers={"authorization": f"Bearer {key}"})
    shown = [
        ended.stderr,
        page.text,
        server.log.read_text(),
        admin.alerts.list(),
        admin.alerts.history("news"),
    ]
    assert not re.search("T0PSECRET|whsec_", str(shown))


def test_a_pause_is_not_made_up_for(server, client, project, receiver):
    client.alerts.create(project, receiver.url, project=project)
    client.alerts.pause(project)
    server.send(request(project, failed(KeyError("missed"))))
    client.alerts.resume(client.alerts.update(project, name=f"{project} 2")["name"])
    assert f"alert {project} 2" in client.admin.status()["follower_lag_seconds"]
    server.send(request(project, failed(KeyError("missed")), failed(OSError("told"))))
    assert [each["error_pattern"] for each in receiver.next().json["data"]["incidents"]] == ["told"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("on = 'rate'\nwhere = 'True'\nabove = 5", "For 5%, `above` is 0.05"),
        ("on = 'count'", "`above` is needed"),
        ("webhook_env = 'UNSET_HOOK'", "The variable UNSET_HOOK must hold"),
    ],
)
def test_a_bad_declaration_is_named(tmp_path, fields, words):
    (config := tmp_path / "spanmill.toml").write_text(f"[[alerts]]\nname = 'a'\n{fields}")
    with pytest.raises(InvalidInputError, match=words):
        load_settings(config)


def test_a_message_has_no_name_and_no_quoted_prose(server, client, project, receiver):
    told = {
        "No booking for Ada Lovelace in Zürich": "No booking for <*> in <*>",
        "Grace Hopper has no seat": "<*> has no seat",
        "No match: Émile": "No match: <*>",
        "Could not route the question: my knee hurts since the move": (
            "Could not route the question: <*>"
        ),
        "Refund refused. She wrote that her husband left": "Refund refused. <*>",
        "Upstream failed: Connection reset by peer": "Upstream failed: Connection reset by peer",
        "429 Too Many Requests from OpenAI": "429 Too Many Requests from OpenAI",
        "Timeout": "Timeout",
        "Invalid API key: Request was aborted": "Invalid API key: Request was aborted",
        "Ada cannot pay": "<*> cannot pay",
    }
    client.alerts.create(project, receiver.url, project=project, on="new-failure")
    server.send(request(project, *(failed(ValueError(t), f"s{n}") for n, t in enumerate(told))))
    sent = receiver.next()
    incidents = sorted(sent.json["data"]["incidents"], key=lambda each: each["span_name"])
    assert [each["error_pattern"] for each in incidents] == list(told.values())
    assert not re.search(b"Lovelace|Hopper|knee|husband", sent.body)
