"""The checks. They read a Study, and give figures and findings in no language."""
