"""The gateway between a plain HTTP client and a provider that fails, both on the loopback."""

import contextlib
import json
import socket
import time
from email.utils import formatdate
from types import SimpleNamespace

import httpx2
import pytest

from ecg_edgebench import prices
from ecg_edgebench.analysis.runs import request_log
from ecg_edgebench.gateway import account, faults, forwarding, screening, server
from ecg_edgebench.gateway.check import WrongAddress, check
from ecg_edgebench.gateway.dialects import CHAT, MESSAGES, RESPONSES
from ecg_edgebench.gateway.provider import Provider
from ecg_edgebench.gateway.replies import Reply
from ecg_edgebench.results.requests import REQUEST_LOG, Usage
from failing_provider import KEY, providing
from launching import within

PRICE = prices.Price(input=2, cache_read=0.2, cache_write=2.5, output=10)
SAID = "Words of the agent's own. " * 40
ASKING = {
    "messages": {
        "messages": [{"role": "user", "content": [{"type": "tool_result", "content": SAID}]}],
        "tools": [{"name": "Bash", "input_schema": {"properties": {"url": "x", "tools": 1, "file_id": 2}}}],
    },
    "responses": {
        "input": [{"type": "function_call_output", "output": SAID}],
        "tools": [{"type": "function", "name": "exec_command", "parameters": {"url": "x"}}],
    },
}
both = pytest.mark.parametrize("route", ASKING)


@pytest.fixture(scope="module")
def gateway():
    with server.serving("127.0.0.1") as serving, httpx2.Client(trust_env=False, timeout=20) as client:
        yield serving, client


@pytest.fixture
def upstream():
    with providing() as provider:
        yield provider


@pytest.fixture
def run(gateway, upstream, tmp_path, monkeypatch):
    """Opens an account, whose pauses are a fiftieth as long."""
    pause, (serving, client) = faults.Failure.pause, gateway
    monkeypatch.setattr(faults.Failure, "pause", lambda *given: pause(*given) / 50)
    monkeypatch.setattr(server, "CLOSING_SECONDS", 0.1)

    @contextlib.contextmanager
    def opened(key=KEY, price=PRICE, **options):
        provider = Provider(f"{upstream.url}/v1", key, "m-1", MESSAGES, price, "small-.*")
        with serving.account(provider, tmp_path / REQUEST_LOG, **options) as own:

            def ask(route, content=None, method="POST", **changes):
                body = content or json.dumps({"model": "m-1", **ASKING.get(route, {}), **changes})
                headers = {"authorization": f"Bearer {own.token}", "cookie": "c", "anthropic-beta": "b"}
                url = f"http://127.0.0.1:{serving.port}/v1/{route}"
                return client.request(method, url, content=body, headers=headers)

            def call(route):
                """The connection of a request that was sent. Closing it hangs up."""
                body = json.dumps({"model": "m-1", **ASKING[route]})
                head = f"POST /v1/{route} HTTP/1.1\r\nHost: h\r\nX-Api-Key: {own.token}\r\n"
                connection = socket.create_connection(("127.0.0.1", serving.port))
                connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
                return connection

            yield SimpleNamespace(ask=ask, call=call, account=own, log=lambda: request_log.read(tmp_path))

    yield opened
    logged = (tmp_path / REQUEST_LOG).read_text()
    assert KEY not in logged and "Words of" not in logged


def failing(upstream, *script):
    coming = list(script)
    upstream.fault = lambda asked: coming.pop(0) if coming else None


@both
def test_tokens_are_the_providers_own_and_dollars_follow(run, upstream, route):
    with run() as one:
        replies = [one.ask(route) for _ in range(3)]
    assert all(reply.status_code == 200 and KEY not in reply.text for reply in replies)
    told = upstream.tokens
    assert request_log.usage(one.log()) == Usage(**told) and told["cache_read_tokens"] > 0
    by_hand = 2 * told["input_tokens"] + 0.2 * told["cache_read_tokens"] + 2.5 * told["cache_write_tokens"]
    assert request_log.dollars(one.log()) == pytest.approx((by_hand + 10 * told["output_tokens"]) / 1e6)
    assert {(each.path, each.model, each.status) for each in one.log()} == {(f"/v1/{route}", "m-1", 200)}
    assert upstream.headers["anthropic-beta"] == "b" and "cookie" not in upstream.headers
    assert one.account.token not in str(upstream.headers)


