"""Every route and page gets requests that are good but for one odd part."""

import json
from urllib.parse import quote, urlencode

import pytest
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute, iter_route_contexts

from spanmill.server.app import create_app
from spanmill.server.services import open_services
from spanmill.server.settings import Settings
from tests.fuzz.odd import ROUNDS, with_odd_part
from tests.fuzz.stock import stock

TRIES = 30 if ROUNDS > 1 else 6
PLAIN = {"string": ["a"], "integer": [1, 2], "number": [0.5], "boolean": [True, False]}


@pytest.fixture(scope="module")
def document(tmp_path_factory):
    """As /openapi.json, but with the pages too."""
    with open_services(Settings(data_dir=tmp_path_factory.mktemp("routes") / "data")) as services:
        routes = [
            APIRoute(
                route.path,
                route.endpoint,
                methods=route.methods,
                response_model=None,
                openapi_extra=route.openapi_extra,
            )
            for route in iter_route_contexts(create_app(services).routes)
            if getattr(route, "dependant", None)
        ]
    return get_openapi(title="All", version="0", routes=routes)


class Requests:
    def __init__(self, rng, document, known):
        self.rng, self.schemas, self.known = rng, document["components"]["schemas"], known

    def good(self, name, schema):
        choice = self.rng.choice
        if "$ref" in schema:
            model = schema["$ref"].rpartition("/")[2]
            known = self.known.get(model)
            return choice(known) if known else self.good(name, self.schemas[model])
        if options := schema.get("anyOf") or schema.get("oneOf"):
            return self.good(name, choice([o for o in options if o.get("type") != "null"]))
        if "enum" in schema or "const" in schema:
            return choice(schema.get("enum") or [schema["const"]])
        if "properties" in schema:
            return self.some(schema["properties"], schema.get("required", ()))
        if schema.get("type") == "array":
            return [self.good(name, schema.get("items", {}))]
        if schema.get("type") in PLAIN:
            known = self.known.get(name) if schema["type"] == "string" else None
            return choice(known or PLAIN[schema["type"]])
        member = schema.get("additionalProperties")
        return {"a": self.good(name, member if isinstance(member, dict) else {"type": "string"})}

    def some(self, schemas, required):
        usual = {*required, "project", "result", "model", "provider", "messages"}
        chosen = [name for name in schemas if name in usual or self.rng.random() < 0.25]
        return {name: self.good(name, schemas[name]) for name in chosen}

    def make(self, path, operation):
        parameters = operation.get("parameters", [])
        required = [parameter["name"] for parameter in parameters if parameter.get("required")]
        parts = {"url": self.some({p["name"]: p["schema"] for p in parameters}, required)}
        if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
            parts["body"] = self.good("", body["schema"])
        if self.rng.random() < 0.9:
            part = "body" if body and self.rng.random() < 0.85 else "url"
            odd = with_odd_part(self.rng, parts[part])
            parts[part] = odd if part == "body" or isinstance(odd, dict) else parts[part]
        query = dict(parts["url"])
        for name in required:
            if f"{{{name}}}" in path:
                value = quote(str(query.pop(name, "a")), safe="", errors="surrogatepass")
                path = path.replace(f"{{{name}}}", value.replace(".", "%2E"))
        url = f"{path}?{urlencode(query, doseq=True, errors='surrogatepass')}"
        return url, json.dumps(parts["body"]) if body else None


def test_no_request_gets_a_server_error(fuzzed, document, rng):
    requests = Requests(rng, document, stock(fuzzed, rng))
    operations = [
        (method.upper(), path, operation)
        for path, by_method in document["paths"].items()
        for method, operation in by_method.items()
        if operation.keys() & {"parameters", "requestBody"}
    ]
    # What takes things away comes last, and the project last of all.
    operations.sort(
        key=lambda each: (
            each[0] == "DELETE" or each[1].endswith(("/delete", "/erasures", "/undo")),
            -each[1].count("/"),
        )
    )
    faults, answered = [], set()
    for method, path, operation in operations:
        for _ in range(TRIES):
            url, body = requests.make(path, operation)
            headers = {"content-type": "application/json", "connection": "close"}
            reply = fuzzed.http.request(method, url, content=body, headers=headers)
            if reply.status_code >= 500:
                faults.append(f"{reply.status_code} {method} {url[:300]} {(body or '')[:500]}")
            elif reply.status_code < 400:
                answered.add((method, path))
    assert not faults, "\n".join(faults)
    # Otherwise the requests are so wrong that only validation is being tested.
    assert len(answered) > len(operations) / 2
