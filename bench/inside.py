"""Importing this, before any model, sets Django up on a scratch installation that goes when the process ends."""

import atexit
import os
from contextlib import ExitStack

import django

from bench.installation import NOT_INHERITED, scratch_installation
from planara_eval.database.schema import prepare_schema

_until_exit = ExitStack()
atexit.register(_until_exit.close)
INSTALLATION = _until_exit.enter_context(scratch_installation())
# The chat model stays, for the benchmarks that ask it.
for _name in NOT_INHERITED:
    os.environ.pop(_name, None)
os.environ.update(PLANARA_HOME=str(INSTALLATION.home), DJANGO_SETTINGS_MODULE="planara_eval.settings")
django.setup()
prepare_schema()