def test_a_token_ends_with_its_run_and_an_unknown_price_is_not_zero(run, upstream):
    with run(price=None) as one:
        one.ask("messages")
    assert one.ask("messages").status_code == 401 and len(upstream.requests) == 1
    assert request_log.dollars(one.log()) is None


@both
@pytest.mark.parametrize(
    ("failure", "fault"),
    [
        *((each, each) for each in ("rate_limit", "credit", "key", "model")),
        *((each, "outage") for each in ("overloaded", "hang_up", "error_first")),
    ],
)
def test_a_failure_is_waited_out_and_the_agent_never_sees_it(run, upstream, route, failure, fault):
    failing(upstream, failure, failure)
    with run() as one:
        reply = one.ask(route)
    assert reply.status_code == 200 and "error" not in reply.text and one.account.trouble is None
    first, second, last = one.log()
    assert (first.fault, second.fault, last.fault) == (fault, fault, None) and "{" not in first.message
    assert request_log.usage(one.log()) == Usage(**upstream.tokens)
    assert 0.03 < request_log.lost_seconds(one.log()) == pytest.approx(one.account.lost_seconds, abs=1e-3)
    assert request_log.lost_seconds(one.log()) <= last.ts - first.ts + 0.05


def test_a_pause_is_as_long_as_asked_or_a_tenth_of_the_time_lost():
    asked = ["7", formatdate(time.time() + 60, usegmt=True), "soon", "-1", "nan", "1e9"]
    seconds = [faults.asked_seconds({"retry-after": each}) for each in asked]
    assert seconds == [7, pytest.approx(50, abs=10), 0, 0, 0, faults.LONGEST_ASKED_SECONDS]
    assert faults.Failure("rate_limit", "", 7).pause(0) == 7
    assert [faults.Failure("outage", "").pause(waited) for waited in (0, 50, 5000)] == [1, 5, 30]


@both
def test_a_requests_own_error_goes_straight_to_the_agent(run, upstream, route):
    failing(upstream, "too_long")
    with run() as one:
        assert one.ask(route).status_code == 400
    assert [(each.status, each.fault, each.lost_s) for each in one.log()] == [(400, None, 0)]


def test_a_held_call_ends_when_its_agent_leaves_and_the_trouble_is_known_meanwhile(run, upstream):
    with run(key="a-wrong-key-0123") as one:
        with one.call("responses"):
            assert within(20, lambda: one.account.trouble)
        assert str(one.account.trouble).endswith('the key: "Incorrect API key provided: <the key>."')
        assert within(20, lambda: not one.account.calls)
    assert "a-wrong-key" not in str(one.log())


@both
@pytest.mark.parametrize("failure", ["break_off", "error_later"])
def test_a_stream_that_breaks_off_breaks_for_the_agent_and_costs_time(run, upstream, route, failure):
    failing(upstream, failure)
    with run() as one:
        if failure == "break_off":
            with pytest.raises(httpx2.RemoteProtocolError):
                one.ask(route)
        else:
            assert "event: error" in one.ask(route).text
        assert within(20, one.log)
        time.sleep(0.1)
        one.ask(route)
    broken, again = one.log()
    assert (broken.fault, again.fault) == ("outage", None) and again.lost_before_s >= 0.05
    if failure == "break_off":
        assert broken.estimated and broken.dollars > 0


@both
def test_a_reply_without_usage_is_estimated_so_that_it_is_not_free(run, upstream, route):
    failing(upstream, "no_usage")
    with run() as one:
        assert one.ask(route).status_code == 200
    (logged,) = one.log()
    assert logged.estimated and logged.usage.input_tokens > len(SAID) / 4 and logged.dollars > 0


def test_an_agent_that_hangs_up_early_still_pays(run, upstream):
    upstream.gap_seconds = 0.2
    with run() as one:
        with one.call("responses") as connection:
            connection.recv(1)
        assert within(20, one.log)
    assert request_log.usage(one.log()) == Usage(**upstream.tokens) and not one.log()[0].fault


def test_a_provider_that_stays_silent_costs_the_run_that_time(run, upstream, monkeypatch):
    monkeypatch.setattr(forwarding, "STALL_SECONDS", 0.1)
    upstream.fault = lambda asked: time.sleep(30)
    with run() as one, one.call("messages"):
        assert within(20, lambda: upstream.requests)
        time.sleep(0.2)
    assert [each.fault for each in one.log()] == ["outage"] and request_log.lost_seconds(one.log()) > 0.2


