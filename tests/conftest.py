import os

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from support.studies import StudyFolder


@pytest.fixture
def study(tmp_path):
    return StudyFolder(tmp_path)
