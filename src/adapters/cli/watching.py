"""`nurse check`, `nurse doctor` and `nurse mcp`."""

from argparse import Namespace

from ... import bootstrap
from ...application.notice import News, Notices
from ...domain.errors import NurseError
from ..text.news import cause_of, render_news
from ..tools.results import Json
from .console import Console
from .doctor import doctor_json, examine, render_doctor


def check(options: Namespace, console: Console) -> int:
    notices = Notices(bootstrap.local().triage, "check")
    news = notices.claim(notices.gather(include_system=options.system))
    result = {"success": True, "changes": [_news_json(one) for one in news], "warnings": []}
    return console.report(result, "\n".join(map(render_news, news)))


def _news_json(news: News) -> Json:
    change = news.change
    return {
        "change": change.kind,
        "subject": change.subject,
        "state": change.service and change.service.state,
        "headline": cause_of(news),
        "evidence": news.evidence,
        "message": render_news(news),
    }


def doctor(options: Namespace, console: Console) -> int:
    items = [*examine(bootstrap.local()), *options.host_items()]
    return console.report(doctor_json(items), render_doctor(items, console.style))


def mcp(options: Namespace, console: Console) -> int:
    try:
        from ..mcp.server import serve
    except ImportError as error:
        raise NurseError(
            "`nurse mcp` needs version 2 of the MCP SDK.",
            "Run `pip install 'mcp>=2,<3'` in this environment, or install agent-nurse with its mcp extra.",
        ) from error
    serve()
    return 0
