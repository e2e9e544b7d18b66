"""The excerpt of a failed job's log."""

from epcv.blocks.forges.logs import LOG_LIMIT, excerpt


def stamped(*lines):
    return "".join(f"2026-01-17T12:00:00.1234567Z {line}\r\n" for line in lines)


def test_only_the_failing_step_is_kept(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "d3pl0y-s3cr3t-value")
    log = stamped(
        "##[group]Run pip install .",
        "Installed",
        "##[group]Run pytest",
        "##[endgroup]",
        "10%\r100%",
        "\x1b[31mFAILED\x1b[0m with d3pl0y-\x1b[1ms3cr3t-value",
        "##[error]Process completed with exit code 1.",
        "##[group]Run actions/upload-artifact",
        "Post job cleanup.",
    )
    assert excerpt(log) == "Run pytest\n100%\nFAILED with [masked]\nError: Process completed with exit code 1."


def test_a_long_step_keeps_its_first_error_and_its_end():
    text = excerpt(stamped(*["compiling"] * 2000, "a.c:1: error: first", *["note"] * 5000, "x" * 50_000, "2 failed"))
    assert text.startswith("a.c:1: error: first\n") and text.endswith("\n2 failed")
    assert len(text) < LOG_LIMIT + 20


def test_gitlabs_timestamps_and_sections_are_removed():
    log = stamped(
        "00O Pulling the image",
        "00O+section_start:1700000000:step_script[collapsed=true]\r\x1b[0KExecuting",
        "01E too high",
        "00O section_end:1700000001:step_script\r\x1b[0K",
    )
    assert excerpt(log) == "Executing\ntoo high"
