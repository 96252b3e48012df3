"""Gives a response the text of its restored page."""

from __future__ import annotations

from contextlib import suppress

from scrapy.http import HtmlResponse, JsonResponse, TextResponse

from ..model.restoration import Restoration
from ..page.splicing.body import spliced_body
from .compat import set_tree
from .responses import holds_html

FLAG = "restored"


def _encoding(response: TextResponse, restoration: Restoration) -> str:
    """Links are encoded in a page's encoding, so that stays, if it is true."""
    return "utf-8" if restoration.is_decoded_anew else response.encoding


def restored_body(response: TextResponse, restoration: Restoration) -> bytes:
    return spliced_body(response.body, _encoding(response, restoration), restoration.html, holds_html(response))


def restored_response(response: TextResponse, restoration: Restoration, body: bytes) -> TextResponse:
    """The same response, with the `body` that has the edits spliced into it."""
    encoding = _encoding(response, restoration)
    restored: TextResponse = response.replace(body=body, encoding=encoding, flags=[*response.flags, FLAG])
    if type(restored) is HtmlResponse and restoration.root is not None and restored.text == restoration.html:
        with suppress(ValueError):  # with older w3lib, a page whose <base> is no URL has no selector
            set_tree(restored, restoration.root)
    return restored


def with_text(response: TextResponse, text: str) -> TextResponse:
    """The same response, with what differs in another text spliced into its body."""
    body = spliced_body(response.body, response.encoding, text, holds_html(response))
    flags = list(dict.fromkeys([*response.flags, FLAG]))
    edited: TextResponse = response.replace(body=body, encoding=response.encoding, flags=flags)
    return edited


def can_be_restored(response: TextResponse) -> bool:
    """A class that takes its body out of something else, as scrapy-splash's does out of JSON, cannot be given one."""
    if type(response) in (HtmlResponse, JsonResponse, TextResponse):
        return True
    try:
        return response.replace(body=b"<p>").body == b"<p>"
    except (TypeError, ValueError):
        return False
