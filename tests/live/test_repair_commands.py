"""What a service's own commands and scripts take down under any supervisor, and what goes down with that."""

import json
import os
from types import SimpleNamespace

import pytest

from support import containers, programs
from support.box import APPS, nurse_json, sh, wait_for, write_app
from support.scenes import CANARY, IDLE

pytestmark = pytest.mark.usefixtures("limits")
SLEEP = "ExecStart=/bin/sleep 999"
_EVENT = "{{.Action}} {{.Actor.Attributes.name}}"
DOCKER = {"PATH": f"{containers.PROGRAMS}:/usr/bin:/bin", "DOCKER_HOST": f"unix://{containers.Docker.socket}"}


def repair(name, action):
    return nurse_json("repair", name, action, "--yes")


def plan(name, action):
    return nurse_json("repair", name, action, "--plan")


def script(name, text):
    path = write_app(name, f"#!/bin/sh\n{text}\n")
    os.chmod(path, 0o755)
    return path


def unit(system, settings, name="app", **variables):
    environment = " ".join(f"{key}={value}" for key, value in (DOCKER | variables).items())
    start = "" if "ExecStart=" in settings else SLEEP
    system.start(
        name, f"Environment={environment}\n{start}\n{settings.replace('DOCKER', str(containers.Docker.program))}"
    )


def attached(docker, name):
    wait_for(lambda: sh("pgrep", "-f", f"docker .*(attach|start -a) {name}$", check=False).stdout)
    docker.until(name, "State.Status", "running")
    # The client passes signals on only once it has connected.
    wait_for(lambda: f"attach {name}" in docker("events", "--since=1", "--until=0s", "--format", _EVENT))


def a_variable(on):
    on.docker.run("db")
    unit(on.system, "ExecStop=DOCKER stop ${NAME}", NAME="db")


def a_substitution(on):
    on.docker.run("db")
    unit(on.system, "ExecStop=/bin/sh -c 'docker stop $(docker ps -q --filter name=db)'")


def a_stop_script(on):
    on.docker.run("db")
    unit(on.system, f"ExecStop={script('stop.sh', 'docker stop db')}")


def a_script_that_calls_a_script(on):
    on.docker.run("db")
    script("inner", "docker rm -f db")
    outer = script("outer.sh", '"$(dirname "$0")/inner"')
    unit(on.system, f"ExecStopPost=/bin/sh {outer}")


def a_command_before_the_start(on):
    unit(on.system, "ExecStartPre=-DOCKER stop db")
    on.docker.run("db")


def an_attached_client(on):
    on.docker.run("db")
    unit(on.system, "ExecStart=DOCKER attach db")
    attached(on.docker, "db")


def a_trap_in_the_running_script(on):
    on.docker.run("db")
    text = f"trap 'docker stop db; exit' TERM\ntouch {on.folder}/set\nsleep 999 & wait"
    unit(on.system, f"ExecStart={script('run.sh', text)}\nKillMode=mixed")
    wait_for((on.folder / "set").exists)


def systemctl(on):
    on.system.start("db", SLEEP)
    unit(on.system, "ExecStop=/bin/systemctl stop db")


def compose_under_a_link(on):
    on.docker.compose("shop", {"db": {}})
    (on.folder / "current").symlink_to(APPS / "shop")
    unit(on.system, f"WorkingDirectory={on.folder}/current\nExecStop={containers.PROGRAMS}/docker-compose down")


def compose_that_was_started_under_a_link(on):
    on.docker.compose("shop", {"db": {}}, "config")
    (link := on.folder / "shop").symlink_to(APPS / "shop")
    sh(containers.PROGRAMS / "docker-compose", "-f", link / "compose.yaml", "up", "-d", env=on.docker.env, cwd="/")
    unit(on.system, f"WorkingDirectory={APPS}/shop\nExecStop={containers.PROGRAMS}/docker-compose down")


def a_container_and_then_its_sidecar(on):
    on.docker("network", "create", "front")
    on.docker.run("vpn", containers.SLEEP, "--network", "front")
    on.docker.run("db", containers.SLEEP, "--network", "container:vpn")
    unit(on.system, "ExecStop=DOCKER stop vpn")


