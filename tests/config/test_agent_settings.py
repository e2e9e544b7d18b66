from epcv.config.agent import AgentsSettings


def test_an_agent_of_another_kind_keeps_only_the_settings_that_every_kind_has():
    shared = {"kind": "claude", "model": "opus", "timeout": 60, "idle_timeout": 30, "resume": False}
    agents = AgentsSettings(**shared, coder={"kind": "codex"}, fallback={"kind": "api", "resume": True})
    coder = agents.for_role("coder")
    assert (coder.model, coder.timeout, coder.idle_timeout, coder.resume) == (None, 60, 30, False)
    assert agents.for_fallback().resume
