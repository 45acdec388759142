"""Each way of saving a table, read into sheets. Nothing here decides what a column means."""
