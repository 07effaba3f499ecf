"""Refuses Cypher that could reach beyond the graph: files, URLs, and plug-ins that can do either.

The text is checked, not the plan, because a plan hides what runs inside a subquery expression.
"""

import re

from fgkg.domain.errors import InputError

_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|.)", re.DOTALL)
_TOKEN = re.compile(
    r"""(?P<comment>//[^\r\n]*|/\*.*?(?:\*/|\Z))
    |(?P<string>'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)
    |(?P<name>(?:`[^`]*+`)++|[\w$]+)
    |(?P<symbol>[!-~])""",
    re.VERBOSE | re.DOTALL,
)
_ALLOWED = re.compile(
    r"(date|datetime|localdatetime|localtime|time|duration|point|vector|coll|string)\.[\w.]+"
    r"|db\.(labels|relationshiptypes|propertykeys|info|ping|awaitindex(es)?|namefromelementid)"
    r"|db\.(schema|index\.vector|index\.fulltext|create)\.\w+"
    r"|dbms\.components"
)
_KEYWORDS_AFTER_A_VARIABLE = frozenset(
    {
        "as",
        "in",
        "is",
        "and",
        "or",
        "xor",
        "order",
        "limit",
        "skip",
        "where",
        "return",
        "match",
        "with",
        "desc",
        "asc",
    }
)


def uses_collection(cypher: str) -> bool:
    """Whether the parameter `$collection` stands outside strings and comments."""
    return any(token[0] == "$collection" for token in _tokens(cypher))


def check_reach(cypher: str) -> None:
    tokens = _tokens(cypher)
    words = ["", *(token[0].lower() for token in tokens), "", ""]
    is_name = [False, *(token.lastgroup == "name" for token in tokens), False, False]
    for start in range(1, len(tokens) + 1):
        if words[start : start + 2] == ["load", "csv"]:
            raise InputError("LOAD CSV is not allowed: a query reads no files or URLs")
        if not is_name[start] or (words[start - 1] == "." and is_name[start - 2]):
            continue
        end = start + 1
        while words[end] == "." and is_name[end + 1]:
            end += 2
        name = "".join(words[start:end]).replace("`", "")
        is_function = "." in name and words[end] == "("
        is_procedure = words[start - 1] == "call" and ("." in name or name not in _KEYWORDS_AFTER_A_VARIABLE)
        if (is_function or is_procedure) and not _ALLOWED.fullmatch(name):
            raise InputError(f"{name} is not allowed: a query may call only Neo4j's own graph procedures")


def _tokens(cypher: str) -> list[re.Match[str]]:
    # Neo4j expands \uXXXX everywhere before it parses, also outside strings.
    text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else escape[0], cypher)
    return [token for token in _TOKEN.finditer(text) if token.lastgroup != "comment"]
