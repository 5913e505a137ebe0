"""Takes one call to the provider, again and again until it is answered, and logs each attempt."""

import asyncio
import re
import time
from dataclasses import dataclass, field

import httpx2
from starlette.requests import Request as Incoming
from starlette.types import Send

from ecg_edgebench.gateway import faults
from ecg_edgebench.gateway.account import Account
from ecg_edgebench.gateway.dialects import TOKEN_COUNT
from ecg_edgebench.gateway.faults import Failure
from ecg_edgebench.gateway.replies import Reply
from ecg_edgebench.gateway.screening import Call
from ecg_edgebench.results.requests import Request

STALL_SECONDS = 30  # a reply that has been silent for longer when its run ends was not coming
_TO_PROVIDER = re.compile(
    "accept|user-agent|originator|x-app|anthropic-(version|beta)|openai-beta|x-client-request-id"
    "|(session|thread|conversation)[-_]id|x-(codex|claude-code|stainless)-.*"
)
_TO_AGENT = re.compile("content-type|(x-)?request-id|openai-model|x-reasoning-included|x-codex-turn-state")


@dataclass
class _Attempt:
    lost_before: float
    began: float = field(default_factory=time.time)
    heard: float = field(default_factory=time.time)  # when the provider last sent anything
    status: int | None = None
    reply: Reply | None = None
    failure: Failure | None = None
    passed_on: bool = False  # so it is too late to try again


class Forwarding:
    def __init__(self, account: Account, call: Call, incoming: Incoming, send: Send) -> None:
        self._account = account
        self._provider = account.provider
        self._call = call
        self._incoming = incoming
        self._send = send
        self._agent_left = asyncio.ensure_future(self._leaving())

    async def _leaving(self) -> float:
        while (await self._incoming.receive())["type"] != "http.disconnect":
            pass
        return time.time()

    async def carry_out(self) -> None:
        try:
            async with self._account.spending(self._call):
                await self._insist()
        finally:
            self._agent_left.cancel()

    async def _insist(self) -> None:
        account, began = self._account, time.time()
        while not (self._agent_left.done() or account.closed or account.log_error):
            attempt, pause = _Attempt(account.take_time_since_broken_reply()), 0.0
            try:
                await self._try(attempt)
                if attempt.failure and not attempt.passed_on:
                    pause = attempt.failure.pause(time.time() - began)
            except asyncio.CancelledError:  # its run has ended
                if time.time() - attempt.heard > STALL_SECONDS:
                    attempt.failure = Failure("outage", "No answer came before the run ended.")
                raise
            finally:
                self._log(attempt, pause)
            if attempt.passed_on:
                return
            await asyncio.wait([self._agent_left], timeout=pause)

    async def _try(self, attempt: _Attempt) -> None:
        call, account = self._call, self._account
        kept = {name: value for name, value in self._incoming.headers.items() if _TO_PROVIDER.fullmatch(name)}
        headers = self._provider.headers(call.dialect) | {
            name: value for name, value in kept.items() if value.isascii()
        }
        query = {"beta": "true"} if self._incoming.query_params.get("beta") == "true" else None
        try:
            async with account.client.stream(
                "POST", call.route, content=call.body, headers=headers, params=query
            ) as response:
                attempt.status = response.status_code
                if response.is_success and call.route != TOKEN_COUNT:
                    await self._relay(attempt, response)
                else:
                    await self._answer_or_hold(attempt, response)
        except httpx2.RequestError as error:
            if not (attempt.reply and attempt.reply.is_whole):
                attempt.failure = faults.lost_connection(error, self._provider)
        if attempt.passed_on and attempt.failure and not self._agent_left.done():
            account.note_broken_reply()
        if attempt.passed_on and (not attempt.failure or (attempt.reply and attempt.reply.error)):
            # Without this the connection is dropped, by which the agent knows that the reply broke off.
            await self._send({"type": "http.response.body"})

    async def _answer_or_hold(self, attempt: _Attempt, response: httpx2.Response) -> None:
        await response.aread()
        failure = faults.failure_of(response, response.text, self._provider)
        # The agent can do without a count or a small model, but must learn that it has to.
        is_optional = self._call.route == TOKEN_COUNT or self._call.side_work
        is_lacking = response.status_code in (403, 501) or (failure and failure.fault == "model")
        if failure and not (is_optional and is_lacking):
            attempt.failure = failure
        else:
            await self._pass_on(attempt, response, self._provider.without_key(response.text).encode())

    async def _relay(self, attempt: _Attempt, response: httpx2.Response) -> None:
        """It reads on when the agent has left, since the tokens are told last and are paid for anyway."""
        streamed = "text/event-stream" in response.headers.get("content-type", "")
        reply = attempt.reply = Reply(self._call.dialect, streamed=streamed)
        held = bytearray()
        async for chunk in response.aiter_bytes():
            attempt.heard = time.time()
            reply.feed(chunk)
            held += chunk
            if reply.has_begun and not reply.error:
                await self._pass_on(attempt, response, bytes(held))
                held.clear()
        reply.finish()
        if reply.error:
            attempt.failure = faults.failure_of(response, reply.error, self._provider)
            held = bytearray(self._provider.without_key(held.decode(errors="replace")).encode())
        elif not reply.is_whole:
            attempt.failure = Failure("outage", "Its reply broke off.")
        if attempt.passed_on or not attempt.failure:
            await self._pass_on(attempt, response, bytes(held))

    async def _pass_on(self, attempt: _Attempt, response: httpx2.Response, chunk: bytes) -> None:
        if not attempt.passed_on:
            attempt.passed_on = True
            if not self._call.side_work:
                self._account.trouble = None
            headers = [pair for pair in response.headers.raw if _TO_AGENT.fullmatch(pair[0].decode().lower())]
            await self._send({"type": "http.response.start", "status": attempt.status, "headers": headers})
        await self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    def _log(self, attempt: _Attempt, pause: float) -> None:
        call, reply, failure, now = self._call, attempt.reply, attempt.failure, time.time()
        usage, dollars, estimated = None, None, False
        if reply and (reply.has_usage or (attempt.passed_on and not reply.error)):
            usage, cached_for_an_hour, estimated = reply.usage(len(call.body))
            dollars = self._provider.dollars(call.model, usage, cached_for_an_hour, reply.tier)
        lost = 0.0
        if failure:
            self._account.trouble = failure
            waited_until = self._agent_left.result() if self._agent_left.done() else now + pause
            lost = max(0, waited_until - attempt.began)
        self._account.write(
            Request(
                ts=attempt.began,
                path=f"/v1/{call.route}",
                model=(reply and reply.model) or call.model,
                status=attempt.status,
                elapsed_s=round(now - attempt.began, 3),
                usage=usage,
                estimated=estimated,
                dollars=dollars,
                side_work=call.side_work,
                lost_s=round(lost, 3),
                lost_before_s=round(attempt.lost_before, 3),
                fault=failure.fault if failure else None,
                message=failure.message if failure else None,
            )
        )
