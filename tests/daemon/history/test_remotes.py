import pytest

from reflectd.daemon.history.remotes import canonical_forms, normalise_remote

SSH = """\ufeffInclude conf.d/*\r
Match exec "touch ran"\r
  HostName wrong.example\r
Host *-work !secret-work  # comment\r
\tHostname="github.com"\r
host short\r
  hostname %h.corp.example\r
"""


def addresses(url, home):
    return {remote := normalise_remote(url), *canonical_forms(remote, home)}


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("git@github.com:Acme/Shop.git", "https://github.com/acme/shop", True),
        ("ssh://git@ssh.github.com:443/acme/shop.git", "https://www.github.com/acme/shop/", True),
        ("git@ssh.dev.azure.com:v3/acme/My%20Shop/api", "https://acme@dev.azure.com/acme/My%20Shop/_git/api", True),
        ("https://acme.visualstudio.com/DefaultCollection/_git/api", "a@vs-ssh.visualstudio.com:v3/acme/api/api", True),
        ("ssh://git@code.example:7999/acme/shop.git", "https://code.example/scm/ACME/shop.git", True),
        ("git@hub-work:acme/shop.git", "https://github.com/acme/shop", True),
        ("short:acme/shop", "https://short.corp.example/acme/shop", True),
        ("included:acme/shop", "https://gitlab.com/acme/shop", True),
        ("git@secret-work:acme/shop.git", "https://github.com/acme/shop", False),
        ("git@gitlab.com:acme/shop.git", "https://github.com/acme/shop", False),
        ("git@github.com:fork/shop.git", "https://github.com/acme/shop", False),
    ],
)
def test_which_addresses_are_one_repository(tmp_path, one, other, is_same):
    (tmp_path / ".ssh/conf.d").mkdir(parents=True)
    (tmp_path / ".ssh/config").write_text(SSH)
    (tmp_path / ".ssh/conf.d/more").write_text("Include ~/.ssh/config\nHost included\nHostName gitlab.com\n")
    assert bool(addresses(one, tmp_path) & addresses(other, tmp_path)) == is_same
