"""Removal of secrets from text.

A secret is known by its own shape (a provider's prefix, a PEM block) or by its place (the value
of a name such as `password`). Names and references stay, since `PGPASSWORD=$DB_PASSWORD` is
what a lesson is made of. Redact before cutting text: half a secret has no shape.

Every repeat below is bounded or consumes what it scans, so time is linear in the text.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from reflectd.store.plain_text import Skeleton, plain_text, with_gaps

REDACTED = "[redacted]"

# A replacement can uncover a neighbouring secret. Text that still changes after this many passes
# was built to do so, and is dropped whole.
MAX_PASSES = 6
MIN_KEY_CHARS = 8
MIN_TOKEN_CHARS = 6
MIN_WORDLIKE_TOKEN_CHARS = 12
# How far around a value its name and the rest of its line are looked for.
CONTEXT_CHARS = 60

# Not inside a word, though an escape such as `\n` or `%3D` may come first.
_TOKEN_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
# The same, but it takes in what comes first, so that `re` skips from word to word. No provider's token is
# shorter than 15 characters, which spares most words a trial of each prefix.
_BEFORE_LONG_TOKEN = r"[^A-Za-z0-9](?=[\w./+=-]{15})(?:|(?<=\\)[nrt]|(?<=%)[0-9A-F]{2})"
_PROVIDER_TOKENS = r"""
    (?P<value>(?:
      gh[pousr]_[A-Za-z0-9]{20} | github_pat_\w{20} | gl(?:pat|dt|rt|ptt|cbt|oas|soat)-[\w.-]{20}
    | (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16} | AIza[\w-]{30} | GOCSPX-[\w-]{20} | ya29\.[\w.-]{20,}+
    | sk-(?:ant|proj|svcacct|admin|or|live|test)-[\w-]{12} | sk-(?=[\w-]{0,40}[A-Za-z0-9]{16})[\w-]{20}
    | [sr]k_(?:live|test)_[A-Za-z0-9]{10} | whsec_[A-Za-z0-9+/=]{16,}+ | sq0(?:atp|csp)-[\w-]{20}
    | (?:xox[abcdeprs]|xapp)-[0-9][\w-]{9} | xai-[A-Za-z0-9]{30} | pplx-[A-Za-z0-9]{30}
    | (?:npm|hf|gsk|r8|sbp|lin_api|ntn|do[opr]_v1|shp(?:at|ss|ca|pa)|rubygems|glsa|pul)_[A-Za-z0-9]{28}
    | (?:dckr_pat|sb_secret|figd|nfp|pscale_(?:tkn|pw)|vc[kp])_[\w-]{20} | sntry[su]_[\w+/=]{30,}+
    | pypi-Ag[\w-]{30} | SG\.[\w-]{16,64}\.[\w-]{16} | hv[sbr]\.[\w-]{20} | dapi[0-9a-f]{32}
    | dp\.(?:pt|st|sa|ct)\.[\w.-]{30,}+ | tskey-[a-z]{3,10}-[\w-]{16} | PMAK-[\w-]{30} | NRAK-\w{20}
    | ATATT[\w=-]{30,}+ | AGE-SECRET-KEY-1\w{30} | 1//0[\w-]{30}
    )[\w-]*+)
"""
_KEY_BODY = r"(?:[A-Za-z0-9+/=\s]|\\[nr])"
_SECRET_NAME = r"""
    (?=[aceklmpst])(?P<name>
        pass(?:word|wd|wort|phrase|code)? | pwd? | secret | token | credentials? | auth
      | (?:api|access|account|app|auth|client|encryption|license|master|private|secret|signing
          |session|service(?:[_-]role)?)[_\ -]?key | (?<=_)key
    )(?:[_-]?(?:base|value|data|prod|production|staging|dev|test|b64|base64|[0-9]{1,2}))?
