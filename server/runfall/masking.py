"""Masks keys, tokens and passwords in text that leaves the machine.

A secret is known by its issuer's prefix or by what stands before it, never by looking random, so hashes and
ids stay readable. Rows hold text that is already cut short, so no pattern needs a secret's end. Every
pattern takes linear time.
"""

import re

MASK = "[masked]"

_PREFIXES = (
    r"sk-(?:ant|proj|or|svcacct|admin)-",  # Anthropic, OpenAI, OpenRouter
    r"gh[pousr]_|github_pat_|gl(?:pat|dt|rt|ptt)-",
    r"xox[abeoprs]-|xapp-\d",  # Slack
    r"[rs]k_(?:live|test)_|whsec_",  # Stripe
    r"AIza|ya29\.|GOCSPX-",  # Google
    r"pypi-Ag|dop_v1_|dckr_pat_|shp(?:at|ss)_|lin_api_|tskey-|hvs\.|AGE-SECRET-KEY-",
    r"eyJ[A-Za-z0-9]",  # a JSON Web Token
)
# Ordinary names begin with these too, so a long run of letters and digits must follow, or a cut.
_SHORT_PREFIXES = r"sk-|xai-|pplx-|gsk_|hf_|npm_|r8_|SG\."
_NAME = (
    r"(?:pass(?:word|wd|phrase)|[_-](?:pass|pwd)|secret|token|credentials?|signature"
    r"|(?:api|access|account|auth|encryption|license|master|private|secret|signing)[_-]?key|(?-i:_KEY))"
)
_QUOTE = r"""\\?["']"""
_PLACEHOLDER = r"(?:[A-Za-z_-]{0,8}\.\.\.|<[A-Za-z_-]{1,30}>)"
_KEYWORD = r"(?:await|new|null|None|nil|undefined|[Tt]rue|[Ff]alse|string|str|number|bool(?:ean)?)"
_CALL_OR_INDEX = r"(?<=[ ]=[ ])[A-Za-z_.]{1,60}+[(\[]"
# A quoted value may lack its closing quote. A reference to a variable, a placeholder and code are no secrets.
_VALUE = rf"""
    (?!(?:{_QUOTE})?\$[{{(A-Z_]|(?:{_QUOTE})?\[masked\])
    (?!(?:(?:{_QUOTE})?{_PLACEHOLDER}|{_KEYWORD})[,;)`]{{0,3}}(?:\s|{_QUOTE}|\Z)|{_CALL_OR_INDEX})
    (?:\\?"(?P<double>(?:[^"\\\n]|\\[^"\n])++)
    | '(?P<single>[^'\n]++)
    | (?P<bare>(?:[^\s"'&;\\]|\\[^\s"'n])++))
"""

# What a pattern's named group matches is masked.
_PATTERNS = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        r"-----BEGIN[A-Z ]{0,30}PRIVATE[ ]KEY(?:[ ]BLOCK)?-----(?P<key>(?s:.+?))(?=-----END|\Z)",
        rf"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))(?P<key>(?:{'|'.join(_PREFIXES)})(?!\.\.\.)[\w.+/=-]{{3,}}+)",
        rf"\b(?P<key>(?:{_SHORT_PREFIXES})(?:[A-Za-z0-9]{{20}}[\w.-]*+|[\w-]{{4,40}}+(?=…)))",
        r"\b(?P<key>A[KS]IA(?:[A-Z0-9]{16}\b|[A-Z0-9]{2,15}(?=…)))",  # AWS
        r"(?:\b|(?<=bot))\d{8,10}:(?P<key>AA[\w-]{4,}+)",  # Telegram
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<key>[\w/-]++)",
        r"://[^\s/:@]{0,200}+:(?P<password>[^\s/]{1,200}(?=@)|(?!\d+…)[^\s/@…]{1,200}+(?=…))",
        rf"(?i:authorization(?:{_QUOTE})?[ ]?[:=][ ]?(?:{_QUOTE})?(?:(?:bearer|basic|token|bot)[ ])?+)"
        r"(?P<key>[\w.~+/=-]++)",
        r"\b[Bb]earer[ ](?P<key>[\w.~+/=-]{16,}+|[\w.~+/=-]++(?=…))",
        r"""(?i:cookie):[ ](?P<key>[\w.-]{1,100}+=[^"'\n]++)""",
        rf"(?i:{_NAME}|[?&](?:key|sig))(?:{_QUOTE})?[ ]?[:=](?![:=])[ ]?{_VALUE}",
        rf"(?<![\w-])--[\w-]{{0,30}}?(?i:{_NAME}|pass)[ ](?!-){_VALUE}",
        r"(?i:\b(?:password|passphrase|token|key)[ ](?:is[ ])?)"
        r"(?=[^\s\d]{0,40}+\d)(?P<word>[\w!@\#%^*+=-]{8,}+)",
        r"""\bcurl\b[^\n|;]{0,300}?[ ](?:-u[ ]?|--user[ =])["']?[^\s:]{0,100}+:(?P<password>[^\s"']++)""",
        rf"\b(?:mysql\w{{0,10}}|mariadb)\b[^\n|;]{{0,200}}?[ ]-p{_VALUE}",
        rf"\b(?:sshpass|login)\b[^\n|;]{{0,100}}?[ ]-p[ ]?{_VALUE}",
    )
]


def mask_secrets(text: str, secrets: set[str] | None = None) -> str:
    """Replaces what looks like a secret with `MASK`, and adds it to `secrets`.

    A secret with no telltale prefix or name is missed.
    """

    def mask_group(found: re.Match[str]) -> str:
        start, end = found.span(found.lastgroup or 0)
        if secrets is not None:
            secrets.add(found.string[start:end])
        return found.string[found.start() : start] + MASK + found.string[end : found.end()]

    for pattern in _PATTERNS:
        text = pattern.sub(mask_group, text)
    return text