def test_many_calls_at_once_pass_a_budget_by_at_most_one(run, upstream):
    upstream.gap_seconds = 0.005
    with run(budget=0.002) as one, contextlib.ExitStack() as calls:
        for _ in range(12):
            calls.enter_context(one.call("responses"))
        assert within(20, lambda: one.account.is_spent)
    *before, last = (each.dollars for each in one.log())
    assert sum(before) < 0.002 <= sum(before) + last and len(upstream.requests) == len(before) + 1 < 12


LINK = "https://labels.invalid/100.atr"


def holding(*content):
    return [{"role": "user", "content": [{"type": "tool_result", "content": list(content)}]}]


@pytest.mark.parametrize(
    ("route", "changes"),
    [
        *(
            ("messages", {"tools": [{"type": kind, "name": "x", "input_schema": {}}]})
            for kind in ("web_search_20250305", "web_fetch_20250910", "code_execution_20250825", "new_tool")
        ),
        *(
            ("responses", {"tools": [{"type": kind}]})
            for kind in ("web_search", "mcp", "code_interpreter", "file_search", "shell", "tool_search")
        ),
        ("messages", {"tools": [{"googleSearch": {}}]}),
        ("messages", {"mcp_servers": [{"name": "x"}]}),
        ("messages", {"messages": holding({"type": "document", "source": {"type": "url", "url": LINK}})}),
        ("messages", {"messages": holding({"type": "document", "source": {"file_id": "f"}})}),
        ("messages", {"model": "a-stronger-model"}),
        ("responses", {"tools": [{"type": "namespace", "tools": [{"type": "web_search"}]}]}),
        ("responses", {"tools": [{"type": "function", "Type": "web_search"}]}),
        ("responses", {"input": [{"type": "tool_search_output", "tools": [{"type": "mcp"}]}]}),
        ("responses", {"input": holding({"type": "input_file", "file_url": LINK})}),
        ("responses", {"type": "tool_use", "input": holding({"type": "input_image", "image_url": LINK})}),
        ("responses", {"prompt": {"id": "stored-with-tools"}}),
        ("responses", {"model": "m-1:online"}),
        ("chat/completions", {"web_search_options": {}}),
        ("chat/completions", {"plugins": [{"id": "web"}]}),
        ("chat/completions", {"TOOLS": [{"type": "web_search"}]}),
        ("chat/completions", {"messages": holding({"image_url": {"url": LINK}})}),
    ],
)
def test_nothing_that_sets_the_provider_to_work_arrives_there(run, upstream, route, changes):
    with run() as one:
        reply = one.ask(route, **changes)
    (logged,) = one.log()
    assert (reply.status_code, logged.status, upstream.requests) == (403, 403, [])
    assert logged.refused in reply.json()["error"]["message"] and LINK not in logged.refused


def test_the_agents_own_tools_data_and_small_model_pass(run, upstream):
    used = {"role": "assistant", "content": [{"type": "tool_use", "input": {"url": LINK, "tools": 1}}]}
    picture = holding({"type": "input_image", "image_url": "data:image/png;base64,AA=="})
    with run() as one:
        assert one.ask("messages", messages=[used]).status_code == 200
        own_search = {"type": "tool_search", "execution": "client"}
        assert (
            one.ask("responses", input=picture, tools=[own_search], prompt_cache_key="k").status_code == 200
        )
        assert one.ask("messages", model="small-1").status_code == 200
        upstream.unknown_models = ("small-2",)
        assert one.ask("messages", model="small-2").status_code == 404  # and does not hold the run
        assert one.ask("messages/count_tokens").status_code == 404
    assert [each.side_work for each in one.log()] == [False, False, True, True, False]
    assert one.log()[2].dollars > 0 and request_log.lost_seconds(one.log()) == 0


def test_an_agent_with_the_internet_may_search(run):
    with run(internet=True) as one:
        assert one.ask("responses", tools=[{"type": "web_search"}]).status_code == 200


