"""The gateway's web server, in a thread of the command that runs the agents."""

import asyncio
import contextlib
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path

import uvicorn
from starlette.requests import ClientDisconnect
from starlette.requests import Request as Incoming
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from ecg_edgebench.gateway import screening
from ecg_edgebench.gateway.account import Account
from ecg_edgebench.gateway.dialects import BY_ROUTE
from ecg_edgebench.gateway.forwarding import Forwarding
from ecg_edgebench.gateway.provider import Provider
from ecg_edgebench.gateway.screening import MAX_REQUEST_BYTES, Refused
from ecg_edgebench.results.requests import Request

CLOSING_SECONDS = 3  # for the replies that are under way when a run ends to tell their tokens


def _error(status: int, message: str) -> Response:
    """In a form that the agents of all dialects show."""
    error = {"type": "invalid_request_error", "message": f"The benchmark's gateway refuses this. {message}"}
    return JSONResponse({"type": "error", "error": error}, status)


async def _body(incoming: Incoming) -> bytes:
    body = bytearray()
    async for chunk in incoming.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            raise Refused(f"It is larger than the limit of {MAX_REQUEST_BYTES >> 20} MiB.", 413)
    return bytes(body)


async def _serve_call(account: Account, incoming: Incoming, send: Send) -> None:
    began, route = time.time(), incoming.scope["path"].removeprefix("/v1").removeprefix("/")
    try:
        screening.dialect_of(incoming.method, route)
        async with account.slots:
            body = await _body(incoming)
            call = screening.screen(account.provider, route, body, internet=account.internet)
            await Forwarding(account, call, incoming, send).carry_out()
    except Refused as refusal:
        path = f"/v1/{route}" if route in BY_ROUTE else ""
        account.write(Request(ts=began, path=path, status=refusal.status, refused=str(refusal)))
        await _error(refusal.status, str(refusal))(incoming.scope, incoming.receive, send)
    except ClientDisconnect:
        pass


class Gateway:
    def __init__(self, port: int) -> None:
        self.port = port
        self._accounts: dict[str, Account] = {}  # by token
        self._loop: Future[asyncio.AbstractEventLoop] = Future()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        incoming = Incoming(scope, receive)
        bearer = incoming.headers.get("authorization", "").removeprefix("Bearer ")
        account = self._accounts.get(bearer) or self._accounts.get(incoming.headers.get("x-api-key", ""))
        if scope["path"] == "/":  # agents look whether anybody is there
            await Response()(scope, receive, send)
        elif account is None:
            await _error(401, "Its token is not that of a run under way.")(scope, receive, send)
        else:
            call = asyncio.create_task(_serve_call(account, incoming, send))
            account.calls.add(call)
            call.add_done_callback(account.calls.discard)
            await call

    async def _serve(self, server: uvicorn.Server, listener: socket.socket) -> None:
        self._loop.set_result(asyncio.get_running_loop())
        await server.serve([listener])

    async def _close(self, account: Account) -> None:
        self._accounts.pop(account.token, None)
        account.closed = True
        if account.calls:
            _, unfinished = await asyncio.wait(account.calls, timeout=CLOSING_SECONDS)
            for call in unfinished:
                call.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
        await account.client.aclose()

    @contextlib.contextmanager
    def account(
        self, provider: Provider, log: Path, budget: float | None = None, *, internet: bool = False
    ) -> Iterator[Account]:
        """Its token ends with it."""
        account = Account(provider, log, budget, internet=internet)
        self._accounts[account.token] = account
        try:
            yield account
        finally:
            asyncio.run_coroutine_threadsafe(self._close(account), self._loop.result()).result()


@contextlib.contextmanager
def serving(address: str) -> Iterator[Gateway]:
    # Only a socket that says it is TCP gets TCP_NODELAY from asyncio, without which events would wait.
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.bind((address, 0))
        listener.listen(1024)
        gateway = Gateway(listener.getsockname()[1])
        config = uvicorn.Config(
            gateway,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            log_config=None,
            log_level="critical",
            timeout_keep_alive=600,  # longer than the agents keep a connection, so none is closed under them
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=asyncio.run, args=(gateway._serve(server, listener),), daemon=True)
        thread.start()
        try:
            yield gateway
        finally:
            server.should_exit = True
            thread.join()
