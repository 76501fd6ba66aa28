"""The runner process: `run_tool.py <project> <tool file>`."""

import sys
from pathlib import Path

from rienda_runner.serving import serve

serve(Path(sys.argv[1]), Path(sys.argv[2]))
