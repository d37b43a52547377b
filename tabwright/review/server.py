"""The review's routes, and who may use them."""

import secrets
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import Body, FastAPI, Query, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from tabwright.core.answer import Answer
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.layout import Box
from tabwright.review.decisions import Decision, Pointed, StaleError
from tabwright.review.filtering import PAGE as PAGE_ROWS
from tabwright.review.filtering import View
from tabwright.review.places import Place, UnknownError
from tabwright.review.service import Decided, ReviewService

PAGE = Path(__file__).with_name("page")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src blob: data:; frame-ancestors 'none'; form-action 'none'; "
    "base-uri 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
STATUSES = {UnknownError: 404, StaleError: 409, UsageError: 422}
LONGEST_QUESTION = 2000
TOKEN_BYTES = 24
SHUTDOWN_SECONDS = 5
Number = Annotated[int, Query(ge=0, lt=2**31)]


def application(service: ReviewService, ask: Callable[[str], Answer], port: int, token: str) -> FastAPI:
    """Make the web application, which answers only on this port and to requests with the token."""
    app = FastAPI(openapi_url=None)
    hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    @app.middleware("http")
    async def guard(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        refusal = _refusal(request, hosts, token)
        response = JSONResponse({"error": refusal}, 403) if refusal else await respond(request)
        response.headers.update(HEADERS)
        return response

    @app.exception_handler(TabwrightError)
    def explain(request: Request, error: TabwrightError) -> Response:
        return JSONResponse({"error": str(error)}, STATUSES.get(type(error), 503))  # type: ignore[arg-type]

    @app.get("/")
    def page() -> Response:
        return FileResponse(PAGE / "index.html")

    @app.get("/api/list")
    def listed(
        name: str, page: Number = 0, sort: str | None = None, descending: bool = False, search: str = ""
    ) -> dict[str, Any]:
        return service.listed(name, View(page, sort, descending, search))

    @app.get("/api/rows")
    def rows(
        table: str,
        page: Number = 0,
        sort: str | None = None,
        descending: bool = False,
        search: str = "",
        within: str | None = None,
        document: str | None = None,
    ) -> dict[str, Any]:
        return service.rows(table, View(page, sort, descending, search, within, document))

    @app.post("/api/rows")
    def rows_again(
        table: Annotated[str, Body()], places: Annotated[list[tuple[str, int]], Body(max_length=PAGE_ROWS)]
    ) -> list[dict[str, Any]]:
        return service.rows_again(table, places)

    @app.get("/api/cell")
    def cell(
        document: str,
        table: str | None = None,
        row: int | None = None,
        column: str | None = None,
        withheld: str | None = None,
        whole: bool = False,
    ) -> dict[str, Any]:
        return service.details(Place(document, table, row, column, withheld=withheld), whole)

    @app.get("/api/explain")
    def explained(document: str, table: str | None = None, column: str | None = None) -> dict[str, Any]:
        return service.explained(Place(document, table, None, column))

    @app.get("/api/picture")
    def picture(document: str, page: Annotated[int, Query(ge=1)]) -> Response:
        return Response(service.picture(document, page), media_type="image/png")

    @app.get("/api/words")
    def words(
        document: str, page: Annotated[int, Query(ge=1)], left: float, top: float, right: float, bottom: float
    ) -> Pointed:
        return service.words(document, page, Box(left, top, right, bottom))

    @app.post("/api/decide")
    def decide(decision: Decision) -> Decided:
        return service.decide(decision)

    @app.post("/api/ask")
    def answer(question: Annotated[str, Body(embed=True, max_length=LONGEST_QUESTION)]) -> dict[str, Any]:
        return ask(question).to_dict()

    app.get("/api/overview")(service.overview)
    app.get("/api/audit")(service.audit)
    app.post("/api/undo")(service.undo)
    app.mount("/page", StaticFiles(directory=PAGE))
    return app


def serve(service: ReviewService, ask: Callable[[str], Answer], port: int, announce: Callable[[str], None]) -> None:
    """Serve the review page on this machine until it is stopped. `announce` is given its address."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UsageError(f"Port {port} cannot be used: {error.strerror}; set --port.") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port, token = listener.getsockname()[1], secrets.token_urlsafe(TOKEN_BYTES)
        config = uvicorn.Config(
            application(service, ask, port, token), log_config=None, timeout_graceful_shutdown=SHUTDOWN_SECONDS
        )
        config.access_log = False
        announce(f"http://127.0.0.1:{port}/?token={token}")
        uvicorn.Server(config).run([listener])


def _refusal(request: Request, hosts: set[str], token: str) -> str | None:
    """Return why a request is refused, or None if it is not.

    The token is no cookie, which a browser would send to every other port of this machine too.
    """
    host, path = request.headers.get("host"), request.scope["path"]
    if host not in hosts or request.headers.get("origin", f"http://{host}") != f"http://{host}":
        return "This server answers only its own page."
    given = request.query_params.get("token") if path == "/" else request.headers.get("x-token")
    if not path.startswith("/page/") and not secrets.compare_digest((given or "").encode(), token.encode()):
        return "Open the address that tabwright review printed, with its token."
    return None
