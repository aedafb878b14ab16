"""What train_bundled_model.py trains on."""
