from hashlib import sha256

import pytest

from agent_nurse.domain.redaction import shown_name, with_stand_ins
from agent_nurse.domain.services import names
from agent_nurse.domain.services.service import Service

HEX = sha256(b"name").hexdigest()
BODIES = ("a1B2c3D4e5" * 4, "f6G7h8I9j0" * 4)


@pytest.mark.parametrize(
    "name",
    [HEX[:32], HEX, f"{HEX[:32]}#2", f"app@{HEX[:32]}.service", BODIES[0], "sk-learn-worker-2", "auth-token:worker"],
)
def test_a_name_that_only_looks_random_is_shown(name):
    assert shown_name(name) == name


@pytest.mark.parametrize(
    "template", ["sk-{}", "bot-ghp_{}", "bot@123456789:{}.service", "sk-{}#3", "app --password {}", "token={}"]
)
def test_names_that_hold_credentials_are_masked_and_stay_apart(template):
    services = [Service(name=template.format(body), supervisor="pm2", state="running") for body in BODIES]
    for body, service in zip(BODIES, services, strict=True):
        assert body[:8] not in service.name
        assert shown_name(service.name) == service.name
        for typed in (service.name, service.key, template.format(body), f"pm2:{template.format(body)}"):
            assert names.find(typed, services) is service
            assert names.means(typed, service)


def test_a_path_gets_the_same_stand_in_as_the_name_that_it_was_made_from():
    name = f"sk-{BODIES[0]}"
    assert with_stand_ins(f"/logs/{name}-error.log") == f"/logs/{shown_name(name)}-error.log"
    assert with_stand_ins(f"Id={name}.service") == f"Id={shown_name(name)}.service"
