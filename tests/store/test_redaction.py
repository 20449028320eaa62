import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reflectd.store import redaction
from reflectd.store.plain_text import Skeleton
from reflectd.store.redaction import REDACTED, holds_secret, redact

# Joined at run time, so that secret scanners find nothing in this file.
JUMBLE = "a1B2c3D4e5" * 4
TOKENS = [
    *(
        prefix + JUMBLE
        for prefix in (
            *("ghp_", "ghs_", "github_pat_", "glpat-", "sk-", "sk-ant-api03-", "sk-proj-", "sk_live_"),
            *("whsec_", "xoxb-1-", "AIza", "ya29.", "npm_", "hf_", "gsk_", "pypi-Ag", "dop_v1_", "hvs."),
        )
    ),
    "AKIA" + "ABCDEFGH12345678",
    "123456789:AA" + JUMBLE,
    "eyJ" + "hbGciOiJIUzI1NiJ9.eyJ" + "zdWIiOiIxIn0." + JUMBLE,
]
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))

PLACES = [
    "DB_PASSWORD={}",
    "export PGPASSWORD='{}' && psql",
    "SECRET_KEY_BASE={}",
    "STRIPE_KEY={}",
    "DB_PASS={}",
    "AWS_SECRET_ACCESS_KEY = {}",
    'password = "{}"',
    'const apiKey: string = "{}";',
    '{{"client_secret": "{}", "id": 1}}',
    '{{\\"password\\":\\"{}\\"}}',
    "db:\n  password: {}\n  port: 5432",
    "- name: DB_PASSWORD\n  value: {}",
    "'token' => '{}',",
    "**Password:** {}",
    "password: |\n  {}\nport: 1",
    "ENV API_TOKEN {}",
    'os.Setenv("DB_PASSWORD", "{}")',
    "<password>{}</password>",
    "Server=db;Pwd={};Database=shop",
    "//registry.example.com/:_authToken={}",
    "deploy --token {} --verbose",
    "deploy --db-password={}",
    "mysql -u root -p{} shop",
    "sshpass -p {} ssh box",
    "docker login -u me -p {}",
    "curl -u admin:{} https://example.com",
    "postgres://app:{}@db.example.com:5432/shop",
    "redis://:{}@cache",
    "https://example.com/?a=1&access_token={}&page=2",
    "Authorization: Bearer {}",
    "curl -H 'authorization: Basic {}' example.com",
    "X-Api-Key: {}",
    "Cookie: session={}",
    "CREATE USER app WITH PASSWORD '{}';",
    "machine example.com login me password {}",
    "the password is {}, try again",
    "The password for the staging db is `{}`.",
    "my api key is {}",
    "log in with password {} please",
    "das Passwort ist {}",
    "gh secret set DEPLOY --body {}",
    "az keyvault secret set --name db --value '{}'",
    "aws configure set aws_session_token {}",
    "npm config set //registry.example.com/:_authToken {}",
    'dotnet user-secrets set "Db:Password" "{}"',
]

ORDINARY = [
    "commit 3f786850e387550fdab836ed7e6dc881de23001b",
    "id 550e8400-e29b-41d4-a716-446655440000",
    "max_tokens=500",
    "TOKEN=$TOKEN",
    'API_KEY="${API_KEY}"',
    "GH_TOKEN=$(gh auth token) make release",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "id-token: write",
    "def login(user: str, password: str) -> None:",
    "password: Optional[str] = None",
    "connect(password=password, token=self.token)",
    'password = os.environ["DB_PASSWORD"]',
    "const token = await getToken();",
    "PYTHONPATH=src LEDGER_ENV=dev pytest",
    "PWD=/home/dev/shop",
    "--- PASS: TestLogin2 (0.01s)",
    "primary_key=True, cache_key='user:1234'",
    "Unexpected token: '}'",
    "the password is wrong",
    "The password is stored in the keychain.",
    "the token is expired and the key is missing",
    "The key is `user_id`.",
    "Pass the --token flag, or --password-stdin",
    "Authorization: Bearer $TOKEN",
    "Authorization: Bearer <token>",
    "headers.pop(AUTHORIZATION, None)",
    "password = stored_value",
    "API_KEY=your-key-here",
    "git@github.com:acme/shop.git and ssh://git@example.com:22/shop",
    "http://localhost:5173/@vite/client",
    "postgres://app:${DB_PASSWORD}@db/shop",
    "mysql -u root -p shop",
    "pip install scikit-learn task-runner-with-a-very-long-name sk-learn-compatible-estimators",
    "the token budget_for_gpt4_and_o3_models, a password pbkdf2_sha256 hash",
    "gh secret set DEPLOY --body $KEY",
    "private: true, List<PrivateKey>",
    "日本語のパスワード 🙏",
]


@pytest.mark.parametrize("token", TOKENS)
@pytest.mark.parametrize("place", ["{}", "use {} here", '"line\\n{}"', "鍵は{}です"])
def test_a_provider_token_is_removed_wherever_it_stands(token, place):
    assert JUMBLE[:10] not in redact(place.format(token))
    assert token not in redact(place.format(token))


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("secret", ["hunter2hunter2", "Xy-9f_Qz7-Lm"])
def test_only_the_value_of_a_secret_is_removed(place, secret):
    assert redact(place.format(secret)) == place.format(REDACTED)


