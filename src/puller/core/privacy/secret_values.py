"""Which values are credentials, to judge by the value alone.

Every pattern takes linear time: a repeat is either bounded, or cannot run past the next place
where its pattern may begin.
"""

import base64
import re
from collections.abc import Iterator

from .secret_names import Secrecy

REDACTED = "[redacted]"
Span = tuple[int, int]

KEY_FORMATS = {
    "OpenAI, Anthropic, OpenRouter": r"sk-(?=[\w-]{0,60}?[A-Za-z\d]{20}|ant-|proj-)[\w-]{20,}",
    "Stripe": r"[sr]k_(?:live|test)_[A-Za-z\d]{16,}|whsec_[A-Za-z\d+/=]{24,}",
    "ElevenLabs": r"sk_[a-f\d]{32,}",
    "Google": r"AIza[\w-]{35}(?![\w-])|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}",
    "AWS": r"A[KS]IA[A-Z\d]{16}(?![\w+])",
    "GitHub": r"gh[pousr]_[A-Za-z\d]{30,}|github_pat_\w{40,}",
    "GitLab": r"glpat-[\w-]{20,}",
    "Slack": r"(?:xox[abeprs]|xapp)-\d[A-Za-z\d-]{14,}",
    "Telegram": r"\d{8,12}:AA[\w-]{30,}",
    "Meta": r"EAA[A-Za-z\d]{80,}+(?![+/=])",
    "SendGrid": r"SG\.[\w-]{20,}\.[\w-]{30,}",
    "Mailgun": r"key-[a-f\d]{32}\b",
    "Mailchimp": r"[a-f\d]{32}-us\d\d?\b",
    "Brevo": r"x(?:key|smtp)sib-[\w-]{40,}",
    "Resend": r"re_[A-Za-z\d]{8}_[A-Za-z\d]{24}\b",
    "HubSpot": r"pat-[a-z]{2,3}\d-[a-f\d-]{36}",
    "Salesforce": r"00D[A-Za-z\d]{12,15}![\w.]{40,}",
    "Zoho": r"1000\.[a-f\d]{32}\.[a-f\d]{32}",
    "Airtable": r"pat[A-Za-z\d]{14}\.[a-f\d]{64}",
    "Notion": r"(?:secret|ntn)_[A-Za-z\d]{40,}",
    "Shopify": r"shp(?:at|ca|pa|ss)_[A-Fa-f\d]{32}",
    "Square": r"sq0(?:atp|csp)-[\w-]{22,}",
    "Typeform": r"tfp_\w{40,}",
    "Supabase": r"sbp_[a-f\d]{40}|sb_secret_[\w-]{20,}",
    "Atlassian": r"ATATT3[\w=-]{100,}",
    "DigitalOcean": r"do[opr]_v1_[a-f\d]{64}",
    "Hugging Face, Groq, Replicate, npm": r"(?:hf|gsk|r8|npm)_[A-Za-z\d]{34,}",
    "Apify, Linear, n8n": r"(?:apify|lin|n8n)_api_[A-Za-z\d]{30,}",
    "Perplexity, xAI, Tavily": r"(?:pplx|xai|tvly(?:-dev|-prod)?)-[A-Za-z\d]{30,}",
    "Firecrawl": r"fc-[a-f\d]{32}\b",
    "Pinecone": r"pcsk_\w{40,}",
    "JSON Web Token": r"eyJ[\w-]{10,}+\.eyJ[\w-]{5,}+\.[\w-]{10,}",
}
# A key begins where a word does, or after an escape such as \n or %20.
KEY = re.compile(
    r"(?<![\w+%-])(?:(?<=\\)[nrt])?(?=[\w.:!-]{20})(KEY)|%[2-3][\dA-F](KEY)".replace(
        "KEY", "|".join(KEY_FORMATS.values())
    ),
    re.ASCII,
)
# Finding these first is quicker than trying every format everywhere.
IN_A_WORD = r"[\w.:!+/=%-]"
LONG_WORD = re.compile(rf"(?<!{IN_A_WORD}){IN_A_WORD}{{20,}}+", re.ASCII)
# Prose has no long word, and a table for bytes.translate shows that ten times as fast.
WORDS_AS_X = re.sub(IN_A_WORD.encode(), b"x", bytes(range(256)))
PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
    r"((?:[\s\\rn]{1,9}Proc-Type:[\w\s\\,:-]{1,100})?[\w\s\\+/=]{20,})"
)
# Services that take their credential in the URL's path. The group is the credential.
SECRET_PATHS = (
    r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/-]+)",
    r"discord(?:app)?\.com/api/(?:v\d\d?/)?webhooks/([\w/-]+)",
    r"api\.telegram\.org/(?:file/)?bot([\w:-]+)",
    r"office(?:365)?\.com/webhook(?:b2)?/([\w/@-]+)",
    r"hooks\.zapier\.com/hooks/catch/([\w/-]+)",
    r"hook\.\w{2,4}\.make\.com/([\w-]+)",
    r"maker\.ifttt\.com/trigger/[\w/-]{1,100}/key/([\w-]+)",
    r"/waInstance[^/\n]{1,100}+/\w{1,40}+/([\w-]{16,})",  # Green API
    r"(?:alchemy\.com|alchemyapi\.io)/(?:[a-z]{1,20}/)?v\d/([\w-]{16,})",
    r"bitrix24\.[a-z.]{2,6}/rest/\d{1,9}/(\w{10,})",
    r"ipqualityscore\.com/api/(?:json|xml)/[a-z]{2,10}/([\w-]{16,})",
    r"exchangerate-api\.com/v6/([\w-]{16,})",
    r"api\.clay\.com/v\d/sources/webhook/([\w-]+)",
    r"quiknode\.pro/([\w-]{16,})",
    r"/hooks/([a-z\d]{26})(?![\w-])",  # Mattermost
)
SECRET_URL = re.compile("|".join(SECRET_PATHS))
# At any service, an id follows the name of its collection, as in /v1/orders/ID. A generated part is
# a key if it follows `api` or its version, a word for a key, or a host that only takes webhooks.
KEY_IN_PATH = re.compile(
    r"/(?:api|v\d\d?|(?:api[_-]?)?key|apiKey|secret|/hooks?\.[\w.-]{1,100}+)/([\w-]{20,}+)(?!\.\w)"
)
START_OF_ADDRESS = re.compile(r"(?::|(?:://|\}\})[^\s\"'<>]*+)$")
# The password ends at the first @ that a host with a dot or a port follows, or else at the last.
URL_PASSWORD = re.compile(
    r"://[^/\s:?#\[\"'<>]{0,200}+:(?!\d{1,5}[/?#\"',;])"
    r"(?:(CHARACTER{1,200}?)@(?=[\w-]{1,63}+[.:][\w.:-]{1,200}+(?![^\s/?\"'\\<>,;)]))"
    r"|(CHARACTER{1,200})@)".replace("CHARACTER", r"(?:(?!://)[^\s\"<>\\])")
)
BEARER = re.compile(r"earer(?<=\b[Bb]earer) ([\w.~+/|:-]{7,}[\w+/-]=*)", re.ASCII)
BASIC = re.compile(r"Basic (([A-Za-z\d+/]{8,}+)[\w=-]*)", re.ASCII)
# Programs that take a password in a short option. A long option has a name, which is judged.
PASSWORD_OPTIONS = {
    "curl": r"(?:-u|--user) [\"']?[^\s:\"']{1,200}+:",
    "mysql": "-p",
    "mariadb": "-p",
    "sshpass": "-p ?",
    "docker login": "-p ",
    "mongo": "-p ",
    "redis-cli": "-a ",
    "sqlcmd": "-P ?",
}
# The option belongs to the program if no other command, and for sshpass no other word, is between.
COMMANDS = {
    program: re.compile(
        rf"\b{program}\w{{0,10}}+"
        + ("" if program == "sshpass" else rf"(?:(?!{program})[^\n;|]|(?<=\\)\n){{0,2000}}?")
        + rf" {option}(?:'([^'\n]{{1,200}})'|\\?\"([^\"\\\n]{{1,200}})|([^\s\"'\\;|]+))"
    )
    for program, option in PASSWORD_OPTIONS.items()
}
COIN = re.compile(r"(?=\d*[A-Za-z])[A-Za-z\d]{2,5}|[A-Z][a-z]{1,9}|[A-Z]{6,8}")
COIN_ADDRESS = re.compile(r"0x[A-Fa-f\d]{40}")
SHORTEST_LONG_CODE = 32

