import click
import pytest
from click.testing import CliRunner

from runfall.agents.openclaw.options import gateways_in
from runfall.agents.registry import RESERVED_OPTIONS
from runfall.cli import COMMANDS, main
from runfall.cli.options import duration_ms, source_options


def sources_from(*arguments, **environment):
    found = []
    command = click.command("probe")(source_options(lambda sources: found.append(sources)))
    CliRunner().invoke(command, arguments, env=environment)
    return found[0]


def refusal_of(*arguments):
    result = CliRunner().invoke(main, ["export", *arguments])
    assert result.exit_code == 2
    return result.stderr


@pytest.mark.parametrize(
    ("text", "ms"),
    [("90", 90_000), ("250ms", 250), ("1.5m", 90_000), ("5min", 300_000), ("1h30m", 5_400_000)],
)
def test_a_length_of_time_takes_units(text, ms):
    assert duration_ms(text) == ms


@pytest.mark.parametrize("text", ["", "soon", "5 weeks", "-5m", "0s"])
def test_a_bad_length_of_time_shows_how_to_write_one(text):
    with pytest.raises(ValueError, match="Write it like"):
        duration_ms(text)


def test_an_endless_length_of_time_still_fits_in_the_store():
    assert duration_ms("9" * 400) == duration_ms("9" * 20 + "d") < 2**62


@pytest.mark.parametrize("days", ["0", "-1", "inf", "nan", "1e300", "soon"])
def test_days_to_keep_must_be_a_plain_positive_number(days):
    result = CliRunner().invoke(main, ["export", "--keep-days", days])
    assert (result.exit_code, "--keep-days" in result.stderr) == (2, True)


def test_a_gateway_has_its_own_token_or_the_shared_one():
    named = ["--gateway", "ws://127.0.0.1:1/?a=b", "--gateway", "box=wss://127.0.0.1:2"]
    sources = sources_from(*named, "--gateway-token", "box=own==", "--gateway-token", "shared==")
    assert gateways_in(sources.values) == [
        ("default", "ws://127.0.0.1:1/?a=b", "shared=="),
        ("box", "wss://127.0.0.1:2", "own=="),
    ]
    sources = sources_from(RUNFALL_GATEWAY="ws://127.0.0.1:1", OPENCLAW_GATEWAY_TOKEN="t")
    assert gateways_in(sources.values)[0].token == "t"


def test_a_token_alone_names_no_source(tmp_path):
    assert sources_from(OPENCLAW_GATEWAY_TOKEN="t").open(tmp_path, or_defaults=False) == []


def test_a_token_under_a_mistyped_name_is_sent_to_no_one():
    refusal = refusal_of("--gateway", "den=ws://127.0.0.1:1", "--gateway-token", "dne=hunter2")
    assert ("--gateway-token" in refusal, "den=" in refusal, "hunter2" in refusal) == (True, True, False)
    sources = sources_from("--gateway", "ws://127.0.0.1:1", "--gateway-token", "a=b")
    assert gateways_in(sources.values)[0].token == "a=b"


def test_a_bad_gateway_is_refused_without_being_quoted():
    refusal = refusal_of("--gateway", "http://127.0.0.1/?token=hunter2")
    assert ("ws://" in refusal, "hunter2" in refusal) == (True, False)
    assert "NAME=URL" in refusal_of("--gateway", "ws://127.0.0.1:1", "--gateway", "ws://127.0.0.1:2")


def test_named_homes_replace_the_usual_ones_and_count_once(tmp_path, scratch_home):
    usual = [source.status().location for source in sources_from().open(tmp_path)]
    assert str(scratch_home / ".codex") in usual
    assert len(sources_from("--codex", str(tmp_path), "--codex", f"{tmp_path}/.").open(tmp_path)) == 1


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "service"])
def test_every_option_has_a_variable(name):
    options = [each for each in main.get_command(None, name).params if isinstance(each, click.Option)]
    assert options
    assert [each.name for each in options if "RUNFALL_" not in str(each.envvar)] == []


def test_every_option_that_is_not_an_agents_is_reserved():
    def flags_of(command):
        return {flag for each in command.params for flag in each.opts if flag.startswith("--")}

    used = flags_of(main).union(*(flags_of(main.get_command(None, name)) for name in COMMANDS))
    of_agents = flags_of(click.command("probe")(source_options(lambda sources: None)))
    assert set(RESERVED_OPTIONS.split()) == (used - of_agents) | {"--help"}
