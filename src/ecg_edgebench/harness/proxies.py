"""The variables by which SForge, its builds and its containers learn of a proxy."""

from sforge.harness.config import load_config


def settings() -> dict[str, str]:
    """For a command in a container that needs the internet."""
    config = load_config()
    known = {"http_proxy": config.http_proxy, "https_proxy": config.https_proxy}
    return {spelt: url for name, url in known.items() if url for spelt in (name, name.upper())}


def bypassing(*hosts: str) -> dict[str, str]:
    """Variables under which these hosts, which no proxy knows, are reached directly."""
    config = load_config()
    if not (config.http_proxy or config.https_proxy):
        return {}
    direct = ",".join(filter(None, (config.no_proxy, *hosts)))
    return dict.fromkeys(("SFORGE_NO_PROXY", "NO_PROXY", "no_proxy"), direct)
