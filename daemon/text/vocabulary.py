"""Word lists, and tests on single words: the verbs, tools and topics of software work, and words that say little."""

import re

from reflectd.daemon.text.patterns import pattern, words
from reflectd.store.search import terms

VERBS = words("""
    abbreviate access activate add address alias allow alter amend annotate answer append apply ask assert
    assign assume attach avoid await back base be begin branch break build bump bundle bypass cache call
    capitalize cast catch change check checkout cherry-pick choose cite clean clear clone close co-author
    comment commit compare compile concatenate configure confirm connect consult convert copy cover create
    declare default define delete depend deploy describe disable do document downgrade drop duplicate echo
    edit embed enable encode end ensure escape exclude execute explain export expose favor favour fetch
    finish fix follow force force-push format generate gitignore give go group guard guess handle hard-code
    hardcode ignore implement import include indent initialize inject inline insert install introduce invent
    invoke keep kill label launch leave let limit link lint list load lock log look maintain make mark
    mention merge migrate mock modify move mutate name nest omit open order overwrite parse pass patch pick
    pin pipe place point post prefer prefix prepend preserve print propose provide publish pull push put
    query quote raise read rebase rebuild record reformat refactor reference regenerate register release
    rely remove rename reorder replace reply report require rerun reset resolve respond restart retry return
    reuse revert review rewrite run sanitize save say search send separate serve set share ship show sign
    skip sleep sort source specify spell split squash stage start stash stick stop store stub submit suffix
    suggest summarize suppress swallow switch sync tag take talk target tell test throw touch track
    translate treat trust try type typecheck unwrap update upgrade upload use validate vendor verify wait
    wrap write
""")

# What else follows "always" and "never": "never mind", "always the same", "never seen that".
_NOT_VERBS = words("""
    a about after again an and any anything anywhere as at bad because been before better both but by came did done
    down empty enough even false fine for from gave gone good got had has have heard her here his how i if in into is
    it its knew known less made meant mind more much my need nil no none not null of off ok on once one or our out over
    ran right said same saw seen sent shown slow so some sure taken than that the their them then there these they
    this those thought to told too took true under understood until up very was we went were what when where which
    bother care know like see think want worry while why will with written wrong you your zero
""")
_INFLECTED = re.compile(r"(?!(?:br|p|str)ing$|embed$|\w*eed$|\w*[sua]s$)\w+(?:ing|ed|s)")

# Tools in one row do the same job, so a project that uses one does not use another.
ALTERNATIVE_TOOLS = tuple(
    map(
        words,
        (
            "npm pnpm yarn bun",
            "npx bunx pnpx",
            "pip pip3 uv poetry pipenv pdm conda mamba hatch",
            "python python3",
            "pytest unittest nose",
            "jest vitest mocha ava jasmine",
            "playwright cypress selenium puppeteer",
            "black ruff flake8 pylint yapf",
            "eslint biome oxlint",
            "mypy pyright",
            "maven mvn mvnw gradle gradlew sbt",
            "cmake bazel meson",
            "docker podman",
            "terraform tofu opentofu pulumi",
            "webpack vite rollup esbuild parcel",
            "rspec minitest",
            "phpunit pest",
            "xunit nunit mstest",
            "nvm fnm volta asdf mise",
            "grep rg ripgrep",
            "tabs spaces",
            "camelcase snake_case kebab-case pascalcase",
        ),
    )
)
TOOLS = frozenset().union(*ALTERNATIVE_TOOLS) | words("""
    git gh cargo clippy nextest rustfmt gofmt gofumpt golangci-lint prettier tsc typescript javascript deno
    rubocop rails composer dotnet kubectl helm ansible nix brew tox nox pre-commit alembic prisma django
    postgres mysql sqlite redis tailwind xcodebuild swiftlint flutter ktlint makefile
""")

