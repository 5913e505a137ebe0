"""One small request, which tells whether a provider takes the key and serves the model."""

import asyncio

import httpx2

from ecg_edgebench.gateway import faults
from ecg_edgebench.gateway.faults import Failure
from ecg_edgebench.gateway.provider import Provider
from ecg_edgebench.gateway.replies import Reply

CHECK_SECONDS = 10


class WrongAddress(Exception):
    """Nothing there speaks the API."""


async def _ask(provider: Provider) -> Failure | None:
    dialect = provider.dialect
    request = dialect.smallest_request | {"model": provider.model, "stream": True}
    async with (
        provider.client() as client,
        client.stream("POST", dialect.route, json=request, headers=provider.headers(dialect)) as response,
    ):
        said = (await response.aread()).decode(errors="replace")
    reply = Reply(dialect, streamed="text/event-stream" in response.headers.get("content-type", ""))
    reply.feed(response.content)
    reply.finish()
    failure = faults.failure_of(response, reply.error or ("" if response.is_success else said), provider)
    is_elsewhere = response.is_redirect or (response.status_code in (404, 405) and not failure)
    if is_elsewhere or (response.is_success and not reply.has_begun):
        words = faults.words_of(provider.without_key(said))
        raise WrongAddress(f"/{dialect.route} answers with HTTP {response.status_code}: {words:.100}")
    return failure  # a provider that only dislikes this small request has taken the key


def check(provider: Provider) -> Failure | None:
    try:
        return asyncio.run(asyncio.wait_for(_ask(provider), CHECK_SECONDS))
    except TimeoutError:
        return Failure("outage", f"No answer came within {CHECK_SECONDS} s.")
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
        raise WrongAddress(faults.lost_connection(error, provider).message) from error
    except httpx2.RequestError as error:
        return faults.lost_connection(error, provider)
