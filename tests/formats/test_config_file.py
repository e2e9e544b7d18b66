import pytest

from epcv.config.load import load_config
from epcv.errors import ConfigError
from tests.formats.samples import SAVES, write

CLEAN = 'checks = ["echo café"]\nfix_rounds = 2\n\n[agent]\nkind = "claude"\n'


def load(folder, text, save=str.encode):
    return load_config(write(folder, {"epcv.toml": text}, save).parent)


@pytest.mark.parametrize("saved", SAVES)
def test_saved_files_read_like_clean_ones(tmp_path, saved):
    assert load(tmp_path, CLEAN, SAVES[saved]) == load(tmp_path, CLEAN)


def test_letter_case_hyphens_and_pasted_spaces(tmp_path):
    typed = 'Checks = ["echo café"]\n\xa0Fix-Rounds\xa0=\xa02\n\n[Agent]\nkind = "Claude"\n'
    assert load(tmp_path, typed) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\nfix_round = 1", r":2: unknown key fix_round\. Did you mean fix_rounds\?"),
        ("[agent]\n[agent.coder]\nmodle = 'x'", r":3: unknown key agent\.coder\.modle\. Did you mean model\?"),
        ("\nagent = { knid = 'api' }", r":2: unknown key agent\.knid\. Did you mean kind\?"),
        ("[agnet]\nkind = 'api'", r":1: unknown key agnet\. Did you mean agent\?"),
        ("\nchecks = [{ rn = 'x' }]", r":2: unknown key checks\.rn\. Did you mean run\?"),
        ("[agent]\nchecks = []", r":2: .* top-level key: move it above"),
        ("kind = 'api'", r":1: .* belongs under \["),
        ("zzz = 1", r"The keys here are: .*checks"),
        ("\n\nfix_rounds = -1", r":3: fix_rounds must be greater than or equal to 0, not -1"),
        ("protect = 'a'", r":1: protect must be a list in square brackets, not 'a'"),
        ("agent = 'claude'", r":1: agent must be a table"),
        ("[agent]\nkind = 'cloud'", r":2: agent\.kind must be .*'claude'"),
        ("fix_rounds = 1\nFix_Rounds = 2", r":2: fix_rounds is given twice"),
        ("\nchecks = [“x”]", r"(?s):2: this is not valid TOML.*straight quotes"),
        ("sandbox = True", r"(?s):1: .*lower case"),
    ],
)
def test_a_fault_names_its_line_and_remedy(tmp_path, text, cause):
    with pytest.raises(ConfigError, match=cause) as caught:
        load(tmp_path, text)
    assert "pydantic" not in str(caught.value)
