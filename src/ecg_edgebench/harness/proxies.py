"""The variables by which SForge, its builds and its containers learn of a proxy."""

import re

from sforge.harness.config import load_config


def is_setting(variable: str) -> bool:
    return bool(re.fullmatch("(SFORGE_)?(HTTP|HTTPS|NO)_PROXY", variable.upper()))


def bypassing(*hosts: str) -> dict[str, str]:
    """Variables under which these hosts, which no proxy knows, are reached directly."""
    config = load_config()
    if not (config.http_proxy or config.https_proxy):
        return {}
    direct = ",".join(filter(None, (config.no_proxy, *hosts)))
    return dict.fromkeys(("SFORGE_NO_PROXY", "NO_PROXY", "no_proxy"), direct)
