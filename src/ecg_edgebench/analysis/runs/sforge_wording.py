"""All that we read from the wording of SForge's logs. Stored runs have it, so a new wording is added here."""

import re

# In run_agent.log:
GAVE_UP = re.compile("not resuming|Max resume attempts")
SESSION_SECONDS = re.compile(r"Agent exited after (\d+\.\d)s, will resume")
ERROR = " - ERROR - Error: "
# In a round's run_instance.log:
ARCHIVE_BYTES = re.compile(r"Archive saved \((\d+) bytes")
