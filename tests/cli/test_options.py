import click
import pytest
from click.testing import CliRunner

from runfall.cli import COMMANDS, main
from runfall.cli.options import duration_ms, source_options


def sources_from(*arguments, **environment):
    found = []
    command = click.command("probe")(source_options(lambda sources: found.append(sources)))
    result = CliRunner().invoke(command, arguments, env=environment)
    return found[0] if found else result.output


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


@pytest.mark.parametrize("days", ["0", "-1", "inf", "nan", "1e300", "soon"])
def test_days_to_keep_must_be_a_plain_positive_number(days):
    result = CliRunner().invoke(main, ["export", "--keep-days", days])
    assert (result.exit_code, "--keep-days" in result.stderr) == (2, True)


def test_a_gateway_has_its_own_token_or_the_shared_one():
    named = ["--gateway", "ws://127.0.0.1:1/?a=b", "--gateway", "box=wss://127.0.0.1:2"]
    sources = sources_from(*named, "--gateway-token", "box=own==", "--gateway-token", "shared==")
    assert sources.gateways == [
        ("default", "ws://127.0.0.1:1/?a=b", "shared=="),
        ("box", "wss://127.0.0.1:2", "own=="),
    ]
    assert (
        sources_from(RUNFALL_GATEWAY="ws://127.0.0.1:1", OPENCLAW_GATEWAY_TOKEN="t").gateways[0].token == "t"
    )


def test_a_token_under_a_mistyped_name_is_sent_to_no_one():
    refusal = sources_from("--gateway", "den=ws://127.0.0.1:1", "--gateway-token", "dne=hunter2")
    assert ("den=" in refusal, "hunter2" in refusal) == (True, False)
    assert sources_from("--gateway", "ws://127.0.0.1:1", "--gateway-token", "a=b").gateways[0].token == "a=b"


def test_a_bad_gateway_is_refused_without_being_quoted():
    refusal = sources_from("--gateway", "http://127.0.0.1/?token=hunter2")
    assert ("ws://" in refusal, "hunter2" in refusal) == (True, False)
    assert "NAME=URL" in sources_from("--gateway", "ws://127.0.0.1:1", "--gateway", "ws://127.0.0.1:2")


def test_named_homes_replace_the_usual_ones_and_count_once(tmp_path, scratch_home):
    usual = [source.status().location for source in sources_from().open(tmp_path)]
    assert str(scratch_home / ".codex") in usual
    assert len(sources_from("--codex", str(tmp_path), "--codex", f"{tmp_path}/.").open(tmp_path)) == 1


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_has_a_variable(name):
    options = [each for each in main.get_command(None, name).params if isinstance(each, click.Option)]
    assert options
    assert [each.name for each in options if "RUNFALL_" not in str(each.envvar)] == []
