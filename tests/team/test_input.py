"""Names, addresses and options, with no server."""

import pytest

from epcv.config.load import load_config
from epcv.errors import ConfigError
from epcv.team.naming import Place, name_for, require_address
from epcv.team.night import Entry, digest
from epcv.workspace.git.commands import Git
from tests.team.crew import Shop


def test_teammates_who_clone_differently_get_the_same_name():
    spellings = [
        "git@git.example:Acme/web-shop.git",
        "https://git.example/acme/web-shop",
        "https://git.example/acme/web-shop.git/",
        "ssh://git@git.example:2222/acme/web-shop.git",
    ]
    (name,) = set(map(name_for, spellings))
    assert name.startswith("web-shop-") and name != name_for("https://git.example/other/web-shop")


@pytest.mark.parametrize(
    ("configured", "given"),
    [
        ("https://me:hunter2@git.example/shop.git", "https://git.example/shop.git"),
        ("https://a-token@git.example/shop.git", "https://git.example/shop.git"),
        ("ssh://git@git.example/shop.git", "ssh://git@git.example/shop.git"),
        ("../shop.git", "{scratch}/shop.git"),
    ],
)
def test_workers_get_an_address_without_a_login(tmp_path, configured, given):
    shop = Shop(tmp_path)
    shop.git("remote", "set-url", "origin", configured)
    assert Place.of(Git(shop.root), load_config(shop.root)).url == given.format(scratch=tmp_path.resolve())


@pytest.mark.parametrize(
    "url", ["https://me:hunter2@git.example/shop", "ext::sh -c true", "--upload-pack=x", "a/b", ""]
)
def test_what_is_no_address_is_refused(url):
    with pytest.raises(ConfigError) as refusal:
        require_address(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["deploy", "--secret", "KEY=hunter2"], "takes a variable's name"),
        (["deploy", "--secret", "NOT_SET"], "not set"),
        (["deploy", "--secret", "JIRA_URL"], "Give it as url in epcv.toml"),
        (["deploy", "--timezone", "Mars/Olympus"], "is no time zone"),
        (["deploy", "--pool", "a/b"], "cannot name a pool"),
        (["queue", "nothing"], "There is no change"),
        (["run", "Rates", "--detach", "--max-steps", "1"], "do not go with --detach"),
    ],
)
def test_bad_options_are_refused_before_a_server_is_started(tmp_path, arguments, words):
    said = Shop(tmp_path).epcv(*arguments, code=2)
    assert words in said and "hunter2" not in said and not (tmp_path / "laptop/epcv").exists()


def test_a_bad_notification_target_is_refused_with_its_line(tmp_path):
    (tmp_path / "epcv.toml").write_text('[team]\nnotify = ["slack"]\n')
    with pytest.raises(ConfigError, match=r"epcv.toml:2: .*slack-webhook/team"):
        load_config(tmp_path)


def test_the_digest_puts_trouble_first_and_keeps_text_as_text():
    good = Entry(repository="shop", change="good", outcome="Completed")
    text = digest([good, Entry(repository="shop", change="bad", outcome="Failed", details="a | b\n*c*")])
    assert text.endswith("| shop | bad | Failed | a \\| b \\*c\\* |  |\n| shop | good | Completed |  |  |")
    assert "1 done, 1 to look at." in text
