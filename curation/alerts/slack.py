"""A message in the form that Slack's incoming webhooks take.

Users' text goes only in `plain_text`, which Slack does not parse, and loses the characters that
mentions and links are made of. The only links are ours, in `verbatim` text.
https://docs.slack.dev/messaging/formatting-message-text
"""

import re
from typing import Any
from urllib.parse import urlsplit

from curation.contract.alerts import AlertEvent

_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")
_LOOK_ALIKES = str.maketrans("<>@&", "‹›＠＆")
_INSIDE_AN_ADDRESS = re.compile(r"(?<=:)(?=//)|(?<=\w)(?=\.[^\W\d]{2})")
_LONGEST_TEXT = 600
_LONGEST_URL = 2900  # A block's text can have 3,000 characters.


def is_slack(address: str) -> bool:
    return (urlsplit(address).hostname or "").removesuffix(".") in _HOSTS


def slack_body(event: AlertEvent) -> dict[str, Any]:
    heading = _inert(f"{event['title']}: {event['project']} (alert {event['alert']})")
    blocks = [_section(heading)]
    for incident in event["incidents"]:
        blocks.append(_section(_inert(incident["summary"])))
        if incident["url"] != event["url"]:
            blocks.append(_link(incident["url"], "See a trace"))
    if more := event["incident_count"] - len(event["incidents"]):
        blocks.append(_section(f"And {more:,} more."))
    blocks.append(_link(event["url"], "Open in Spanmill"))
    return {"text": heading, "blocks": blocks, "unfurl_links": False, "mrkdwn": False}


def _inert(text: str) -> str:
    """A zero-width space keeps Slack from taking `example.com` for a link."""
    return _INSIDE_AN_ADDRESS.sub("\u200b", text[:_LONGEST_TEXT].translate(_LOOK_ALIKES))


def _section(text: str) -> dict[str, Any]:
    return {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}


def _link(url: str, label: str) -> dict[str, Any]:
    escaped = url.replace("&", "&amp;")
    fitting = escaped if len(escaped) <= _LONGEST_URL else escaped.partition("?")[0][:_LONGEST_URL]
    text = {"type": "mrkdwn", "text": f"<{fitting}|{label}>", "verbatim": True}
    return {"type": "context", "elements": [text]}
