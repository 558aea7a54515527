"""One module for each page, with a `show(visit)` that `shell.PAGES` lists."""
