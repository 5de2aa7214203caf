"""Root and an ordinary user take turns with that user's state folder."""

import json
import sys

from support import box, scenes
from support.accounts import Account


def test_the_owner_can_still_repair_and_is_told_nothing_twice(request):
    owner = Account("ordinary")
    request.addfinalizer(owner.close)
    crashing = {"name": "api", "script": box.write_app("api.js", "require('left-pad')"), "autorestart": False}
    owner.pm2.start(crashing, {"name": "web", "script": box.write_app("web.js", scenes.IDLE)})
    owner.pm2.until_heard("api")
    owner.state.rmdir()

    def as_root(*words):
        variables = {"PATH": "/usr/bin:/bin", "HOME": str(owner.home), "NURSE_DATA_DIR": str(owner.state)}
        return json.loads(
            box.sh(sys.executable, "-m", "agent_nurse", *words, "--json", env=variables, check=False).stdout
        )

    assert "pm2:api" in [one["subject"] for one in as_root("check")["changes"]]
    assert as_root("repair", "pm2:web", "stop", "--plan")["token"]
    assert "pm2:api" not in [one["subject"] for one in owner.nurse("check")["changes"]]
    assert owner.nurse("repair", "pm2:web", "stop", "--yes")["outcome"] == "done"
