"""The checks. They read a Study and Claims, and give figures and findings in no language."""
