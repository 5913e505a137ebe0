"""Where a model is served, with which key and at what price."""

import re
from dataclasses import dataclass, field

import httpx2

from ecg_edgebench import prices
from ecg_edgebench.gateway.dialects import MESSAGES, Dialect
from ecg_edgebench.results.requests import Usage

SILENCE_SECONDS = 600  # a model may think for minutes before it sends anything
_TIMEOUT = httpx2.Timeout(SILENCE_SECONDS, connect=8)
_MASKED_KEY = re.compile(r"[\w-]*\*{3,}[\w-]*")  # providers quote both ends of a key that they refuse
_SHORTEST_KEY = 8  # a shorter one is a placeholder, such as local servers take


@dataclass(frozen=True)
class Provider:
    url: str  # the routes follow it
    key: str = field(repr=False)
    model: str  # as the API names it
    dialect: Dialect
    price: prices.Price | None = None
    side_models: str = ""  # a pattern for the small models that the agent's program may use for chores
    proxy: str | None = field(default=None, repr=False)

    def client(self) -> httpx2.AsyncClient:
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=64)
        transport = httpx2.AsyncHTTPTransport(proxy=self.proxy, limits=limits)
        return httpx2.AsyncClient(base_url=self.url, transport=transport, timeout=_TIMEOUT)

    def headers(self, dialect: Dialect) -> dict[str, str]:
        headers = {"authorization": f"Bearer {self.key}", "content-type": "application/json"}
        if dialect is MESSAGES:  # some providers of this API read one header, and some the other
            headers |= {"x-api-key": self.key, "anthropic-version": "2023-06-01"}
        return headers

    def is_own(self, model: str) -> bool:
        return model.lower() == self.model.lower()

    def is_for_chores(self, model: str) -> bool:
        return bool(self.side_models and re.fullmatch(self.side_models, model)) and not self.is_own(model)

    def key_is_in(self, text: str) -> bool:
        return len(self.key) >= _SHORTEST_KEY and self.key in text

    def without_key(self, text: str) -> str:
        if self.key_is_in(text):
            text = text.replace(self.key, "<the key>")
        return _MASKED_KEY.sub("<the key>", text)

    def dollars(
        self, model: str, usage: Usage, cached_for_an_hour: int = 0, tier: dict[str, str] | None = None
    ) -> float | None:
        """A side model without a list price is charged as the run's own, so that no token is free."""
        if self.price and self.is_own(model):
            return self.price.of(usage)
        listed = prices.dollars(model, usage, url=self.url, cached_for_an_hour=cached_for_an_hour, tier=tier)
        if listed is None and not self.is_own(model):
            return self.dollars(self.model, usage, cached_for_an_hour, tier)
        return listed

    @property
    def is_priced(self) -> bool:
        return self.dollars(self.model, Usage()) is not None
