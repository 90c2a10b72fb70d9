"""A web page, for this machine alone, that shows a picture as it changes."""

from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from mvmwm_core.errors import MvmwmError

_HOSTS = ("127.0.0.1", "localhost")
"""Another name that leads here is another site's, whose scripts could then read the picture."""
_PAGE = b"""<!doctype html><title>mvmwm align</title>
<body style="background:#222;color:#fff;font-family:sans-serif;margin:1em">
<img id="sheet" style="max-width:100%" hidden>
<p id="gone" hidden>No picture: mvmwm align has ended, or does not answer.</p>
<script>
async function refresh() {
  try {
    const answer = await fetch("sheet.png", {signal: AbortSignal.timeout(3000)});
    const last = sheet.src;
    sheet.src = URL.createObjectURL(await answer.blob());
    URL.revokeObjectURL(last);
    await sheet.decode();
    gone.hidden = true;
  } catch {
    gone.hidden = false;
  }
  sheet.hidden = !gone.hidden;
  setTimeout(refresh, 100);
}
refresh();
</script>"""


def page_server(port: int, draw: Callable[[], bytes]) -> ThreadingHTTPServer:
    """`draw` gives the present picture as a PNG."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            # Any port, as a tunnel may change it.
            if self.headers.get("Host", "").lower().rsplit(":", 1)[0] not in _HOSTS:
                self.send_error(HTTPStatus.FORBIDDEN, f"Open this page as {' or '.join(_HOSTS)}")
                return
            is_sheet = self.path.startswith("/sheet.png")
            body = draw() if is_sheet else _PAGE
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "image/png" if is_sheet else "text/html")
            self.send_header("Cache-Control", "no-store")
            self.send_header("Cross-Origin-Resource-Policy", "same-origin")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    try:
        return ThreadingHTTPServer((_HOSTS[0], port), Handler)
    except OSError as error:
        cause = f"cannot serve the page on port {port}: {error.strerror}; choose another --port"
        raise MvmwmError(cause) from error
