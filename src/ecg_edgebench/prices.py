"""What tokens cost: by a study's own figures, or by the list prices that genai-prices holds offline."""

import contextlib
from collections.abc import Mapping

import genai_prices
from pydantic import Field

from ecg_edgebench.results.requests import Usage
from ecg_edgebench.schema import Written


class Price(Written):
    """Dollars for a million tokens."""

    input: float = Field(ge=0)
    """Dollars for a million tokens that are read."""
    cache_read: float | None = Field(default=None, ge=0)
    """Dollars for a million tokens read from the cache. By default, as `input`."""
    cache_write: float | None = Field(default=None, ge=0)
    """Dollars for a million tokens written to the cache. By default, as `input`."""
    output: float = Field(ge=0)
    """Dollars for a million tokens that are written, reasoning included."""

    def of(self, usage: Usage) -> float:
        cache_read = self.input if self.cache_read is None else self.cache_read
        cache_write = self.input if self.cache_write is None else self.cache_write
        return (
            usage.input_tokens * self.input
            + usage.cache_read_tokens * cache_read
            + usage.cache_write_tokens * cache_write
            + usage.output_tokens * self.output
        ) / 1e6


def dollars(
    model: str,
    usage: Usage,
    *,
    url: str | None = None,
    cached_for_an_hour: int = 0,
    tier: Mapping[str, str] | None = None,
) -> float | None:
    """At the price of the provider at `url` if that is known, and else at that of the model's maker."""
    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cache_write_1h_tokens=min(cached_for_an_hour, usage.cache_write_tokens),
        output_tokens=usage.output_tokens,
    )
    name = model.partition("[")[0]  # Claude Code's suffix for a longer context
    for seller in (url, None):
        with contextlib.suppress(LookupError):
            price = genai_prices.calc_price(counts, name, provider_api_url=seller, price_context=tier)
            return float(price.total_price)
    return None