_TOPICS = {
    "git": pattern(
        r"""\b(?:git\w*|commit\w*|branch\w*|rebas\w+|squash\w*|push(?:ing)?|merg(?:e|ing)|PRs?|MRs?
        |pull requests?|changelog|worktrees?|co-author\S*)\b"""
    ),
    "testing": pattern(r"\b(?:\w*tests?|testing|specs|rspec|jest|mock\w*|fixtures?|coverage|e2e)\b"),
    "security": pattern(r"\b(?:secrets?|credentials?|passwords?|api keys?|pii)\b|\.env\b"),
    "dependencies": pattern(r"\b(?:dependenc\w+|deps|packages?|lock ?files?|p?npm|yarn|pip|poetry|uv)\b"),
    "database": pattern(r"\b(?:migrat\w+|databases?|schemas?|sql|postgres|mysql|sqlite)\b"),
    "deployment": pattern(r"\b(?:deploy\w*|releases?|prod|production|staging|CI|docker|terraform|kubectl)\b"),
    "documentation": pattern(r"\b(?:docs|documentation|readme|release ?notes)\b"),
    "style": pattern(
        r"""\b(?:comments|docstrings?|lint\w*|format\w*|indent\w*|tabs|spaces|naming|names|imports|exports
        |emojis?|type (?:hints|annotations)|semicolons|quotes|\w+[_-]?case)\b"""
    ),
}

# A small store cannot tell the next two lists from its own word counts.
# These steer a conversation or join a sentence, and name no subject.
FILLER = words("""
    actually agree agreed ahead alright already always another anything anyway aren awesome back bad best better both
    bye carry cool continue correct couldn didn doesn done each either else enough even ever every everything exactly
    fine go goes going gone gonna good got great guess hello hey hi hmm idea instead isn keep lgtm look looked looking
    looks lol makes many maybe mean much must never nice nope nothing oh once ones only perfect pls pretty probably
    proceed quite rather right said same say see seem seems sense shouldn sorry sounds still stuff such sure though
    thought thx tried try trying understand wait wasn well without won wow wrong yeah yep yet
""")

# These could turn up in a prompt or a lesson about anything.
EVERYDAY = words("""
    above add app apply approach ask available bit break broken bug call case change check clean clear close code
    command comment complete create current data day default delete detail different directory display down edit end
    error example existing explain fail failure feature few file find finish first fix folder follow full function
    get give handle happen help implement improve include information issue item last later leave left less line list
    little long make method minute missing most move name new next number off old open option otherwise output over
    own page part pass path people place plan point possible print problem project put question read ready reason
    remove repo repository result return review run second send set show simple since small specific start step stop
    summary support take task text three time today two type under until update use used user using value
    version view work write yesterday
""")


def category_of(text: str) -> str:
    return next((name for name, topic in _TOPICS.items() if topic.search(text)), "general")


def tools_in(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(word for word in re.findall(r"\w[\w-]*", text.lower()) if word in TOOLS))


def is_about_practice(text: str) -> bool:
    """Whether `text` is about how work is done, and so not about what one feature should do."""
    return category_of(text) != "general" or bool(tools_in(text))


def first_word(text: str) -> str:
    return text.partition(" ")[0].lower().rstrip(",.:!")


def base_verb(inflected: str) -> str | None:
    """The known verb of which this is a form: "using" gives "use"."""
    stem = re.sub(r"(?:ing|e?s)$", "", inflected.lower())
    return next((verb for verb in (stem + "e", stem, stem[:-1]) if verb in VERBS), None)


def may_be_verb(word: str) -> bool:
    """Whether a lower-case word can be an imperative. No list of verbs is complete, so this rules out the rest."""
    is_plain = word.isascii() and word.replace("-", "").isalpha() and word not in TOOLS
    return word in VERBS or (is_plain and word not in _NOT_VERBS and not _INFLECTED.fullmatch(word))


def shortened(text: str, limit: int) -> str:
    """`text` cut at a word boundary to at most `limit` characters."""
    return text if len(text) <= limit else text[: limit - 1].rsplit(" ", 1)[0] + "…"


def content_words(text: str) -> list[str]:
    """The distinct words of a text that say something, in order."""
    return [
        word
        for word in terms.words(text)
        if word not in terms.STOPWORDS and word not in FILLER and (len(word) > 1 or not word.isascii())
    ]
