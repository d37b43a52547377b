"""E-mail: the headers, the body and every attachment, as one document."""

import email
import email.policy
from collections.abc import Iterator
from email.message import MIMEPart

from tabwright.core.decoding import cleaned, decoded
from tabwright.readers.html import html_text

HEADERS = ("From", "To", "Cc", "Date", "Subject")
ENCODING = "Content-Transfer-Encoding"
LOGO_BYTES = 20_000


def parsed_mail(data: bytes) -> tuple[str, list[tuple[str, bytes]]]:
    """Its own text, and each attachment's name and content."""
    message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default)
    for part in (part for part in message.walk() if ENCODING in part):
        # With a space after its name, the library would leave the content encoded.
        part.replace_header(ENCODING, str(part[ENCODING]).strip())
    lines = [f"{name}: {' '.join(str(message[name]).split())}" for name in HEADERS if message[name]]
    body = message.get_body(("plain", "html"))
    if body is not None:
        text = _text(body)
        lines += ["", html_text(text) if body.get_content_subtype() == "html" else text]
    return cleaned("\n".join(lines)), list(_attachments(message, body))


def _text(part: MIMEPart) -> str:
    content = part.get_payload(decode=True)
    content = content if isinstance(content, bytes) else b""
    try:
        return content.decode(part.get_content_charset() or "ascii")
    except (LookupError, UnicodeError):
        return decoded(content)


def _attachments(part: MIMEPart, body: object) -> Iterator[tuple[str, bytes]]:
    name, kind = " ".join(cleaned(part.get_filename() or "").split()), part.get_content_type()
    if kind == "message/rfc822":
        yield f"{name.removesuffix('.eml') or 'forwarded'}.eml", next(part.iter_parts()).as_bytes()
    elif part.is_multipart():
        for inner in part.iter_parts():
            yield from _attachments(inner, body)
    elif part is not body and isinstance(content := part.get_payload(decode=True), bytes):
        is_other_body = kind.startswith("text/") and not name and not part.is_attachment()
        is_logo = kind.startswith("image/") and not part.is_attachment() and len(content) < LOGO_BYTES
        if not is_other_body and not is_logo and not kind.endswith("-signature"):
            yield name or kind, content
