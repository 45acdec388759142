"""From one sheet to its runs. `contents.read_table` shows the steps in their order."""
