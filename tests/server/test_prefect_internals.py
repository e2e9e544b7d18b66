"""One test for each undocumented use of Prefect. After an upgrade, a failure here names what has changed."""

import asyncio
import inspect
import os
import subprocess
import sys
import uuid
from pathlib import Path
from unittest import mock

import httpx
import pytest

from epcv.server import prefect_internals as server_internals
from epcv.server.connection import without_a_server


@pytest.fixture
def internals(private_environment):
    with without_a_server():
        from epcv.flows import prefect_internals

        yield prefect_internals


def run_python(code, **variables):
    """For what changes Prefect for the rest of its process."""
    env = os.environ | {"DO_NOT_TRACK": "1", "PREFECT_HOME": str(Path.cwd())} | variables
    return subprocess.check_output([sys.executable, "-c", inspect.cleandoc(code)], env=env, text=True)


def test_every_entry_is_named_in_this_file(internals):
    source = Path(__file__).read_text()
    for module in (internals, server_internals):
        entries = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        assert entries
        assert [name for name in entries if f".{name}" not in source and not name.startswith("_")] == []


def test_the_servers_list_is_imported_without_prefect():
    assert run_python("import sys, epcv.server.prefect_internals; print('prefect' in sys.modules)") == "False\n"


def test_an_answer_is_kept_under_the_states_name_and_the_pause_key(internals):
    from prefect.input import keyset_from_paused_state
    from prefect.states import Paused, Suspended

    keys = [keyset_from_paused_state(state(pause_key="plan-1"))["response"] for state in (Paused, Suspended)]
    assert server_internals.answer_keys("plan-1") == keys


def test_the_ui_keeps_its_password_in_local_storage(internals):
    import prefect

    scripts = (Path(prefect.__file__).parent / "server/ui-v2/assets").glob("*.js")
    assert any(server_internals.UI_PASSWORD_KEY.encode() in script.read_bytes() for script in scripts)


def test_prefect_keeps_two_notes_in_its_home(internals):
    from prefect._internal.analytics import notice
    from prefect.settings import get_current_settings

    settings = get_current_settings()
    assert server_internals.block_types_memo_file(settings.home) == settings.server.memo_store_path
    assert server_internals.analytics_notice_file(settings.home) == notice._get_notice_marker_path()


def test_prefects_clients_can_be_kept_from_the_proxy_variables():
    code = """
        from prefect import get_client
        from epcv.server import prefect_internals
        prefect_internals.ignore_proxies()
        print(get_client().api_url.port, get_client(sync_client=True).api_url.port)
    """
    assert run_python(code, ALL_PROXY="socks4://127.0.0.1:1", PREFECT_API_URL="http://127.0.0.1:2/api") == "2 2\n"


def test_the_server_can_be_migrated_and_served_from_python(internals):
    """test_embedded.py starts the real one."""
    with mock.patch("prefect.server.api.server.create_app", autospec=True) as create_app:
        assert server_internals.server_app() is create_app.return_value
    with mock.patch("prefect.server.database.PrefectDBInterface.create_db", autospec=True) as create_db:
        asyncio.run(server_internals.migrate_database())
    create_db.assert_awaited_once()


def test_a_pause_signal_ends_the_engines_process_quietly(internals):
    from prefect.engine import handle_engine_signals

    assert not issubclass(internals.LeaveFlowRun, Exception), "the engine would fail the run"
    with pytest.raises(SystemExit) as ended, handle_engine_signals():
        raise internals.LeaveFlowRun
    assert ended.value.code == 0


@pytest.mark.parametrize(("status", "raised"), [(409, False), (500, True)])
def test_a_form_is_saved_by_a_method_that_fails_on_a_taken_key(internals, status, raised):
    from prefect.input import keyset_from_base_key

    request = httpx.Request("POST", "http://server/")
    error = httpx.HTTPStatusError("", request=request, response=httpx.Response(status))
    failures = []
    with mock.patch("prefect.input.run_input.create_flow_run_input", side_effect=error) as create:
        try:
            internals.ReplaceableForm.save(keyset_from_base_key("paused-plan-1"), uuid.uuid4())
        except httpx.HTTPStatusError as failure:
            failures.append(failure)
    assert create.call_args.kwargs["key"] == "paused-plan-1-schema"
    assert bool(failures) == raised


