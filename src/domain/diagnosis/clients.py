"""Tells the faults of a server's clients, which it logs as errors while it works perfectly well, from its own."""

from ..logs.events import LogEvent
from .activity import is_a_failed_request
from .matching import Hit, compiled
from .weights import Weight

_ADDRESS = r"\(?['\"\[]?(?:(?:::ffff:)?\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{1,3}|[\da-f]{0,4}:[\da-f]{0,4}:[\da-f:]{1,30})"
# Lines that only a server writes, about one connection.
_OF_ONE_CONNECTION = "|".join(
    (
        r"^(?:(?!error)[^:]|\d:\d){0,80}\[\d[\d-]{0,12}\]:? "  # PostgreSQL
        r"(?:(?!ERROR|WARN)\S{1,80} ){0,3}(?:ERROR|FATAL):  (?!the database system is )",
        r", client: |\[(?:client|remote) [\da-f.:]{3,50}\]",  # nginx and Apache
        r"\[preauth\]|error: kex_|send_error: |ssh_dispatch_run_fatal: Connection from",
        r"before authentication|\binvalid user ",
        rf"\b(?:from|with|by \w{{1,16}} user \S{{0,40}}) {_ADDRESS} port \d|banner exchange: Connection from",
        r"MaxStartups|Protocol major versions|error: (?:connect_to |channel_|PAM: )|\bpam_\w{1,16}\(|\brhost=|\brip=",
        r"\[(?:Warning|Note)\] (?:\[[\w-]{1,12}\] ){0,2}(?:Access denied for user|Aborted connection|IP address)",
        r"SECURITY ATTACK|handshake error from|SSL_accept",
        r"NOQUEUE: |lost connection after [A-Z]{4}|\]: SASL \w{1,12} authentication failed",
    )
)
# What a server says of a bad request. A client of some other server may use the same words.
_OF_A_REQUEST = "|".join(
    (
        rf"\b(?:from|client|remote\w{{0,8}}|ip)(?: ip| address)?[ =:]{{1,2}}{_ADDRESS}",
        r"(?-i:\b(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS)) /(?!bot).{0,200}(?:\b4\d\d\b|not found|unauthori)",
        r"(?:\b4\d\d\b|not found|unauthori).{0,60}(?-i:\b(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS)) /(?!bot)",
        r"(?:Not Found|Unauthorized|Forbidden|Bad Request|Not Allowed)(?: \(.{0,80}\))?: /|\bcode [45]\d\d, message ",
        r"Broken ?pipe|\bEPIPE\b|client (?:has )?(?:disconnected|closed|aborted|went away)|request aborted",
        r"\b(?:accepting|from|to|on) (?:a )?client\b(?! ?(?:error|librar))",
        r"Client(?:Abort|Disconnect)|Invalid HTTP(?:_HOST| request| method)|DisallowedHost|Bad(?:StatusLine|HttpM)",
        r"RoutingError|No route (?:matches|found)|NotFoundHttpException|URIError|PayloadTooLarge|\bcsrf",
        r"\blog-?in (?:attempt )?failed for (?:admin|root|guest|test)\b|failed log-?in (?:attempt|for)",
        r"JsonWebTokenError|jwt (?:expired|malformed)|No authorization token|(?:blocked|kicked) (?:by|from) the ",
    )
)
_SERVERS_CODE = r"socketserver\.py|http/server\.py"
_HUNG_UP = r"ConnectionReset|ConnectionAborted|SSLError|JSON|BadRequest"
_READS_REQUESTS = r"node_modules/(?:body-parser|raw-body|multer|busboy|formidable|co-body|csurf|express-jwt|cors)/"
# An exception that stands for a 4xx answer. A client's library names the call or the status as well.
_ANSWERS_4XX = (
    r"^(?:\w{0,20}Error: (?:Not Found|Bad Request|Forbidden|Method Not Allowed|Not Acceptable)$"
    r"|(?:NotFound|BadRequest|Forbidden|MethodNotAllowed|UnsupportedMediaType|RangeNotSatisfiable|Multer)"
    r"(?:Error|Exception): (?!\d))|Not allowed by CORS"
)
_BAD_INPUT = (
    r"in JSON at position|is not valid JSON|end of JSON input|JSONDecodeError|URI malformed|ERR_INVALID_URL|Invalid URL"
    r"|\bHPE_[A-Z]|Parse Error: |Error: aborted|\b(?:Validation|Zod|Cast)Error|status(?:Code)?: 4\d\d\b"
)
# SQL Server tells its client "Login failed for user 'name'".
_FAILED_LOGIN = r"\b(?:log|sign)-?in (?:attempt )?fail(?:ed|ure) for (?!user ['\"]|https?:)"
# A file that a client asked for. A missing index page or template is the server's own trouble.
_NO_SUCH_PAGE = (
    r"(?:ENOENT|No such file).{0,60}/(?:(?:public|public_html|static|htdocs|wwwroot|html|assets)/(?!index\.html)"
    r"|wp-|\.git/|\.well-known/|favicon\.ico|robots\.txt)"
)
_HANDLES_A_REQUEST = r"IncomingMessage|node:_http_server|\bServer\.|node_modules/(?:express|router|koa|fastify)/"
_OWN_PEER = r"(?:connecting to|header from) upstream|connect to the primary|AH00957|AH01114"
_OWN_REQUEST = r"https?://|\bpoll|getUpdates|reconnect"
_CALLS_OUT = (
    r"https?://|\bapi|poll|getUpdates|status code|HTTP ?Error|revoked|telegram|discord|slack|openai|anthropic|upstream"
    r"|provider|invalid_|fetch|sync|database|\bdb\b|postgres|psycopg|sql|redis|mongo"
    r"|for user ['\"]|\bbot\b|WRONGPASS|NOAUTH"
)


