"""What model calls cost: the configured prices, else those that ship with `genai-prices`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, time
from functools import lru_cache
from time import time_ns
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pydantic import BaseModel, NonNegativeFloat

from collector.model.durations import DAY_NS
from collector.query.language.fields import PRICED_TOKENS

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_LEAST, _GREATEST = -(2**63), 2**63 - 1
_MEASURES = ("time", "time_of_day", "prompt")
_RATES = pa.schema(
    [
        ("model", pa.string()),
        *((f"{end}_{measure}", pa.int64()) for measure in _MEASURES for end in ("first", "last")),
        *((token_type, pa.float64()) for token_type in PRICED_TOKENS),
    ]
)


class ModelPrice(BaseModel, extra="forbid", allow_inf_nan=False):
    """US dollars per million tokens. A cache price that is left out is that of `input`."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


_FREE = ModelPrice(input=0, output=0)
_LOCAL_PROVIDERS = re.compile(r"ollama(_chat)?|lm_?studio|llama[_.-]?cpp|(hosted_)?vllm|local")
# Apps often reach Ollama through OpenAI's SDK. Then only the name shows it, as in `gpt-oss:20b`.
_OLLAMA_TAG = re.compile(r":(latest|(\d+x)?\d+(\.\d+)?[bm](-[\w.-]+)?)$")
_OTHER_NAMES = {"mistralai": "mistral", "xai": "x-ai", "together_ai": "together"}


class Prices:
    def __init__(self, overrides: Mapping[str, ModelPrice]) -> None:
        self._overrides = {model.lower(): price for model, price in overrides.items()}
        self.rates = lru_cache(maxsize=64)(self._rates)
        self._ranges_of = lru_cache(maxsize=1024)(self._ranged_rows)

    def cost(self, provider: str, model: str, tokens: Mapping[str, int]) -> float | None:
        """Of a call made now, from its counts of some `PRICED_TOKENS`. None if it has no price."""
        prompt = sum(tokens.values()) - tokens["output"]
        rates = self.rates_of(f"{provider}|{model}", time_ns(), prompt)
        return sum(rates[kind] * count for kind, count in tokens.items()) if rates else None

    def rates_of(
        self, price_key: str | None, start_time: int, prompt_tokens: int | None
    ) -> Mapping[str, float] | None:
        """The row of `rates` that holds for one call."""
        at = start_time, start_time % DAY_NS, prompt_tokens or 0
        for ranges, row in self._ranges_of(price_key) if price_key else ():
            if all(first <= now <= last for (first, last), now in zip(ranges, at, strict=True)):
                return row
        return None

    def _ranged_rows(self, price_key: str) -> list[tuple[list[tuple[int, int]], dict[str, Any]]]:
        rows = self._rates(frozenset([price_key])).to_pylist()
        return [([(row[f"first_{m}"], row[f"last_{m}"]) for m in _MEASURES], row) for row in rows]

    def _rates(self, models: frozenset[str]) -> pa.Table:
        """Dollars per token, in rows whose ranges of time and prompt size never overlap."""
        rows = [(model, *row) for model in sorted(models) for row in self._rows(model.lower())]
        return pa.Table.from_pylist([dict(zip(_RATES.names, r, strict=True)) for r in rows], _RATES)

    def _rows(self, price_key: str) -> Iterable[tuple[Any, ...]]:
        """A span's `price_key` is its provider, a bar and its model."""
        provider, _, model = price_key.partition("|")
        price = self._overrides.get(f"{provider}/{model}") or self._overrides.get(model)
        if price := price or (_FREE if _is_local(provider, model) else None):
            return [(*(_LEAST, _GREATEST) * len(_MEASURES), *_per_token(price.model_dump()))]
        listed = _find(provider, model)
        return _listed_rows(listed) if listed else ()


def _per_token(per_million: Mapping[str, Any]) -> Iterator[float | None]:
    for token_type in PRICED_TOKENS:
        price = per_million.get(token_type)
        if price is None:
            price = per_million["output" if token_type.startswith("output") else "input"]
        yield float(price or 0) / 1e6


def _is_local(provider: str, model: str) -> bool:
    if _LOCAL_PROVIDERS.fullmatch(provider) or _LOCAL_PROVIDERS.fullmatch(model.partition("/")[0]):
        return True
    return provider in ("", "openai") and bool(_OLLAMA_TAG.search(model)) and "cloud" not in model


def _find(provider: str, model: str) -> "ModelInfo | None":
    """The listed model. Nothing is fetched.

    A provider with a price list of its own is never charged at another's prices. `openai` often
    names only the SDK, so it counts as no provider, and the model's name decides.
    """
    from genai_prices.data_snapshot import find_provider_by_id, get_snapshot

    snapshot = get_snapshot()
    provider = _OTHER_NAMES.get(provider, provider)
    gateway_prefix, _, rest = model.partition("/")
    bare = model.rpartition("/")[2]
    attempts: list[tuple[str, str | None]]
    if provider != "openai" and find_provider_by_id(snapshot.providers, provider):
        attempts = [(model, provider), (rest, provider), (bare, provider)]
    else:
        attempts = [(rest, gateway_prefix), (model, None), (bare, None)]
        attempts += [(model, "openai"), (model, "aws")]
    for name, provider_id in attempts:
        with suppress(LookupError):
            if name:
                return snapshot.find_provider_model(name, None, provider_id, None)[1]
    return None


def _listed_rows(model: "ModelInfo") -> Iterator[tuple[Any, ...]]:
    """Cut time and prompt size wherever a price changes, and ask for the price of each piece."""
    from genai_prices.types import StartDateConstraint, TieredPrices, TimeOfDateConstraint

    days, hours = {0}, {0}
    for conditional in model.prices if isinstance(model.prices, list) else ():
        match conditional.constraint:
            case StartDateConstraint(start_date=day):
                days.add(int(datetime.combine(day, time(), UTC).timestamp()))
            case TimeOfDateConstraint(start_time=start, end_time=end):
                hours |= {_second_of_day(start), _second_of_day(end)}
    for day_start, times in _ranges(days, 10**9):
        for second, times_of_day in _ranges(hours, 10**9):
            listed = model.get_prices(datetime.fromtimestamp(day_start + second, UTC))
            prices = {kind: getattr(listed, f"{kind}_mtok", None) for kind in PRICED_TOKENS}
            if vars(listed) and prices["input"] is None and prices["output"] is None:
                continue  # It is priced by something other than tokens.
            tiered = {kind: p for kind, p in prices.items() if isinstance(p, TieredPrices)}
            sizes = {0} | {tier.start + 1 for price in tiered.values() for tier in price.tiers}
            for size, prompts in _ranges(sizes, 1):
                for kind, price in tiered.items():
                    reached = [tier.price for tier in price.tiers if size > tier.start]
                    prices[kind] = reached[-1] if reached else price.base
                yield (*times, *times_of_day, *prompts, *_per_token(prices))


def _second_of_day(moment: time) -> int:
    return (
        int(datetime.combine(datetime(1970, 1, 2), moment, moment.tzinfo or UTC).timestamp())
        % 86_400
    )


def _ranges(starts: set[int], scale: int) -> Iterator[tuple[int, tuple[int, int]]]:
    """Each start, with the first and last value of its piece of the whole number line."""
    ordered = sorted(starts)
    cuts = [start * scale for start in ordered[1:]]
    lasts = [*(cut - 1 for cut in cuts), _GREATEST]
    return zip(ordered, zip([_LEAST, *cuts], lasts, strict=True), strict=True)