SCHEMES = {"bearer", "basic", "digest", "token", "key", "apikey", "api-key", "bot", "oauth"}
FILE_OR_ADDRESS = re.compile(r"://|\.[a-z]{2,4}$")
HEXADECIMAL = re.compile(r"(?=[\d-]*[a-f])[a-f\d-]{16,}", re.IGNORECASE)
RUN = re.compile(r"[A-Za-z\d]{4,}")
PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
REFERENCE = re.compile(r"\{\{|\$\{|^\$[A-Za-z_]+[.\[(]|\$\(|^(?:\w+ )?(?:\$[A-Z_]+|\{\w+\})$")


def find_keys(text: str) -> Iterator[Span]:
    """Where the text holds something that is a credential under any name. In no order."""
    has_long_path = False
    has_long_word = b"x" * 20 in text.encode(errors="replace").translate(WORDS_AS_X)
    for word in LONG_WORD.finditer(text) if has_long_word else ():
        yield from map(_secret_of, KEY.finditer(text, *word.span()))
        has_long_path = has_long_path or "/" in word[0]
    if has_long_path:
        yield from map(_secret_of, SECRET_URL.finditer(text))
        yield from map(_secret_of, filter(_is_key_in_address, KEY_IN_PATH.finditer(text)))
    if "@" in text and "://" in text:
        yield from map(_secret_of, filter(_is_literal, URL_PASSWORD.finditer(text)))
    if " " not in text:
        return
    if "PRIVATE KEY" in text:
        yield from map(_secret_of, PRIVATE_KEY.finditer(text))
    if "earer " in text:
        yield from (match.span(1) for match in BEARER.finditer(text) if is_not_a_word(match[1]))
    if "Basic " in text:
        yield from (match.span(1) for match in BASIC.finditer(text) if _is_login(match[2]))
    if " -" in text:
        for program, command in COMMANDS.items():
            if program in text:
                yield from map(_secret_of, filter(_is_literal, command.finditer(text)))