@pytest.mark.timeout(60)
def test_the_client_reads_its_retries_for_each_request_and_no_file_is_read_to_set_them(internals):
    from prefect.client.orchestration import SyncPrefectClient

    os.mkfifo(".env")
    Path("prefect.toml").write_text("[broken")
    requests = []

    def busy(request):
        requests.append(request)
        return httpx.Response(503, headers={"Retry-After": "0"})

    client = SyncPrefectClient("http://server/api", httpx_settings={"transport": httpx.MockTransport(busy)})
    with client, internals.client_retries(1), pytest.raises(httpx.HTTPStatusError):
        client.read_flow_run(uuid.uuid4())
    assert len(requests) == 2


def test_a_subflow_is_known_by_its_functions_qualified_name(internals):
    from prefect import Task

    def new_key():
        def attempt():
            pass

        internals.make_unique(attempt)
        return Task(attempt).task_key

    assert new_key() != new_key()


def test_an_empty_context_hides_the_tags_around_it(internals):
    from prefect import tags

    with tags("outer"), internals.without_tags(), tags() as inherited:
        assert inherited == set()


def test_the_worker_starts_runs_directly_and_can_stop_taking_them(internals):
    from prefect.client.schemas.objects import FlowRun
    from prefect.workers.base import BaseWorker
    from prefect.workers.process import ProcessWorker

    worker = internals.process_worker("pool", "name", 1, is_stopping=lambda: True)
    assert BaseWorker.get_worker_class_from_type("process") is ProcessWorker
    assert "self.get_and_submit_flow_runs" in inspect.getsource(BaseWorker.start)
    assert asyncio.run(worker.get_and_submit_flow_runs()) == []

    job = worker.job_configuration()
    job.prepare_for_flow_run(FlowRun(flow_id=uuid.uuid4()))
    assert job.command.endswith(" -P -m prefect.engine")

    assert not internals.has_runs(worker)
    assert "CapacityLimiter" in inspect.getsource(BaseWorker.limiter.fget)


def test_a_transaction_can_be_made_to_begin_with_the_write_lock(internals):
    from prefect.server.database.configurations import SQLITE_BEGIN_MODE, AioSqliteConfiguration

    async def mode():
        async with AioSqliteConfiguration("sqlite+aiosqlite://").begin_transaction(mock.MagicMock()):
            return SQLITE_BEGIN_MODE.get()

    with server_internals.write_lock_first():
        assert asyncio.run(mode()) == "IMMEDIATE"
    assert asyncio.run(mode()) == "DEFERRED"


def test_a_paused_run_names_the_keys_of_its_form(internals):
    from prefect.client.schemas.objects import FlowRun
    from prefect.input import keyset_from_paused_state
    from prefect.states import Paused

    state = Paused(pause_key="plan-1")
    state.state_details.run_input_keyset = keyset_from_paused_state(state)
    run, client, form = FlowRun(flow_id=uuid.uuid4(), state=state), mock.Mock(), mock.Mock()
    internals.replace_form(client, run, form)
    deleted = [call.args[1] for call in client.delete_flow_run_input.call_args_list]
    assert deleted == ["paused-plan-1-schema", "paused-plan-1-description"]
    form.save.assert_called_once_with(state.state_details.run_input_keyset, run.id)


def test_the_engine_raises_a_returned_ending_and_logs_it():
    code = """
        import logging, sys
        from prefect.engine import handle_engine_signals
        from prefect.states import Cancelled, Failed
        from epcv.flows import prefect_internals
        logging.getLogger("prefect.engine").addHandler(logging.StreamHandler(sys.stdout))
        prefect_internals.hide_tracebacks_of_endings()
        for state in (Failed(message="red"), Cancelled(message="skipped"), Failed(data=KeyError("a bug"))):
            try:
                with handle_engine_signals():
                    state.result()
            except SystemExit:
                pass
    """
    logged = run_python(code)
    assert logged.count("unexpected exception") == 1 and "a bug" in logged


def test_the_first_flow_run_imports_these_modules():
    code = """
    import sys
    from prefect import flow
    from epcv.flows import prefect_internals

    prefect_internals.import_for_first_flow_run()
    print("fastapi" in sys.modules, "graphviz" in sys.modules)
    """
    assert run_python(code) == "True True\n"
    with without_a_server():
        from prefect import Flow

        assert "fastapi.encoders" in inspect.getsource(Flow.serialize_parameters)
        assert "prefect.utilities.visualization" in inspect.getsource(Flow.__call__)
