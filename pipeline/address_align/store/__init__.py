"""What a run keeps on disk: result folders, checkpoints, state and locks."""
