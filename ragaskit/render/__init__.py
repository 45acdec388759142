"""One outline of plain-text blocks, drawn for the terminal, as Markdown and as HTML."""