@pytest.mark.parametrize(
    ("place", "secret"),
    [
        ("the password is {}.", "swordfish"),
        ("password: {}", "swordfish"),
        ("PASSWORD={}", "123456"),
        ("log in as admin with password {} please", "S3cretive"),
        ("use token {} for that", JUMBLE),
        ("here's the api key {}", JUMBLE),
        ("token={}", "abcdefghijkl"),
        ("PASSWORD={}", "p@ss(w0rd&x"),
        ('password="{}"', 'correct horse \\" battery'),
        ("amqp://guest:{}@mq/vhost", "p@ss/w:rd"),
        ("https://{}@example.com/shop.git", JUMBLE),
    ],
)
def test_plain_and_awkward_passwords_are_removed_whole(place, secret):
    assert redact(place.format(secret)) == place.format(REDACTED)


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_untouched(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "key",
    [
        f"{BEGIN}\n{JUMBLE}\n{JUMBLE}\n{END}",
        f"{BEGIN}\\n{JUMBLE}\\n{END}",
        f"{BEGIN}\n{JUMBLE}\n{JUMBLE}",
        f"{JUMBLE}\n{JUMBLE}\n{END}",
    ],
)
def test_a_private_key_is_removed_even_when_cut(key):
    assert redact(f"$ cat id:\n{key}") == f"$ cat id:\n{REDACTED}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a <private>b\nc</private> d", "a [redacted] d"),
        ("a <PRIVATE>b</Private> d <private>e", "a [redacted] d [redacted]"),
        ("a <private>b <private>c</private> d</private> e", "a [redacted] e"),
    ],
)
def test_private_spans_are_removed(text, expected):
    assert redact(text) == expected


@given(st.lists(st.sampled_from([*PLACES, *ORDINARY, *TOKENS, BEGIN, END, *" \n\"'=:@"]), max_size=8))
def test_redacting_twice_changes_nothing(pieces):
    once = redact("".join(pieces))
    assert redact(once) == once


@pytest.mark.parametrize(
    "piece", ["password=", "token:", 'key="', "://a:", "eyJ", "sk-", BEGIN, "<private ", "--a-", "curl ", "a"]
)
def test_hostile_repetition_does_not_hide_a_later_secret(piece):
    # A quadratic pattern would run into the suite's timeout at this size.
    text = piece * (200_000 // len(piece)) + "\n.\nDB_PASSWORD=hunter2"
    assert "hunter2" not in redact(text)


@pytest.mark.parametrize("rule", redaction._RULES, ids=range(len(redaction._RULES)))
@settings(suppress_health_check=list(HealthCheck), deadline=None, derandomize=True, max_examples=25)
@given(st.data())
def test_no_match_of_a_rule_lacks_the_words_that_make_it_run(rule, data):
    # Hypothesis meets a look at the first letter, which is only there for speed, too seldom by chance.
    source = re.sub(r"\(\?=\[[a-z]+\]\)", "", rule.pattern.pattern)
    text = data.draw(st.from_regex(re.compile(source, rule.pattern.flags))).lower()
    assert any(hint in text for hint in rule.hints)
    assert any(sign in text for sign in rule.signs)


COLOURS = ["\x1b[31m", "\x1b[01;31m\x1b[K", "\x1b[m\x1b[K", "\x1b(B", "\x1b]8;;file:///a\x1b\\", "\0", "\u202e"]
# These stay in the text: invisible characters, and what is left of a colour code without its escape character.
KEPT_NOISE = ["\u200b", "\u200d", "\ufeff", "\xad", "[31m", "[01;31m[K", "\\x1b[0m", "\\u001b[39m", "^[[1m"]
GAPS = ["  ", " " * 30, "\t", "\xa0", " \u202f", "\u3000"]


@settings(derandomize=True, max_examples=400)
@given(st.sampled_from([*(place.format("hunter2xQ9") for place in PLACES), *TOKENS]), st.data())
def test_no_colour_spacing_or_invisible_character_hides_a_secret(text, data):
    pieces = [data.draw(st.sampled_from(GAPS)) if each == " " else each for each in text]
    for place in data.draw(st.lists(st.integers(0, len(text) - 1), max_size=4, unique=True)):
        pieces[place] = data.draw(st.sampled_from(COLOURS + KEPT_NOISE)) + pieces[place]
    assert Skeleton(redact("".join(pieces))).text == Skeleton(redact(text)).text != Skeleton(text).text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"\x1b[31m{TOKENS[0]}\x1b[0m", "[redacted]"),
        ("\x1b[01;31m\x1b[KDB_PASSWORD\x1b[m\x1b[K=hunter2", "DB_PASSWORD=[redacted]"),
        ("{ password: \x1b[32m'hunter2'\x1b[39m }", "{ password: '[redacted]' }"),
        ("  the password  is\xa0hunter2,  so\tlog in 👩‍💻", "  the password  is\xa0[redacted],  so\tlog in 👩‍💻"),
    ],
)
def test_only_the_secret_and_the_terminal_codes_are_removed(text, expected):
    assert redact(text) == expected
    assert holds_secret(text) and not holds_secret(f"\x1b[1m{expected}\r\n")


@pytest.mark.parametrize(
    "gap", ["\0", "\f", "\u200b", "\x1b[10G", "\x1b[31m", "\x9b31m", "\x1bc", "[2K", "ESC[38:5:1m"]
)
def test_a_token_that_only_something_hidden_parts_from_a_word_is_removed(gap):
    assert JUMBLE not in redact(f"login{gap}{TOKENS[0]} deploy{gap}{TOKENS[1]}")
