"""Recognition of database URLs, and their display without a password."""

import re

# Unsupported schemes are included, so that their passwords are redacted too. `Path` collapses `://` to `:/`.
_SCHEME_PATTERN = re.compile(r"\b(?:postgres(?:ql)?|mysql|mariadb|mssql|oracle|sqlite|duckdb)(?:\+\w+)?:/", re.I)
# Matches only if the extent of the password is unambiguous: every other `@`, `/` and `?` is percent-encoded.
POSTGRESQL_URL_PATTERN = re.compile(
    r"(?P<scheme>postgres(?:ql)?://)(?:(?P<user>[^:@/?]*)(?::[^@/?]*)?@)?"
    r"(?P<location>(?:(?:\[[^]@/?]*]|[^:@/?,&=]*)(?::\d*)?,?)*+(?:/[^@?&=]*)?)(?:\?(?P<parameters>[^@]*))?"
)
_PUBLIC_PARAMETERS = ("host=", "port=", "dbname=", "user=", "service=")


def is_database_url(name: str) -> bool:
    return _SCHEME_PATTERN.match(name) is not None


def redact_database_url(text: str) -> str:
    """Return `text`, in which a database URL, taken to extend to the end, keeps only its user and location.

    >>> redact_database_url("postgresql://ann:secret@db/shop?password=secret&port=5433")
    'postgresql://ann@db/shop?port=5433'
    >>> redact_database_url("got mysql://ann:secret@db"), redact_database_url("loans.csv")
    ('got mysql://...', 'loans.csv')
    """
    scheme = _SCHEME_PATTERN.search(text)
    if scheme is None:
        return text
    url = POSTGRESQL_URL_PATTERN.fullmatch(text, scheme.start())
    if url is None:
        return f"{text[: scheme.end()]}/..."
    user = f"{url['user']}@" if url["user"] else ""
    parameters = "&".join(item for item in (url["parameters"] or "").split("&") if item.startswith(_PUBLIC_PARAMETERS))
    return f"{text[: url.end('scheme')]}{user}{url['location']}?{parameters}".removesuffix("?")