@pytest.mark.parametrize(
    ("route", "options", "status"),
    [
        ("messages", {"content": b"{no json"}, 400),
        ("messages", {"content": b"\xff\xfe{}"}, 400),
        ("messages", {"content": b"[]"}, 400),
        ("messages", {"content": b"[" * 5000}, 400),
        ("messages", {"content": b'{"model": "m-1", "tools": [{"type": "mcp"}], "tools": []}'}, 400),
        ("messages", {"content": b'{"model": "m-1", "Model": "other"}'}, 400),
        ("messages", {"tools": "all"}, 400),
        ("messages", {"system": "x" * 20_000}, 413),
        ("messages", {"method": "GET"}, 404),
        ("files", {}, 404),
        ("messages/batches", {}, 404),
        ("messages/%2e%2e/files", {}, 404),
    ],
)
def test_a_huge_or_malformed_request_is_refused_and_logged(
    run, upstream, monkeypatch, route, options, status
):
    monkeypatch.setattr(server, "MAX_REQUEST_BYTES", 10_000)
    with run() as one:
        assert one.ask(route, **options).status_code == status
        assert upstream.requests == [] and one.ask("messages").status_code == 200
    assert [(each.status, bool(each.refused)) for each in one.log()] == [(status, True), (200, False)]


def test_refusals_cannot_fill_the_disk(run, monkeypatch):
    monkeypatch.setattr(account, "LOGGED_REFUSALS", 2)
    with run() as one:
        for _ in range(4):
            one.ask("files")
    assert (len(one.log()), one.account.refusals) == (2, 4)


def test_chat_is_asked_for_its_tokens_and_they_are_read_from_any_pieces():
    provider = Provider("", KEY, "m-1", CHAT)
    call = screening.screen(provider, CHAT.route, b'{"model": "m-1", "stream": true}', internet=False)
    assert json.loads(call.body)["stream_options"] == {"include_usage": True}
    usage = {"prompt_tokens": 90, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}}
    stream = f'data: {{"model": "m-2"}}\r\n\r\ndata: {json.dumps({"usage": usage})}\r\n\r\ndata: [DONE]'
    for text, streamed in ((stream, True), (json.dumps({"model": "m-2", "usage": usage}), False)):
        reply = Reply(CHAT, streamed=streamed)
        for byte in text.encode():
            reply.feed(bytes([byte]))
        reply.finish()
        assert (reply.is_whole, reply.model) == (True, "m-2")
        assert reply.usage(0) == (Usage(input_tokens=30, cache_read_tokens=60, output_tokens=7), 0, False)


def test_list_prices_tell_the_kinds_of_token_apart():
    usage = Usage(input_tokens=1000, cache_read_tokens=1000, cache_write_tokens=1000, output_tokens=1000)
    assert prices.dollars("claude-opus-4-6[1m]", usage) == pytest.approx((5 + 0.5 + 6.25 + 25) / 1000)
    hourly = prices.dollars("claude-opus-4-6", usage, url="http://localhost:1/v1", cached_for_an_hour=1000)
    assert hourly == pytest.approx((5 + 0.5 + 10 + 25) / 1000)
    assert prices.dollars("no-such-model", usage) is None


@pytest.mark.parametrize("dialect", [MESSAGES, RESPONSES], ids=ASKING)
def test_one_small_request_tells_a_wrong_key_model_or_address(upstream, dialect):
    def fault(key=KEY, model="m-1", url=upstream.url):
        failure = check(Provider(url, key, model, dialect))
        assert key not in str(failure)
        return failure and failure.fault

    assert (fault(), len(upstream.requests)) == (None, 1) and len(upstream.requests[0]) < 200
    assert (fault(key="a-wrong-key-0123"), fault(model="mistyped")) == ("key", "model")
    failing(upstream, "credit", "error_first")
    assert (fault(), fault()) == ("credit", "outage")
    with providing() as closed:
        pass
    with pytest.raises(WrongAddress, match="ConnectError"):
        fault(url=closed.url)
    with pytest.raises(WrongAddress, match="HTTP 404"):
        check(Provider(upstream.url, KEY, "m-1", CHAT))


@pytest.mark.parametrize(
    ("status", "said", "fault"),
    [
        (400, "This organization has been disabled.", "key"),
        (400, "You have reached your specified API usage limits.", "credit"),
        (402, "Insufficient Balance", "credit"),
        (400, "x/y is not a valid model ID", "model"),
        (403, "Your input was flagged by moderation", None),
        (404, "Previous response with id 'r' not found.", None),
        (502, "<html>Bad gateway</html>", "outage"),
        (200, '{"code": "rate_limit_exceeded"}', "rate_limit"),
        (200, '{"code": "context_length_exceeded"}', None),
    ],
)
def test_a_fault_is_the_providers_only_if_another_request_would_meet_it_too(status, said, fault):
    assert faults.fault_of(status, said) == fault
