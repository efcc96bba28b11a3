"""A little of each fault scenario. `make faults` runs them in full."""

import pytest

from tests.faults.scenarios import SCENARIOS
from tests.valkey_servers import require_valkey


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_scenario_passes_its_audit(name, tmp_path):
    scenario = SCENARIOS[name]
    if scenario.needs_valkey:
        require_valkey()
    assert scenario.run(tmp_path, 1, scenario.short)
