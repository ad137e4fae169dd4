"""A plugin's process: the handshake, the server and the log."""

import json
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

import grpc

from logchute import _wire as wire
from logchute._proto import plugin_pb2 as pb
from logchute._services import SinkService, SourceService
from logchute._sink import Sink
from logchute._source import Source

PROTOCOL_VERSION = 1
# Each endless split holds a thread while it waits. Threads are made only as they are needed.
MOST_CALLS = 4096


def serve(connector: type[Source] | type[Sink]) -> NoReturn:
    """Runs a connector as a plugin, until Logchute stops it or ends.

    What the plugin logs or prints joins Logchute's log. It takes no notice of SIGINT and SIGTERM, so that a
    signal to both leaves time for the last commit.
    """
    name = connector.spec.name
    if not os.environ.get("LOGCHUTE_PLUGIN"):
        advice = f"Put it in the folder plugins beside a pipeline file, as logchute-{name}"
        print(f"This is a plugin, which Logchute starts. {advice}, and write `type: {name}` there.", file=sys.stderr)
        sys.exit(2)
    handshake = os.dup(1)
    os.dup2(2, 1)
    sys.stdout.flush()
    sys.stdout = sys.stderr
    _join_log()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)

    options = [("grpc.max_receive_message_length", -1), ("grpc.http2.max_ping_strikes", 0)]
    server = grpc.server(ThreadPoolExecutor(MOST_CALLS), options=options)
    if issubclass(connector, Source):
        server.add_generic_rpc_handlers(_handlers(SourceService(connector), "Plugin", "Source"))
    else:
        server.add_generic_rpc_handlers(_handlers(SinkService(connector), "Plugin", "Sink"))
    socket = Path(os.environ["PLUGIN_UNIX_SOCKET_DIR"]) / "plugin"
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    os.write(handshake, os.fsencode(f"1|{PROTOCOL_VERSION}|unix|{socket}|grpc\n"))

    # The host holds the other end for as long as it wants the plugin.
    while os.read(0, 4096):
        pass
    sys.stderr.flush()
    os._exit(0)  # An orderly exit would wait for threads that may never return.


def _handlers(service: object, *names: str) -> list[grpc.GenericRpcHandler]:
    handlers = []
    for name in names:
        described = pb.DESCRIPTOR.services_by_name[name]
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {}
        for method in described.methods:
            request, response = getattr(pb, method.input_type.name), getattr(pb, method.output_type.name)
            answer = _catching(getattr(service, method.name), response)
            methods[method.name] = grpc.unary_unary_rpc_method_handler(
                answer, request.FromString, response.SerializeToString
            )
        handlers.append(grpc.method_handlers_generic_handler(described.full_name, methods))
    return handlers


def _catching(method: Callable[[Any, Any], Any], response: Any) -> Callable[[Any, Any], Any]:
    """Makes a method's exception the error of its reply."""

    def answer(request: Any, context: grpc.ServicerContext) -> Any:
        try:
            return method(request, context)
        except Exception as error:
            if response is pb.DescribeResponse:
                raise
            errors = wire.encode_errors(error)
            if not wire.is_ours(error) and not isinstance(error, ExceptionGroup):
                errors[0].message += _whereabouts(error)
                logging.getLogger("logchute").debug("%s failed", method.__name__, exc_info=True)
            return response(errors=errors) if response is pb.ConfigureResponse else response(error=errors[0])
        except BaseException:
            # sys.exit would end only this thread, and leave the call unanswered.
            traceback.print_exc()
            os._exit(1)

    return answer


def _whereabouts(error: Exception) -> str:
    """Names the innermost line of the plugin's own code that an exception passed through."""
    libraries = tuple(f"{prefix}/lib" for prefix in (sys.prefix, sys.base_prefix))
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if not frame.filename.startswith((*libraries, "<")) and path.parent != Path(__file__).parent:
            return wire.text(f" ({path.name} line {frame.lineno})")
    return ""


class _Entries(logging.Formatter):
    """Writes a JSON object a line, as the host reads them."""

    def format(self, record: logging.LogRecord) -> str:
        levels = ((logging.ERROR, "ERROR"), (logging.WARNING, "WARN"), (logging.INFO, "INFO"))
        level = next((name for least, name in levels if record.levelno >= least), "DEBUG")
        entry = {"level": level, "msg": record.getMessage()}
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def _join_log() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Entries())
    # Libraries are held to INFO, since below it they log requests whole.
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.getLogger("logchute").setLevel(logging.DEBUG)
    logging.captureWarnings(True)
