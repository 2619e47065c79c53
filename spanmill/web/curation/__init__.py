"""The routes of the pages that curate: datasets, experiments, prompts and the playground."""
