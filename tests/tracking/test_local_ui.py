"""`biasaudit ui`, up to the point where it becomes MLflow's server."""

import socket

from tests.doubles import suite_of
from tools.servers import free_port


def test_links_lead_to_the_port_that_was_last_served(
    command, write_audit, tmp_path, monkeypatch, toy
):
    served, port, own = [], free_port(), f"sqlite:///{tmp_path}/own.db"
    monkeypatch.setattr("biasaudit.tracking.local_ui.serve", lambda _, port: served.append(port))
    file = write_audit(suite=suite_of("thing1"), scoring={"images": 4, "maxImages": 4})
    assert "MLflow: http://127.0.0.1:5000/" in command("run", file, uri=own)
    with socket.create_server(("127.0.0.1", 0)) as other:
        taken = other.getsockname()[1]
        refusal = command("ui", "--port", taken, code=2, uri=own)
    assert f"Port {taken} is taken" in refusal
    assert f"--port {taken + 1}" in refusal
    assert f"Report in MLflow: http://127.0.0.1:{port}/" in command("ui", "--port", port, uri=own)
    assert f"MLflow: http://127.0.0.1:{port}/" in command("run", file, uri=own)
    command("ui", uri=own)
    assert served == [port, port]
