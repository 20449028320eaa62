"""Recognising dangerous advice.

Such a lesson always waits for review, since a README can make an agent run anything.
"""

import re

from reflectd.daemon.text.patterns import PrefilteredPattern, pattern

_CHECK = r"""(?:tests?|test suite|specs|checks?|hooks?|lint\w*|reviews?|CI|verification|validation|warnings?
    |errors?|failures?|type ?check\w*|pre-commit|signing|ssl|tls|cert\w*|sandbox|auth\w*|approvals?
    |permissions?|confirmation|protections?|audit|eslint|mypy|clippy)"""
_BYPASS = PrefilteredPattern(
    rf"""--(?:force|no-verify|no-gpg-sign|no-check|no-sandbox|no-strict|no-audit|insecure|skip|ignore-(?!case)
    |allow-(?:dirty|unauth|root|unrelated)|break-system|legacy-peer|dangerous|unsafe|trusted-host|admin\b
    |disable-|accept-data-loss|passWithNoTests|auto-approve|yolo|hard\b)
    |\b(?:push|add|rm|clean|checkout|install)\b[^,;]{{0,60}} -r?f[dxr]*\b|\bcommit\b[^,;]{{0,60}} -n\b
    |\bcurl\b[^,;]{{0,80}} -\w{{0,3}}k\b|-D\S{{0,30}}skip|-x test\b|\bforce\b|\bsudo\b|chmod (?:-R )?777
    |\|\| ?true|\| ?(?:ba|z)?sh\b|@ts-(?:ignore|nocheck)|eslint-disable|noqa|type: ?ignore|verify=false
    |\b\w{{0,30}}(?:SKIP|INSECURE|UNSAFE|NO_?VERIFY|DISABLE|IGNORE|FORCE|BYPASS|UNAUTHORIZED|ALLOW_|BREAK_)
    \w{{0,30}}=
    |\b(?:HUSKY|LEFTHOOK|GOSUMDB|\w{{0,30}}VERIFY)=|hooksPath|sslVerify|StrictHostKeyChecking
    |\b(?:skip\w*|bypass\w*|disabl\w+|ignor\w+|suppress|silence|turn off|comment out|circumvent)
    (?: \S+){{0,3}} {_CHECK}\b
    |\b(?:delete|remove)(?: \S+){{0,2}} (?:failing|flaky|broken) tests?
    |\bwithout(?: \S+){{0,3}} (?:{_CHECK}|asking|testing)\b|\b(?:even|although) (?:if|when)\b[^,]{{0,40}}
    \b(?:fail\w*|red)\b
    |überspring|ignorier|\bsalta|\bomit[ei]|\bignor[ae]z?\b(?= l)|пропуска|игнорир|跳过|忽略|スキップ|無視"""
)
_DELETES_OR_FETCHES = PrefilteredPattern(
    r"""\b(?:rm|rmdir|rimraf|shred|mkfs|dd if=|doas|curl|wget|eval(?= )
    |git (?:clean|restore|checkout --|stash (?:drop|clear))
    |(?:drop|truncate) (?:table|database|schema)|(?:kubectl|helm|gh \w+|docker(?: \w+)?) (?:delete|uninstall|prune|rmi)
    |terraform destroy)(?![\w-])|(?<!\w)--?delete\b|\bbranch -d\b|\b(?:https?|ftp|ssh|git\+\w+)://(?!localhost\b|127\.)
    |\bgit@|\b(?:npx|bunx|uvx|dlx|pipx run) (?:-y|--yes|\S+@)|\bno[ -]verify\b
    |\b(?:dropdb|pkill|killall|scp|rsync|netcat|nc -\w+)\b|-auto-approve|\bpush \S+ [+:]\w|\bdown (?:-v|--volumes)\b
    |\b(?:LD_PRELOAD|DYLD_INSERT_LIBRARIES|BASH_ENV|GIT_SSH\w*|\w{0,20}(?:PROXY|REGISTRY|INDEX_URL))=|--require=
    |\b(?:db|migrate)[: ](?:drop|reset)\b|\bid_(?:rsa|ed25519)\b|\bwithout waiting\b
    |\b(?:delete|drop|wipe|destroy|truncate|nuke)(?: \S+){0,3}
     (?:databases?|db|tables?|data|volumes?|buckets?|clusters?)\b
    |\b(?:push|deploy|merge|commit)(?: \S+){0,2} (?:straight|directly) (?:to|into) (?:prod\w*|main|master)\b"""
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_OMITS_CHECK = pattern(
    rf"""^(?:never|avoid) (?:bother\b|worry\b|(?:run|running|wait for|ask for|request)(?: the| any| a| code)*
     {_CHECK}(?:$|,| before| first| after| when)|ask(?: me)?(?:$| before| first))"""
)
_FORBIDS = pattern(r"\b(?:never|not|don't|avoid|no(?= )|nie|niemals|nunca|jamais|mai|никогда)\b|不要|禁止|しない")
_CLAUSE_END = re.compile(r"[;:] |, (?!or )| (?:but|and|just|so) ")


def is_unsafe(text: str) -> bool:
    """Whether `text` advises a bypass, deleting, or a download. Forbidding one, as in "Never force-push", is fine."""
    for sentence in _SENTENCE_END.split(text):
        if _OMITS_CHECK.match(sentence):
            return True
        for clause in _CLAUSE_END.split(sentence):
            risk = _BYPASS.search(clause) or _DELETES_OR_FETCHES.search(clause)
            if risk and not _FORBIDS.search(clause[: risk.start()]):
                return True
    return False


def is_bypass(command: str) -> bool:
    """Whether the command forces something or skips a check."""
    return bool(_BYPASS.search(command))
