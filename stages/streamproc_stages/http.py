"""What the stages that speak HTTP or TLS have in common."""

import os
import socket
import ssl
from pathlib import Path
from urllib.parse import urlsplit

import certifi


def authorities(ca_file: str) -> str:
    """The file of trusted certificates: the one given, or the system's, or Mozilla's."""
    if ca_file and not Path(ca_file).is_file():
        raise ValueError(f"ca_file: there is no file {ca_file}")
    return os.fspath(ca_file or ssl.get_default_verify_paths().cafile or certifi.where())


def distrust_of(url: str, ca_file: str, timeout: float) -> str | None:
    """What is wrong with a server's certificate, if anything. FFmpeg refuses without saying."""
    try:
        parts = urlsplit(url)
        address = parts.hostname, parts.port or (322 if parts.scheme == "rtsps" else 443)
        context = ssl.create_default_context(cafile=ca_file)
        with socket.create_connection(address, timeout) as connection:
            context.wrap_socket(connection, server_hostname=parts.hostname).close()
    except (OSError, ValueError) as error:
        return cause_of(error) if isinstance(error, ssl.SSLCertVerificationError) else None
    return None


def cause_of(error: BaseException) -> str:
    """The root cause of a failed request. The errors around it hold the URL."""
    seen: BaseException | None = error
    while seen:
        if isinstance(seen, ssl.SSLCertVerificationError):
            return f"its certificate is not trusted ({seen.verify_message})"
        if isinstance(seen, TimeoutError):
            return "no data arrived in time"
        if isinstance(seen, OSError) and isinstance(seen.strerror, str) and seen.errno:
            return seen.strerror
        seen = seen.__cause__ or seen.__context__
    return f"the request failed ({type(error).__name__})"
