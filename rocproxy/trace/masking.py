"""Masks the secrets in a command line, because traces, reports and CI logs get shared.

This module runs before the traced program starts, so it uses the standard library only. Its time is
linear in the length of its input.
hooks/shim/process/masking.h keeps secrets out of the spool with the same words.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

MASK = "***"

# These make a name a secret's wherever they stand in it, as in API_KEY_PROD.
SECRET_ANYWHERE = (
    *("password", "passwd", "passphrase", "secret", "credential", "authorization"),
    *("apikey", "accesskey", "authkey", "privatekey", "licensekey"),
    *("apitoken", "accesstoken", "authtoken", "hftoken", "hubtoken"),
)
# These do so as its last word, and so does any word that ends in "key" or "token".
SECRET_LAST = ("pass", "pwd", "pw", "auth", "pat", "jwt", "cookie", "creds", "sig", "signature")
# The word before, or the start of the same word, can show that it is none: --eos-token, --monkey.
ORDINARY_BEFORE = (
    *("max", "min", "num", "n", "per", "new", "next", "first", "last", "start", "end", "stop"),
    *("bos", "eos", "eod", "eot", "pad", "unk", "sep", "cls", "mask", "special", "placeholder"),
    *("image", "text", "input", "output", "prompt", "response", "label", "answer", "json", "sort"),
    *("metric", "cache", "forward", "backward", "single", "multi", "two"),
    *("mon", "don", "tur", "turn", "hot", "hoc", "joc", "whis"),
)
# A name that ends in one of these says where a secret is, or what it is like: --password-file.
ORDINARY_LAST = (
    *("file", "path", "dir", "env", "name", "stdin", "type", "length", "size"),
    *("py", "sh", "txt", "json", "yaml", "toml"),
)
# These say nothing about the rest of a name: --token-value and --token-prod are --token.
NEUTRAL = ("value", "prod", "production", "dev", "staging", "test", "ci")
NO_SECRETS = ("true", "false", "none", "null")

# How well-known tokens start. Ordinary names have the second kind too, as in hf_model.
TOKEN_PREFIXES = (
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "xapp-"),
    *("sk-proj-", "sk-ant-", "sk_live_", "sk_test_", "AKIA", "AIza", "ya29.", "nvapi-"),
    *("pypi-AgE", "wandb_v1_", "dckr_pat_"),
)
COMMON_PREFIXES = ("hf_", "sk-", "ASIA", "gsk_", "npm_", "r8_", "xai-")
_SHORTEST_TOKEN = 16

# Patterns stay text until they are needed: most commands need few, and compiling delays the start.
_NAME = r"[A-Za-z0-9_.-]+"
_ASSIGNS = r"""\\*["']?\]?\s*(?:=(?!=)|:(?!:))\s*"""  # also in "name": x and env["NAME"] = x
_FOLLOWS = r"""(?:\s|\\\n)+|\\*["'],\s*"""  # also in ["--name", "x"]
_OPTION = r"(?:--|--[a-z][a-z0-9_.-]*|-[A-Za-z])(?:[=\s]|$)"
_SCHEME = r"(?i:bearer|basic|token)\s+"
_ESCAPED_VALUE = r"""\\+(["']).*?(?:\\\1|$)"""
_QUOTED_VALUE = r"""(?:"(?:\\.|[^"])*"?|'[^']*'?|[^\s"',;)}\]])+"""
_BRACKETED_VALUE = r"\[[^\]]*\]?|\{[^}]*\}?"
_QUERY_VALUE = r"""[^\s&"']+"""
_COOKIE_VALUE = r"""[^\n"']+"""
# Punctuation belongs to a value unless the value ends with it.
_PLAIN_VALUE = r"""(?:\\.|[^\s"',;)}]|["',;)}](?=[^\s"',;)}]))+"""
# The second form is for a password with a slash in it. It must not take a port for one.
_URL_USER = r"""://(?:[^\s/"]*|[^\s/:@"]{0,256}:(?![0-9]+/)[^\s@"]{0,256})@"""
_USER_OPTION = r"""((?:^|\s)(?:-u|--user)[ =]["']?[\w.@-]+:)(?![0-9]+\b)[^\s"']+"""
_PRIVATE_KEY = "PRIVATE KEY-----"


def mask_arguments(arguments: Sequence[str]) -> list[str]:
    """Return a command with MASK in place of each secret."""
    masked: list[str] = []
    for argument in arguments:
        previous = masked[-1] if masked else ""
        if _announces_secret(masked) and _may_be_secret(argument):
            masked.append(MASK)
        elif previous in ("-u", "--user"):
            masked.append(mask_text(f"{previous} {argument}").partition(" ")[2])
        elif previous in ("-c", "-lc", "-ec", "-xc", "--wrap"):
            masked.append(mask_text(argument))  # a script, in which a space ends a value
        else:
            masked.append(_mask_argument(argument))
    return masked


@lru_cache(maxsize=64)  # The processes of a job mostly have one command.
def mask_command_line(line: str) -> str:
    """Mask a command that `shlex.join` has made one text of."""
    try:
        arguments = shlex.split(line)
    except ValueError:
        return mask_text(line)
    masked = mask_arguments(arguments)
    return line if masked == arguments else shlex.join(masked)


def mask_text(text: str) -> str:
    """Mask the secrets in a script, a piece of JSON, a URL or a message."""
    if "@" in text:
        text = re.sub(_URL_USER, f"://{MASK}@", text)
    if "-u" in text and ":" in text:
        text = re.sub(_USER_OPTION, rf"\1{MASK}", text)
    start, header, rest = text.partition(_PRIVATE_KEY)
    if rest:
        text = start + header + MASK
    pieces, done = [], 0
    for first, end, replacement in _secrets(text):
        pieces += [text[done:first], replacement]
        done = end
    return "".join(pieces) + text[done:]


def masked_places(arguments: Sequence[str]) -> Iterator[str]:
    """Say where a masked command has MASK, as in "argument 3 (after --api-key)"."""
    for position, argument in enumerate(arguments):
        before, mask, _ = argument.partition(MASK)
        if mask:
            lead = before.split() or " ".join(arguments[position - 1 : position]).split()
            after = f" (after {lead[-1][-40:]})" if lead else ""
            yield f"argument {position}{after}"


def is_secret_name(name: str) -> bool:
    """Say whether an option, a variable or a field of this name holds a secret."""
    words = [word.lower() for word in re.findall("[A-Z]+[a-z]*|[a-z]+", name[-128:])]
    words = [word for word in words if word not in NEUTRAL]
    if not words or words[0] == "no" or words[-1] in ORDINARY_LAST:
        return False
    if any(start.removesuffix("s").endswith(SECRET_ANYWHERE) for start in accumulate(words)):
        return True
    before, last = ["", *words][-2:]
    for ending in ("key", "token"):
        if last.endswith(ending):
            return (last.removesuffix(ending) or before) not in ORDINARY_BEFORE
    return last in SECRET_LAST and before not in ORDINARY_BEFORE


def _is_token(word: str) -> bool:
    if (
        word.startswith(COMMON_PREFIXES)
        and max(map(len, re.split("[_.-]", word))) >= _SHORTEST_TOKEN
    ):
        return True
    is_jwt = word.startswith("eyJ") and word.count(".") >= 2
    return len(word) >= _SHORTEST_TOKEN and (is_jwt or word.startswith(TOKEN_PREFIXES))


def _announces_secret(arguments: Sequence[str]) -> bool:
    """Say whether the argument that comes after these is a secret."""
    if len(arguments) < 2 or not re.fullmatch(_NAME, name := arguments[-1].removesuffix(":")):
        return False
    if name.lower() == "bearer":
        return True
    # A bare word may be the value of an option, as in `--level token`, or a file such as tls.key.
    is_value = arguments[-2].startswith("-") and "=" not in arguments[-2]
    if not name.startswith("-") and (is_value or name.endswith(".key")):
        return False
    return is_secret_name(name)


def _may_be_secret(value: str) -> bool:
    return value.lower() not in ("", "bearer", *NO_SECRETS) and not re.match(_OPTION, value)


def _mask_argument(argument: str) -> str:
    """Mask one argument. If it is NAME=value, the value runs to its end, spaces and all."""
    if start := re.match(rf"[+~]*({_NAME})(?:=|: )", argument):
        name, value = start[1], argument[start.end() :]
        if is_secret_name(name) and not _is_token(name) and value.lower() not in ("", *NO_SECRETS):
            return start[0] + MASK
    return mask_text(argument)


def _secrets(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield where each secret starts and ends, and what takes its place."""
    position, names = 0, re.compile(_NAME)
    while name := names.search(text, position):
        position = name.end()
        if _is_token(name[0]):
            yield name.start(), position, MASK
        elif value := _value_of(name):
            position = value.end()
            if value[0].lower() not in NO_SECRETS:
                yield value.start(), position, _masked_value(value[0])


def _value_of(name: re.Match[str]) -> re.Match[str] | None:
    """Return the value that follows a name, if the name is a secret's."""
    text, word = name.string, name[0]
    if name.end() == len(text) or not (word == "Bearer" or is_secret_name(word)):
        return None
    separator = re.compile(_ASSIGNS).match(text, name.end())
    # In prose, a space follows "key" too.
    if not separator and (word == "Bearer" or word.startswith("-") or "_" in word):
        separator = re.compile(_FOLLOWS).match(text, name.end())
        if separator and re.compile(_OPTION).match(text, separator.end()):
            return None
    if not separator:
        return None
    start = (re.compile(_SCHEME).match(text, separator.end()) or separator).end()
    if text.startswith(('"', "'"), start):
        pattern = _QUOTED_VALUE
    elif text.startswith(("[", "{"), start):
        pattern = _BRACKETED_VALUE
    elif text.endswith(("?", "&"), 0, name.start()):
        pattern = _QUERY_VALUE
    elif word.lower().endswith("cookie"):
        pattern = _COOKIE_VALUE
    else:
        pattern = f"{_ESCAPED_VALUE}|{_PLAIN_VALUE}"
    return re.compile(pattern, re.DOTALL).match(text, start)


def _masked_value(value: str) -> str:
    """Keep the quotes, so that a script or JSON can still be read."""
    opening = re.match(r"""\\*["']""", value)
    quote = opening[0] if opening else ""
    return quote + MASK + quote