def is_secret(value: str, secrecy: Secrecy) -> bool:
    """Whether a value goes that is plainly given to a name of this secrecy."""
    if secrecy is Secrecy.ALWAYS:
        return True
    if COIN_ADDRESS.fullmatch(value):
        return False
    if secrecy is Secrecy.UNLESS_COIN:
        return not COIN.fullmatch(value)
    if secrecy is Secrecy.LONG_IN_REQUEST and len(value) < SHORTEST_LONG_CODE:
        return False
    return REDACTED not in value and looks_like_credential(value)


def looks_generated(value: str) -> bool:
    """True of `x7Kq2m-Pv94`. Not of words, numbers, slugs, dates, addresses or file names."""
    if len(value) < 10 or " " in value or not value.isascii():
        return False
    if FILE_OR_ADDRESS.search(value[:20] + value[-5:]):
        return False
    start = value[:100].replace("n8n", "-").replace("OAuth2", "-")  # words, though with a digit
    return bool(HEXADECIMAL.fullmatch(start)) or any(map(_is_random, RUN.findall(start)))


def looks_like_credential(value: str) -> bool:
    """Generated, or what an Authorization or a Cookie header holds."""
    words = value[:4000].split(" ", 9)
    if len(words) > 1 and words[0].lower() in SCHEMES:
        is_token = len(words) == 2 and is_not_a_word(words[1])
        return is_token or any(map(looks_generated, words[1:]))
    if len(words) == 2 and len(words[1]) >= 16 and looks_generated(words[1]):
        return True  # after a vendor's own scheme
    if len(words) > 1 and "=" in words[0] + words[1]:
        return any(looks_generated(word) for word in words if "=" in word)
    return looks_generated(value)


def is_not_a_word(value: str) -> bool:
    """Enough for a password that somebody chose, such as `hunter2`."""
    if len(value) < 6 or " " in value or FILE_OR_ADDRESS.search(value[:20] + value[-5:]):
        return False
    return bool(re.search(r"[\d@#$%^&*]", value)) or looks_generated(value)


def is_reference(value: str) -> bool:
    """Does it say where a value comes from, as `{{ $json.token }}`, `${token}` and `$TOKEN` do?"""
    return bool(REFERENCE.search(value))


def _is_random(run: str) -> bool:
    """Words are long stretches of one case. Random characters keep changing theirs."""
    if run.isdigit():
        return False
    pieces = PIECE.findall(run)
    is_choppy = len(pieces) >= 4 and len(run) < 4 * len(pieces)
    if run.isalpha():
        return (is_choppy and len(run) >= 16) or max(map(len, pieces)) >= 20
    is_of_one_case = run.islower() or run.isupper()
    return is_choppy or len(run) >= 20 or (is_of_one_case and len(run) >= 16 and len(pieces) >= 3)


def _is_key_in_address(match: re.Match[str]) -> bool:
    """Base64 has slashes too, and an endpoint may be one long word."""
    part, start = match[1], match.start()
    is_word = part.isalpha() and part.islower()
    in_address = START_OF_ADDRESS.search(match.string, max(start - 200, 0), start)
    return bool(in_address) and not is_word and looks_generated(part)


def _is_login(encoded: str) -> bool:
    """Is it `user:password` in base64?"""
    start = encoded[:400]
    decoded = base64.b64decode(start[: len(start) // 4 * 4])
    return bool(re.match(rb"[\w.@+/-]{3,}:|[ -~]{12}", decoded))


def _secret_of(match: re.Match[str]) -> Span:
    return match.span(match.lastindex or 0)


def _is_literal(match: re.Match[str]) -> bool:
    value = match[match.lastindex or 0]
    return value != REDACTED and not is_reference(value)
