"""Each model's provider, from the study and the variables, and the check of it before anything is built."""

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from ecg_edgebench.errors import progress
from ecg_edgebench.gateway.check import WrongAddress, check
from ecg_edgebench.gateway.provider import Provider
from ecg_edgebench.harness import agents, settings
from ecg_edgebench.harness.plan import Model

_URL = re.compile(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[\w./~%:=+-]*)?", re.ASCII | re.IGNORECASE)
_THIS_MACHINE = re.compile(r"localhost|127(\.\d+){3}|::1")
_FIXES = {
    "key": "Set {model.key_variable} to a key of that provider.",
    "credit": "Add credit to the account.",
    "model": "Write the model's name as the provider's API takes it.",
}


def provider_of(model: Model, scripted_url: str | None = None) -> Provider:
    """A scripted model gets neither the key nor the operator's settings."""
    url = model.base_url if model.base_url and _URL.fullmatch(model.base_url) else None
    url = scripted_url or url or agents.makers_url(model.agent, model.name) or ""
    url = url.replace("://host.docker.internal", "://127.0.0.1")  # a container's name for this machine
    return Provider(
        url=agents.api_root(model.agent, url),
        key="none" if scripted_url else os.environ.get(model.key_variable, ""),
        model=agents.name_in_api(model.agent, model.name),
        dialect=agents.dialect(model.agent, model.name),
        price=model.price,
        side_models=agents.side_models(
            model.agent, model.name, {} if scripted_url else settings.agents_extra_variables()
        ),
        proxy=None if _THIS_MACHINE.fullmatch(urlsplit(url).hostname or "") else settings.proxy_for(url),
    )


def mistakes(model: Model) -> Iterator[str]:
    """Those that show without asking the provider. No value is quoted, since any may hold the key."""
    key, extra = os.environ.get(model.key_variable, ""), settings.agents_extra_variables()
    if not key.strip():
        yield f"{model} has no key. Set {model.key_variable}, or try --rehearse, which needs none."
    elif not re.fullmatch("[!-~]+", key):
        yield f"{model.key_variable} holds a space, a line end or an odd character. Set it to the key alone."
    if model.base_url and not _URL.fullmatch(model.base_url):
        yield f"The base URL of {model} is no plain URL. Write it with https://, and no login or query."
    elif not (model.base_url or agents.makers_url(model.agent, model.name)):
        yield f"We do not know where {model} is served. Set {agents.URL_VARIABLE}, or its base_url."
    provider = provider_of(model)
    for name, value in extra.items():
        is_ours = name in (model.agent.api_key_env, model.agent.api_base_env)
        if is_ours or (key and value == key) or provider.key_is_in(value):
            yield f"SFORGE_AGENT_EXTRA_ENV would give the agent a key or a provider in {name}. Take that out."
        elif name in (model.agent.model_env, *agents.LARGE_MODEL_VARIABLES) and not provider.is_own(
            agents.name_in_api(model.agent, value)
        ):
            yield f"SFORGE_AGENT_EXTRA_ENV names another model than {model.name} in {name}. Take that out."


def _refusal(model: Model) -> str | None:
    provider = provider_of(model)
    try:
        failure = check(provider)
    except WrongAddress as error:
        return (
            f"{model} cannot be reached at {provider.url} ({error}). Check its base URL, which for codex "
            "usually ends in /v1, and HTTPS_PROXY."
        )
    if failure and failure.fault in _FIXES:
        return f"For {model}, {failure}. {_FIXES[failure.fault].format(model=model)}"
    if failure:
        progress(f"The key and the name of {model} could not be checked, as {failure}. Its runs will wait.")
    return None


def refusals(models: list[Model]) -> list[str]:
    """After one small request for each."""
    with ThreadPoolExecutor(max(1, len(models))) as pool:
        return list(filter(None, pool.map(_refusal, models)))