def supervisord_and_then_a_container(on):
    daemon = on.fixture("supervisord")
    on.docker("create", "--name", "db", "busybox", "sh", "-c", containers.SLEEP)
    daemon.program("holder", command=f"{on.docker.program} -H {DOCKER['DOCKER_HOST']} start -a db", stopwaitsecs=10)
    daemon.start()
    attached(on.docker, "db")
    unit(on.system, f"ExecStop={daemon.control} stop holder", **programs.ENV)


def pm2_and_then_a_container(on):
    pm2 = on.fixture("pm2")
    on.docker.run("db", containers.SLEEP.replace("TERM", "TERM INT"))
    pm2.start({"name": "holder", "script": script("hold.sh", "docker attach db"), "env": DOCKER})
    attached(on.docker, "db")
    unit(on.system, f"ExecStop={pm2.program} stop holder", **pm2.env)


def a_unit_and_then_its_command(on):
    on.docker.run("db")
    unit(on.system, "ExecStop=DOCKER stop db", "middle")
    unit(on.system, "ExecStop=/usr/sbin/service middle stop")


def a_handler_of_its_failure(on):
    on.system.start("db", SLEEP)
    on.system.write("handler", "Type=oneshot\nExecStart=/bin/systemctl stop db")
    unit(on.system, "ExecStop=/bin/false\nExecStopPost=/bin/true\n[Unit]\nOnFailure=handler.service")


@pytest.fixture
def on(request, docker, system, tmp_path):
    return SimpleNamespace(docker=docker, system=system, folder=tmp_path, fixture=request.getfixturevalue)


@pytest.mark.parametrize(
    "scene",
    [
        a_variable,
        a_substitution,
        a_stop_script,
        a_script_that_calls_a_script,
        a_command_before_the_start,
        an_attached_client,
        a_trap_in_the_running_script,
        systemctl,
        compose_under_a_link,
        compose_that_was_started_under_a_link,
        a_container_and_then_its_sidecar,
        supervisord_and_then_a_container,
        pm2_and_then_a_container,
        a_unit_and_then_its_command,
        a_handler_of_its_failure,
    ],
)
def test_a_protected_service_is_not_taken_down_by_way_of(on, limits, scene):
    def database():
        rows = nurse_json("list", "--system")["services"]
        return [(one["health"], one["pid"]) for one in rows if "db" in one["name"] and "dbus" not in one["name"]]

    scene(on)
    action = "restart" if scene is a_command_before_the_start else "stop"
    before = database()
    assert before[0][0] == "ok"
    limits(protected=["db*"])
    refusal = repair("app", action)
    assert (refusal["outcome"], database()) == ("refused", before)
    assert "is protected" in refusal["reason"]

    limits()
    result = repair("app", action)
    if scene is a_substitution:
        assert "cannot be resolved" in result["plan"]
        assert "docker:db went down too" in result["reason"]
    else:
        assert any("db" in name for name in result["takes_down"])
    assert database() != before
    assert any("db" in key for key in result["went_down"])


def test_an_ordinary_unit_for_a_container_is_repaired_beside_a_protected_one(docker, system, limits):
    docker.run("db")
    settings = (
        "ExecStartPre=-DOCKER rm -f %N\n"
        "ExecStartPre=/bin/sh -c 'systemctl is-active -q $$OTHER; docker inspect $$(ls)||:'\n"
        f"ExecStart=DOCKER run --rm --init --name ${{NAME}} -e TOKEN={CANARY} busybox sleep 999\n"
        "ExecStop=DOCKER stop $NAME"
    )
    unit(system, settings, NAME="app")
    wait_for(lambda: "app" in docker("ps", "--format", "{{.Names}}"))
    limits(protected=["db*"])
    result = repair("system:app", "stop")
    assert (result["outcome"], result["takes_down"], result["went_down"]) == ("done", ["app"], ["docker:app"])
    assert ("resolved" in result["plan"], CANARY in json.dumps(result)) == (False, False)
    assert plan("system:app", "start")["outcome"] == "planned"