def is_clients_fault(event: LogEvent, hit: Hit | None, *, listens: bool) -> bool:
    """Whether the event is a server's account of what a client did. `listens` says that the service has a port."""
    traits = hit.profile.traits if hit else frozenset()
    definite = hit is not None and hit.rule.while_running and hit.pattern.confidence >= Weight.DEFINITE.number
    if definite and traits.isdisjoint(("remote", "routine")):
        return False  # A full disk is the server's own trouble, whoever's request ran into it.
    if is_a_failed_request(event):
        return False
    text = "\n".join(message[:600] for message in (*event.messages[:2], *event.messages[2:][-1:]))
    if compiled(_OF_ONE_CONNECTION).search(text):
        return not (definite and compiled(_OWN_PEER).search(text))
    if definite and "passing" in traits:
        return False
    if compiled(_SERVERS_CODE).search(event.frames) and compiled(_HUNG_UP).search(text):
        return True
    if event.has_trace and _is_a_bad_request(event, listens=listens):
        return True
    # Credentials that a server finds wrong are its client's, unless the line tells of a call that it made itself.
    judges = listens and {"remote", "persists"} <= traits and not calls_out(text)
    if judges and (event.level not in ("error", "fatal") or not compiled(r"token|\b401\b").search(text)):
        return True
    if listens and compiled(_FAILED_LOGIN).search(text):
        return True
    if compiled(_NO_SUCH_PAGE).search(text) and (listens or compiled(_HANDLES_A_REQUEST).search(event.frames)):
        return True
    own = compiled(_OWN_REQUEST).search(text) or (not listens and compiled(r"failed.{0,40}\b401\b").search(text))
    return not own and compiled(_OF_A_REQUEST).search(text) is not None


def _is_a_bad_request(event: LogEvent, *, listens: bool) -> bool:
    """Whether a stack trace is a server's way of turning a request down."""
    text = "\n".join(message[:600] for message in event.messages[:12])
    if compiled(_READS_REQUESTS).search(event.frames) and compiled(r"Syntax|Request|Payload|Multer|Media").search(text):
        return True
    if compiled(_OWN_REQUEST).search(text):
        return False
    if compiled(_ANSWERS_4XX).search(event.messages[0][:300].strip()):
        return not calls_out(text) and (listens or "node_modules" not in event.frames.lstrip("\n").partition("\n")[0])
    handling = compiled(_HANDLES_A_REQUEST).search(event.frames)
    return bool(listens and handling and compiled(_BAD_INPUT).search(text))


def calls_out(text: str) -> bool:
    """Whether a line names some other service, or a call to one."""
    return compiled(_CALLS_OUT).search(text) is not None
