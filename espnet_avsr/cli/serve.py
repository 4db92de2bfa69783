"""`espnet-avsr serve`"""

import argparse
import ipaddress
import os
import socket
import sys
from pathlib import Path

from espnet_avsr.cli.parser import Parser, at_least
from espnet_avsr.cli.recognizer_options import add_recognizer_options, load_recognizer
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.extras import require

_KEY_VARIABLE = "ESPNET_AVSR_API_KEY"
_MAX_PORT = 65535


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "--host", default="127.0.0.1", help="the address to listen on; all but loopback need a key (default: 127.0.0.1)"
    )
    add("--port", type=at_least(0), default=8000, help="0 takes any free port (default: 8000)")
    add("--api_key", help=f"the key that clients must send; other users can see it, so prefer ${_KEY_VARIABLE}")
    add("--max_upload_mb", type=at_least(1), default=500, help="a larger upload is refused (default: 500)")
    add("--max_requests", type=at_least(1), default=16, help="more requests at once are refused (default: 16)")
    add_recognizer_options(parser)


def main(args: argparse.Namespace) -> int:
    for module in ("fastapi", "python_multipart", "uvicorn"):
        require(module, "serve", "the server")
    api_key = (args.api_key or os.environ.get(_KEY_VARIABLE, "")).strip() or None
    with _bound_socket(args.host, args.port, has_key=bool(api_key)) as listener:
        import uvicorn

        from espnet_avsr.transcribe.server.app import ServerSettings, create_app

        settings = ServerSettings(Path(args.model).name, api_key, args.max_upload_mb, args.max_requests, args.lang)
        app = create_app(load_recognizer(args), settings)
        listener.listen()
        host, port = listener.getsockname()[:2]
        print(f"listening on http://{f'[{host}]' if ':' in host else host}:{port}/v1", file=sys.stderr, flush=True)
        uvicorn.Server(uvicorn.Config(app, ws="none", proxy_headers=False, server_header=False)).run([listener])
    return 0


def _bound_socket(host: str, port: int, has_key: bool) -> socket.socket:
    """Taking the port comes first, so that a mistake shows before the model is loaded."""
    if port > _MAX_PORT:
        raise UserError(f"--port {port} is too large: give at most {_MAX_PORT}")
    try:
        addresses = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    except (socket.gaierror, UnicodeError):
        raise UserError(f"--host {host} is not a known address: give one of this machine's") from None
    family, kind, _, _, address = min(addresses, key=lambda found: found[0] != socket.AF_INET)
    if not has_key and not ipaddress.ip_address(address[0]).is_loopback:
        raise UserError(f"--host {host} lets other machines connect, so it needs a key: set {_KEY_VARIABLE}")
    listener = socket.socket(family, kind)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind(address)
    except OSError as error:
        listener.close()
        raise UserError(
            f"cannot listen on {host} port {port}: {error.strerror}; give another --host or --port"
        ) from None
    return listener
