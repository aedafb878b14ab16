"""The stages of a run, each from Arrow tables to Arrow tables. None of them knows of Ray or of files."""
