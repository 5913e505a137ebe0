"""SForge's own command line, with one more agent: it submits the given models in order."""

import os
import sys
from pathlib import Path

from sforge.cli import main
from sforge.harness.agent import Agent, factory

from ecg_edgebench.delivery.sforge1 import heredoc


class Scripted(Agent):
    name = "scripted"
    api_key_env = "NO_KEY"
    install_cmds = []
    run_cmd = ""

    def format_run_cmd(self, prompt_path, **options):
        models = map(Path, os.environ["SCRIPTED_MODELS"].split(os.pathsep))
        steps = (f"{heredoc('solution/model.py', model.read_text())}\nsforge-submit\n" for model in models)
        return "sforge-submit\n" + "".join(steps)


if __name__ == "__main__":
    factory._REGISTRY["scripted"] = Scripted
    sys.exit(main())
