"""Loading and saving models: experiment folders, packs, hub models and exports."""
