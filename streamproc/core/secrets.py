"""Keeps passwords and tokens out of everything that is shown or stored."""

import re


def masked(url: str) -> str:
    """`url` without its credentials, the values in its query, or an RTMP stream key."""
    # Greedy, since people paste passwords with `@` and `/` in them unescaped.
    url = re.sub(r"(?<=://)(?:[^/?:]*:.*|[^/?]*)@", "***@", url, count=1)
    url = re.sub(r"(?i)((?:pass(?:word|wd)?|pwd|token|key|secret)=)[^&;]*", r"\1***", url)
    address, mark, query = url.partition("?")
    address = re.sub(r"(?i)^(rtmps?://[^/]+/[^/]+/).+", r"\1***", address)
    return address + mark + re.sub(r"(^|&)([^=&]*=)?[^&]+", r"\1\2***", query)
