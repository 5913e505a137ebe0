"""SForge's own command line, with one more agent: it submits each folder of SCRIPTED_STEPS in order."""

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
        lines = []
        for step in sorted(Path(os.environ["SCRIPTED_STEPS"]).iterdir()):
            lines += [heredoc(f"solution/{file.name}", file.read_text()) for file in step.iterdir()]
            lines.append("sforge-submit")
        lines.append("while ((SECONDS < 35)); do sleep 1; done")  # long enough for a timed evaluation
        return "\n".join(lines) + "\n"


if __name__ == "__main__":
    factory._REGISTRY["scripted"] = Scripted
    sys.exit(main())
