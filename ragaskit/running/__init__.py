"""Pre-flight checks, judges and runs. Only the modules that must import RAGAS do."""