"""
_QUOTED = r"""(?P<quote>\\?["'`])(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n])){1,4000}+)"""
# A bare value ends where the next parameter of a query or connection string begins.
_BARE = r"""(?P<value>(?![=>:])(?:[^\s"'`\\&;,]|\\(?![nrt"'])|[&;,](?![A-Za-z_]{2,30}=))++)"""
_VALUE = f"(?:{_QUOTED}|{_BARE})"

_REFERENCE = re.compile(
    r"""\$[A-Z_][A-Z0-9_]*\b | \$[a-z_]+\W*$ | \$[({] | \$env: | \$\d$ | \{\{ | \#?\{[\w.\[\]]*\}?\W*$
    | <[\w -]+>?\W*$ | %\w+% | %\(?\w*\)?s$ | \[redacted\] | [*xX.…•]+$ | \W{1,3}$ | (?i:your|insert)[-_ ]
    | (?:process\.env|import\.meta|os\.environ|ENV\[|secrets\.|op://|!vault|!secret)""",
    re.VERBOSE,
)
_CODE = re.compile(r"[&*!]?[A-Za-z_][\w.:]*(?:\(|\[|<[A-Z]|\?\.)|[&*]?[A-Za-z_]+(?:\.[A-Za-z_]+)+!?$|[(\[{]")
_PATH = re.compile(r"(?:~|\.{1,2})/|/(?:home|Users|etc|run|var|tmp|opt|usr|work|app|mnt|root)\b|https?://")
_NAMES_A_SECRET = re.compile(
    r"(?:[A-Za-z_]*_)?(?:pass(?:word|wd)?|pwd?|secret|token|key)$"
    r"|[A-Za-z]*(?:Password|Secret|Token|Key)$|[A-Z_]*_(?:PASS(?:WORD)?|SECRET|TOKEN|KEY)$"
)
_NOT_A_VALUE = re.compile(
    r"""(?:true|false|yes|no|on|off|none|null|nil|undefined|str|string|&str|bytes|int|bool|boolean|number
    |any|text|varchar|secretstr|optional|required|await|new|not|the|an?|in|read|write|inherit)$""",
    re.VERBOSE | re.IGNORECASE,
)
_DESCRIBES_A_PASSWORD = re.compile(
    r"""(?:[a-z]+(?:ed|ing|ly|ble|ive|less)|wrong|(?:in)?correct|(?:in)?valid|empty|blank|(?:un)?set|weak
    |strong|long|short|right|fine|ok(?:ay)?|good|bad|there|here|hidden|shown|(?:un)?known|sent|kept|gone
    |stale|old|different|secret|(?:in)?secure|safe|public|private|present|absent|random|plaintext|reset
    |mandatory|unique|null|too|now|also|still|never|always|falsch|leer|korrekt|richtig)$""",
    re.VERBOSE | re.IGNORECASE,
)
_ENDS_LINE = re.compile(r"[ \t]*(?:$|[\r\n#]|\\n)")
_ENDS_CLAUSE = re.compile(r"\s*$|[\r\n]| (?:and|but|for|if|so|on|btw|[-–—(])")
_NAME_START = re.compile(r"[\w-]*$")
_NOT_A_SECRET_NAME = re.compile(
    r"(?:by|com|sur|first|second|multi|render|tres)[_-]?pass$|(?-i:^(?:OLDPWD|PASS)$)"
    r"|(?:primary|foreign|public|pub|sort|cache|partition|idempotency|object|s3|routing|row|storage)_key$"
    r"|(?:max|min|num|eos|bos|pad|unk|page|next|cancel|cancellation)_?token$",
    re.IGNORECASE,
)
_TRAILING_PUNCTUATION = ".,;:)}]"


def _looks_random(value: str) -> bool:
    """Whether `value` is unlike a word or a name in a program."""
    has_letters = any(char.isalpha() for char in value)
    return has_letters and (bool(re.search(r"\d|[!@#$%^&*+]\w", value)) or _is_long_jumble(value))


def _is_long_jumble(value: str) -> bool:
    return len(value) >= 2 * MIN_KEY_CHARS and value.isalpha() and not re.search(r"[a-z]{4}[A-Z][a-z]", value)


def _value_of(match: re.Match[str]) -> str:
    return match["quoted"] or match["value"].rstrip(_TRAILING_PUNCTUATION)


def _is_literal(match: re.Match[str]) -> bool:
    return not _REFERENCE.match(match.groupdict().get("quoted") or match["value"])


def _is_assigned_secret(match: re.Match[str]) -> bool:
    before = match.string[max(0, match.start() - CONTEXT_CHARS) : match.start()]
    name = _NAME_START.findall(before)[0] + match["name"]
    value = _value_of(match)
    if not value or not _is_literal(match) or _NOT_A_VALUE.match(value) or _PATH.match(value):
        return False
    if _NOT_A_SECRET_NAME.search(name):
        return False
    if not match["quoted"] and _CODE.match(match["value"].rstrip(",;")) and not _is_variable(name, match):
        return False
    if re.match(r"pass\w|pw|secret", match["name"], re.IGNORECASE) or re.search(r"_pass$", name, re.I):
        return _is_password(name, value, match)
    return _is_key(name, value, match)


def _is_variable(name: str, match: re.Match[str]) -> bool:
    """Whether this is `NAME=value` as a shell reads it, where a bare word is a literal."""
    return name.isupper() and match["sign"] == "="


def _is_password(name: str, value: str, match: re.Match[str]) -> bool:
    if match["quoted"] or _is_variable(name, match):
        return True
    if _NAMES_A_SECRET.match(value):
        return False
    if _looks_random(value) or match["sign"] == "=" or value.isdigit():
        return True
    if "_" in value and "=" in match["sign"]:  # `password = stored_value`
        return False
    alone = value == match["value"] and _ENDS_LINE.match(match.string, match.end())
    return bool(alone) and not _DESCRIBES_A_PASSWORD.match(value)


def _is_key(name: str, value: str, match: re.Match[str]) -> bool:
    """Tokens and keys are also words of parsers and maps, so their values must look the part."""
    if " " in value or _NAMES_A_SECRET.match(value):
        return False
    if match["name"].lower() in ("key", "auth", "pass"):
        return len(value) >= MIN_KEY_CHARS and _looks_random(value)
    if _is_variable(name, match) or (match["quoted"] and name.lower() != "token"):
        return True
    is_literal = bool(match["quoted"]) or match["sign"] == "="
    if is_literal and len(value) >= MIN_WORDLIKE_TOKEN_CHARS and "_" not in value:
        return True
    return len(value) >= MIN_TOKEN_CHARS and _looks_random(value)


def _is_flag_secret(match: re.Match[str]) -> bool:
    value = _value_of(match)
    is_prose = value in ("flag", "option", "argument", "is", "to", "and", "or", "for", "with", "instead")
    is_placeholder = _NAMES_A_SECRET.match(value.lower()) and not match["quoted"]
    return _is_literal(match) and not (is_prose or is_placeholder or value[:1] == "-" or _PATH.match(value))


def _is_spoken_secret(match: re.Match[str]) -> bool:
    value = _value_of(match).rstrip("!?")
    if not value or not _is_literal(match) or _NOT_A_VALUE.match(value) or _PATH.match(value):
        return False
    if _NAMES_A_SECRET.match(value) or _CODE.match(value) or re.match(r"\d{1,3}(?:$|[+-])|base64", value):
        return False
    if not match["password"]:
        return len(value) >= MIN_KEY_CHARS and " " not in value and _looks_random(value)
    if match["quoted"] or _looks_random(value) or value.isdigit():
        return True
    ends = value != match["value"] or _ENDS_CLAUSE.match(match.string, match.end())
    return bool(ends) and not _DESCRIBES_A_PASSWORD.match(value)


def _is_credential(match: re.Match[str]) -> bool:
    is_word = re.fullmatch(r"[A-Za-z]?[a-z]{0,14}|[A-Z_]+", match["value"].rstrip(_TRAILING_PUNCTUATION))
    return _is_literal(match) and not is_word and not _CODE.match(match["value"][:CONTEXT_CHARS] + " ")


@dataclass(frozen=True, slots=True)
class _Rule:
    """The secret is the pattern's group `quoted` or `value`."""

    hints: frozenset[str]  # lower case; the pattern runs only on text that holds one of them
    signs: tuple[str, ...]  # and one of these, which are looked for only then
    pattern: re.Pattern[str]
    confirm: Callable[[re.Match[str]], bool]


def _rule(
    hints: str,
    pattern: str,
    confirm: Callable[[re.Match[str]], bool] = _is_literal,
    *,
    signs: tuple[str, ...] = ("",),
    cased: bool = False,
) -> _Rule:
    flags = re.VERBOSE | re.ASCII | (re.NOFLAG if cased else re.IGNORECASE)
    return _Rule(frozenset(hints.split()), signs, re.compile(pattern, flags), confirm)


# Looking for each provider's prefix would take longer than the pattern, so this rule runs on all text.
_PROVIDERS = _rule("", _BEFORE_LONG_TOKEN + _PROVIDER_TOKENS, cased=True)
# Every hint costs a scan of all text, so rules share them where they can.
_NAMES = "pass secret token key"
_RULES = (
    _rule(
        "private",
        rf"""(?P<value>-----BEGIN[A-Z0-9\ ]{{0,30}}PRIVATE\ KEY(?:\ BLOCK)?-----
             (?:(?:(?!-----(?:BEGIN|END))[\s\S])*+-----END[A-Z0-9\ ]{{0,50}}-----
               |(?:(?:Proc-Type|DEK-Info):.*|{_KEY_BODY})*+))""",
        cased=True,
    ),
    # The end of a key whose beginning was cut off by the tool that printed it.
    _rule(
        "private",
        r"""(?m:^)(?P<value>(?:[A-Za-z0-9+/=]{4,80}\r?\n){1,120}+
            -----END[A-Z0-9\ ]{0,30}PRIVATE\ KEY(?:\ BLOCK)?-----)""",
        cased=True,
    ),
    _rule("eyj", rf"(?=e){_TOKEN_START}(?P<value>eyJ[\w-]{{8,2000}}+(?:\.[\w-]*+){{2,4}})", cased=True),
    _rule(":aa", r"(?P<value>\d{8,10}:AA[\w-]{30,}+)", cased=True),
    _rule(
        "hooks",
        r"(?:hooks\.slack\.com/\w{1,12}|discord(?:app)?\.com/api/webhooks)/(?P<value>[\w/-]{20,}+)",
        signs=("hooks.slack", "/webhooks/"),
    ),
    _rule("://", r"""://[^\s:/@"']{0,200}+:(?!\d{1,5}[/?,])(?P<value>[^\s"'`]{1,200})@(?=[\w\[$])"""),
    _rule("://", r"://(?P<value>[A-Za-z0-9_-]{20,200}+)@"),
    _rule(
        "=",
        r"[?&](?:sig|(?:x-\w{1,8}-)?signature|key|code)=(?P<value>[\w%+/=.-]{16,}+)",
        signs=("sig=", "signature=", "key=", "code="),
    ),
    _rule(
        "auth",
        r"""authorization\\?["']?\]?[ \t]{0,9}[:=,][ \t]{0,9}\\?["']?
            (?:(?:bearer|basic|token|bot|apikey|negotiate|ntlm)[ \t]{1,9})?+(?P<value>[^\s"'`\\,;]++)""",
        _is_credential,
        signs=("authorization",),
    ),
    _rule("bearer", r"bearer[ ](?P<value>(?=[\w.~+/-]{0,40}\d)[\w.~+/=-]{12,}+)"),
    _rule("cookie", r"""cookie["']?:[ ]?["']?[\w.-]{1,60}=(?P<value>[^\n"']{8,}+)"""),
    _rule(
        f"{_NAMES} pw credential auth",
        rf"""{_SECRET_NAME}(?:\\?["'`]\]?|\*\*)?(?::[ ](?:str|string|&str)(?=[ ]=))?
             (?P<sign>[ \t]{{0,20}}(?:=>|:=|\?=|=|:(?:\*\*)?)[ \t]{{0,20}}){_VALUE}""",
        _is_assigned_secret,
        signs=("=", ":"),
    ),
    _rule(
        _NAMES,
        rf"""name["']?:[ ]["']?\w{{0,40}}(?:password|secret|token|api_?key)["']?,?\s{{1,40}}
             ["']?value["']?:[ ]{_VALUE}""",
        signs=("value:", 'value":', "value':"),
    ),
    # A variable's name and value as two arguments: `ENV NAME value`, `setenv("NAME", "value")`.
    _rule(
        _NAMES,
        rf"""(?:ENV[ ]|setenv[ ]|set[ ]-g?x[ ]|[sS]etenv\(["'])
             [A-Z_]{{0,40}}(?:PASSWORD|SECRET|TOKEN|_KEY)(?:["'],[ ]?(?=["'])|[ ]){_VALUE}""",
        signs=("env ", "setenv(", "set -"),
        cased=True,
    ),
    _rule(_NAMES, r"(?:password|secret|token|key):[ ][|>]-?\r?\n[ ]{1,40}(?P<value>\S++)", signs=(": |", ": >")),
    _rule(
        _NAMES,
        r"<(?P<tag>\w{0,30}(?:password|secret|token|api_?key))>(?P<value>[^<\n]{1,400}+)</(?P=tag)>",
        signs=("</",),
    ),
    _rule(
        _NAMES,
        rf"""--(?:[a-z]{{1,20}}-){{0,2}}
             (?:pass(?:word|wd|phrase)?|secret|token|(?:api|secret|access)-?key)[ =]{_VALUE}""",
        _is_flag_secret,
        signs=("--",),
    ),
    _rule("mysql mariadb", rf"(?:mysql|mariadb)[^\n|;&]{{0,200}}?[ ]-p{_VALUE}", cased=True),
    _rule(
        "pass login redis-cli mongo",
        rf"(?:(?:sshpass|login|mongo)[^\n|;&]{{0,120}}?[ ]-p[ ]|redis-cli[^\n|;&]{{0,120}}?[ ]-a[ ]){_VALUE}",
        signs=(" -p ", " -a "),
        cased=True,
    ),
    _rule("curl", r"""curl[^\n|;]{0,300}?[ ](?:-u|--user)[ =]?["']?[^\s:]{0,80}:(?P<value>[^\s"']++)"""),
    _rule(
        "pass identified",
        rf"""(?:password|identified[ ]by)[ ](?=["']\w){_VALUE}""",
        signs=("password ", "identified by "),
    ),
    _rule("login", rf"machine\s\S{{1,100}}\s{{1,9}}login\s\S{{1,100}}\s{{1,9}}password[ ]{_VALUE}"),
    _rule("secret", rf"aws_secret_access_key[ ](?=[\w/+]{{30}}){_VALUE}"),
    _rule(
        f"{_NAMES} pw contraseña senha",
        rf"""(?=[cmpkst])\b(?:(?P<password>pass(?:word|wd|phrase|wort)|pwd?|contraseña|senha|mot[ ]de[ ]passe)
               |secret|token|key)
             (?:[ ](?:for|of|to|on)(?:[ ][\w.@-]{{1,40}}){{1,4}}?)?
             [ ](?:is|was|ist|lautet|es|est|é|(?:is[ ])?(?:set|changed)[ ]to|to(?=[ ]\S{{0,40}}\d))
             (?:[ ](?:now|still|just))?:?[ ]{_VALUE}""",
        _is_spoken_secret,
    ),
    _rule(
        "pass pw",
        r"""(?:password|\bpw)[ ](?!sha|argon|base64|pbkdf|utf-?\d|[a-z]\d+[a-z]?\b)
            (?P<value>(?=[a-z!@#_-]{1,40}\d)[\w!@#$%^&*-]{6,}+)""",
        signs=("password ", "pw "),
    ),
    # With no verb between, only a long jumble tells "token a1B2..." from "token budget".
    _rule(
        "token key secret",
        r"""\b(?:[Tt]oken|[Ss]ecret|(?:API|api|access|secret)[ ]key)[ ]`?
            (?P<value>(?=[\w-]{0,40}\d[\w-]{0,40}\d)(?=[\w-]{0,40}[A-Za-z0-9]{16})[\w+/=-]{20,}+)""",
        signs=("token ", "secret ", " key "),
        cased=True,
    ),
    _rule("secret", rf"secret[ ]set[ ][^\n|;&]{{0,120}}?[ ](?:-b|--body|--value)[ =]{_VALUE}"),
    _rule(
        _NAMES,
        rf"""\b(?:config(?:ure)?|user-secrets)[ ]set[ ]["']?[\w./:-]{{0,80}}
             (?:password|secret|token|(?:api|access)_?key)["']?[ ]{_VALUE}""",
        _is_flag_secret,
        signs=(" set ",),
    ),
)
_HINTS = {hint for rule in _RULES for hint in rule.hints}

_PRIVATE_TAG = re.compile(r"<(/?)private(?:\s[^<>]{0,200})?>", re.IGNORECASE)


def redact(text: str) -> str:
    """Return `text` as plain text, with each secret replaced by `[redacted]`. A second call changes nothing."""
    raw, text = text, plain_text(text)
    for _ in range(MAX_PASSES):
        skeleton = Skeleton(text)
        spans = _spans(skeleton.text)
        if skeleton.has_hidden_parts or len(text) < len(raw):
            spans += _joined_tokens(raw, skeleton.text)
        spans = skeleton.in_original(spans)
        cleaned = _replace(text, sorted(spans)) if spans else text
        if cleaned == text:
            return text
        raw = text = cleaned
    return REDACTED


def holds_secret(text: str) -> bool:
    return redact(text) != plain_text(text)


def _spans(text: str) -> list[tuple[int, int]]:
    # The space stands before a token that begins the text.
    spans = [(start - 1, end - 1) for start, end in _spans_of(_PROVIDERS, " " + text)]
    spans += _private_spans(text)
    lowered = text.lower()
    if present := {hint for hint in _HINTS if hint in lowered}:
        for rule in _RULES:
            if not present.isdisjoint(rule.hints) and any(sign in lowered for sign in rule.signs):
                spans += _spans_of(rule, text)
    return spans


def _joined_tokens(raw: str, searched: str) -> list[tuple[int, int]]:
    """Tokens that only something hidden kept apart from the word before them."""
    apart = " " + with_gaps(raw)
    spans, position = [], 0
    for start, end in _spans_of(_PROVIDERS, apart):
        if (found := searched.find(apart[start:end], position)) >= 0:
            spans.append((found, position := found + end - start))
    return spans


def _private_spans(text: str) -> Iterator[tuple[int, int]]:
    depth = start = 0
    for tag in _PRIVATE_TAG.finditer(text):
        if not tag[1]:
            start = start if depth else tag.start()
            depth += 1
        elif depth:
            depth -= 1
            if not depth:
                yield start, tag.end()
    if depth:
        yield start, len(text)


def _spans_of(rule: _Rule, text: str) -> Iterator[tuple[int, int]]:
    position = 0
    while match := rule.pattern.search(text, position):
        group = "quoted" if match.groupdict().get("quoted") else "value"
        start, end = match.span(group)
        if rule.confirm(match):
            is_bare = group == "value" and "quoted" in rule.pattern.groupindex
            yield start, start + len(match[group].rstrip(".,;:)}") or match[group]) if is_bare else end
            position = end
        else:
            # A harmless value may hold a secret: `auth="password=b"`. Only its end is read again.
            position = max(start, end - CONTEXT_CHARS * 4, match.start() + 1)


def _replace(text: str, spans: list[tuple[int, int]]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end in spans:
        if start >= position:
            pieces += text[position:start], REDACTED
        position = max(position, end)
    return "".join([*pieces, text[position:]])
