"""What the variables SFORGE_* say, as SForge reads them."""

import urllib.request
from urllib.parse import urlsplit

from sforge.harness.config import load_config


def proxy_variables() -> dict[str, str]:
    """For a command in a container that needs the internet."""
    config = load_config()
    known = {"http_proxy": config.http_proxy, "https_proxy": config.https_proxy}
    return {spelt: url for name, url in known.items() if url for spelt in (name, name.upper())}


def bypassing_proxy(*hosts: str) -> dict[str, str]:
    """Variables under which these hosts, which no proxy knows, are reached directly."""
    config = load_config()
    if not (config.http_proxy or config.https_proxy):
        return {}
    direct = ",".join(filter(None, (config.no_proxy, *hosts)))
    return dict.fromkeys(("SFORGE_NO_PROXY", "NO_PROXY", "no_proxy"), direct)


def proxy_for(url: str) -> str | None:
    config, address = load_config(), urlsplit(url)
    if urllib.request.proxy_bypass_environment(address.hostname or "", {"no": config.no_proxy or ""}):  # type: ignore[attr-defined]
        return None
    proxy = config.https_proxy if address.scheme == "https" else config.http_proxy
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy or None


def agents_extra_variables() -> dict[str, str]:
    return load_config().agent_extra_env


def agents_memory() -> str | None:
    return load_config().work_mem_limit