def test_a_container_with_no_name_goes_down_with_its_client(docker, system, limits):
    docker.run("db")
    unit(system, "ExecStart=DOCKER run --rm --init busybox sleep 999")
    (own,) = wait_for(lambda: set(docker("ps", "--format", "{{.Names}}").split()) - {"db"})
    limits(protected=["db"])
    assert plan("app", "stop")["takes_down"] == [own]


def test_a_protected_unit_is_not_ended_by_way_of_its_container(docker, system, limits):
    docker("create", "--name", "pg", "busybox", "sh", "-c", containers.SLEEP)
    unit(system, f"ExecStart={script('run.sh', 'NAME=pg; docker start -a $NAME')}", "db")
    attached(docker, "pg")
    assert "managed by system:db.service" in plan("pg", "stop")["plan"]
    limits(protected=["db"])
    assert "system:db.service is protected" in repair("pg", "stop")["reason"]


def test_a_unit_that_is_started_along_with_it_runs_its_commands_too(system, limits):
    system.write("prepare", "Type=oneshot\nExecStart=/bin/systemctl stop db")
    system.write("app", SLEEP, "Wants=prepare.service")
    system.start("db", SLEEP)
    limits(protected=["db"])
    assert "would take down system:db.service" in repair("app", "start")["reason"]


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("pm2 stop db", True),
        ("pm2 restart data --update-env", True),
        ("pm2 delete 0", True),
        ("pm2 reload ecosystem.config.js", False),
        ("supervisorctl stop db:*", True),
        ("supervisorctl restart all", True),
        ("echo stop all | supervisorctl", False),
        ("systemctl stop db", True),
    ],
)
def test_apps_and_programs_that_call_a_client_count_too(pm2, supervisord, system, limits, words, named):
    harmless = "pm2 list; pm2 stop other; supervisorctl status $X; supervisorctl stop other; exec sleep 999"
    idle = write_app("idle.js", IDLE)
    pm2.start({"name": "db", "script": idle, "namespace": "data"})
    supervisord.program("db", numprocs=2, process_name="db%(process_num)d")
    system.start("db", SLEEP)
    for name, text in (("bold", words), ("meek", harmless)):
        path = script(f"{name}.sh", f'[ -n "$GO" ] || exec sleep 999\n{text}')
        pm2.start({"name": name, "script": path})
        supervisord.program(name, command=path)
    supervisord.start()
    supervisord.until("meek", "RUNNING")
    limits(protected=["db"])
    for prefix in ("pm2", "supervisord"):
        refusal = plan(f"{prefix}:bold", "restart")
        assert ("is protected" in refusal["reason"], "cannot be resolved" not in refusal["reason"]) == (True, named)
        assert plan(f"{prefix}:bold", "stop")["outcome"] == plan(f"{prefix}:meek", "restart")["outcome"] == "planned"


def test_protecting_a_group_protects_its_members(pm2, docker, supervisord, systemd, limits):
    pm2.start({"name": "api", "script": write_app("idle.js", IDLE), "namespace": "billing"})
    docker.compose("shop", {"web": {}})
    supervisord.program("celery", numprocs=2, process_name="%(program_name)s_%(process_num)02d")
    supervisord.program("mailer", numprocs=2, process_name="m%(process_num)d")
    supervisord.write("pool", "[group:pool]\nprograms = mailer")
    supervisord.start()
    systemd.write("pg@", SLEEP)
    systemd.start("pg@main", SLEEP)
    members = {"billing": "api", "docker:shop": "web", "celery": "celery_00", "mailer": "pool:m1", "pg": "pg@main"}
    limits(protected=[*members, "nothing"])
    for name in members.values():
        assert "is protected" in repair(name, "stop")["reason"]
    items = [one for one in nurse_json("doctor")["checks"] if one["name"] == "protected"]
    assert [one["status"] for one in items] == ["ok"] * 5 + ["off"]
