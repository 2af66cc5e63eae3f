"""The machine around us: files, git, the workspace and signals."""
